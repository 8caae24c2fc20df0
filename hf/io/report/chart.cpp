#include "hf/io/report/chart.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

namespace hf {
namespace {

constexpr double chart_height = 280, plot_left = 62, plot_top = 22, plot_bottom = 238;

/// From values to pixels.
class ChartAxis {
 public:
  ChartAxis(double first_pixel, double last_pixel, bool is_logarithmic)
      : first_pixel_(first_pixel), last_pixel_(last_pixel), is_logarithmic_(is_logarithmic) {}

  bool can_show(double value) const { return std::abs(position(value)) < 1e300; }

  void include(double value) {
    if (!can_show(value)) return;
    low_ = std::min(low_, position(value));
    high_ = std::max(high_, position(value));
  }

  /// Widens the range to round numbers, and returns the values to label.
  std::vector<double> settle(double least_step) {
    if (low_ > high_) low_ = high_ = 0;
    const double wanted =
        std::max({(high_ - low_) / 5, std::abs(high_) * 1e-9, is_logarithmic_ ? 1 : least_step, 1e-300});
    const double power = std::pow(10, std::floor(std::log10(wanted)));
    const double step = power * (wanted <= power       ? 1
                                 : wanted <= 2 * power ? 2
                                 : wanted <= 5 * power ? 5
                                                       : 10);
    const double first = std::floor(low_ / step), count = std::max(std::ceil(high_ / step) - first, 1.0);
    low_ = first * step;
    high_ = (first + count) * step;
    std::vector<double> ticks;
    for (int k = 0; k <= count; ++k)
      ticks.push_back(is_logarithmic_ ? std::pow(10, (first + k) * step) : (first + k) * step + 0.0);
    return ticks;
  }

  double pixel(double value) const {
    return first_pixel_ + (last_pixel_ - first_pixel_) * (position(value) - low_) / (high_ - low_);
  }

 private:
  double position(double value) const { return is_logarithmic_ ? std::log10(value) : value; }

  double first_pixel_, last_pixel_;
  bool is_logarithmic_;
  double low_ = INFINITY, high_ = -INFINITY;
};

std::string svg_line(std::string_view style, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", style, x1, y1, x2, y2);
}

std::string svg_text(std::string_view anchor, double x, double y, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     escaped(text));
}

// A dot is a line of no length, with round ends. Each line starts with one, so that a single point shows.
std::string svg_curve(const Chart::Curve& curve, std::size_t position, const ChartAxis& x, const ChartAxis& y,
                      bool as_dots) {
  std::string path;
  bool is_joined = false;
  for (const Chart::Point& point : curve.points) {
    const bool shows = x.can_show(point.x) && y.can_show(point.y);
    if (shows)
      path += fmt::format("{}{:.1f} {:.1f}{}", is_joined ? 'L' : 'M', x.pixel(point.x), y.pixel(point.y),
                          is_joined ? "" : "h0");
    is_joined = shows && !as_dots;
  }
  return fmt::format(R"(<path class="{} c{}" d="{}"/>)", as_dots ? "dots" : "line", position, path);
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    if (std::string_view("&<>\"'").find(c) == std::string_view::npos) {
      safe += c;
    } else {
      safe += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '"' ? "&quot;" : "&#39;";
    }
  }
  return safe;
}

std::string Chart::html() const {
  const bool as_dots = kind == Kind::dots_beside_diagonal;
  const bool is_series = kind == Kind::series;
  const double chart_width = is_series ? 950 : 460, plot_right = chart_width - 14,
               least_step = as_dots || is_series || kind == Kind::function ? 0 : 1;
  ChartAxis x(plot_left, plot_right, false), y(plot_bottom, plot_top, kind == Kind::logarithmic_lines);
  if (kind == Kind::lines) y.include(0);
  for (const Curve& curve : curves) {
    for (const Point& point : curve.points) {
      x.include(point.x);
      y.include(point.y);
      if (as_dots) x.include(point.y);
      if (as_dots) y.include(point.x);
    }
  }
  std::string svg, legend;
  for (const double tick : x.settle(least_step))
    svg += svg_text("middle", x.pixel(tick), plot_bottom + 16, fmt::format("{:.7g}", tick));
  for (const double tick : y.settle(least_step)) {
    svg += svg_line("grid", plot_left, y.pixel(tick), plot_right, y.pixel(tick));
    svg += svg_text("end", plot_left - 6, y.pixel(tick) + 4, fmt::format("{:.7g}", tick));
  }
  svg += svg_text("middle", (plot_left + plot_right) / 2, chart_height - 6, x_name);
  if (as_dots) svg += svg_line("mark", plot_left, plot_bottom, plot_right, plot_top);
  for (const Mark& mark : marks) {
    svg += svg_line("mark", x.pixel(mark.x), plot_top - 12, x.pixel(mark.x), plot_bottom);
    svg += svg_text("start", x.pixel(mark.x) + 4, plot_top - 5, mark.name);
  }
  for (std::size_t k = 0; k < curves.size(); ++k) {
    svg += svg_curve(curves[k], k, x, y, as_dots);
    if (curves.size() > 1)
      legend += fmt::format(R"( <span class="key c{}">{}</span>)", k, escaped(curves[k].name));
  }
  return fmt::format(
      R"(<figure{5}><figcaption>{0}{1}</figcaption><svg role="img" aria-label="{0}" viewBox="0 0 {2} {3}">{4}</svg></figure>)"
      "\n",
      escaped(title), legend, chart_width, chart_height, svg, is_series ? R"( class="wide")" : "");
}

// All cells of one shade are one path, which keeps the page small.
std::string HeatMap::html() const {
  constexpr int shades = 20;
  constexpr double chart_width = 460, plot_right = 370;
  double low = INFINITY, high = -INFINITY;
  for (const double value : values) {
    if (std::isfinite(value)) low = std::min(low, value), high = std::max(high, value);
  }
  const bool has_both_signs = std::min(-low, high) > std::max(-low, high) / 100;
  if (has_both_signs) low = -(high = std::max(-low, high));
  const auto colour = [](int shade) {
    return fmt::format("rgb({} / {:.2f})", shade < 0 ? "42 111 201" : "217 115 13",
                       std::abs(shade) / double{shades});
  };
  const int lowest = has_both_signs ? -shades : 1;

  std::map<int, std::string> paths;
  for (std::size_t cell = 0; cell < values.size(); ++cell) {
    if (!std::isfinite(values[cell])) continue;
    const double share = high > low ? (values[cell] / 2 - low / 2) / (high / 2 - low / 2) : 0;
    paths[lowest + static_cast<int>(std::lround(share * (shades - lowest)))] +=
        fmt::format("M{} {}h1v1h-1z", cell % side, cell / side);
  }
  const auto cells = static_cast<double>(side);
  std::string svg =
      fmt::format(R"svg(<g shape-rendering="crispEdges" transform="translate({} {}) scale({} {})">)svg",
                  plot_left, plot_bottom, (plot_right - plot_left) / cells, (plot_top - plot_bottom) / cells);
  for (const auto& [shade, path] : paths)
    svg += fmt::format(R"(<path style="fill: {}" d="{}"/>)", colour(shade), path);
  svg += "</g>";
  const double height = (plot_bottom - plot_top) / (shades - lowest + 1);
  for (int shade = lowest; shade <= shades; ++shade)
    svg +=
        fmt::format(R"(<path shape-rendering="crispEdges" style="fill: {}" d="M{} {:.2f}h12v{:.2f}h-12z"/>)",
                    colour(shade), plot_right + 12, plot_top + (shades - shade) * height, height);

  const auto label = [](double value) { return fmt::format("{:.4g}", value); };
  svg += svg_text("start", plot_right + 28, plot_top + 8, label(high)) +
         svg_text("start", plot_right + 28, plot_bottom, label(low));
  svg += svg_text("start", plot_left, plot_bottom + 16, label(x.low)) +
         svg_text("end", plot_right, plot_bottom + 16, label(x.high));
  svg += svg_text("end", plot_left - 6, plot_bottom, label(y.low)) +
         svg_text("end", plot_left - 6, plot_top + 8, label(y.high));
  svg += svg_text("middle", (plot_left + plot_right) / 2, plot_bottom + 16, x.name) +
         svg_text("end", plot_left - 6, (plot_top + plot_bottom) / 2, y.name);
  return fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg role="img" aria-label="{0}" viewBox="0 0 {1} {2}">{3}</svg></figure>)"
      "\n",
      escaped(title), chart_width, chart_height, svg);
}

}  // namespace hf
