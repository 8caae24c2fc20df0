#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hf {

/// For text and attributes in HTML.
std::string escaped(std::string_view text);

/// Lines or dots on two axes, as an HTML figure with inline SVG. The page's style gives the colours.
struct Chart {
  struct Point {
    double x, y;
  };
  struct Curve {
    std::string name;
    std::vector<Point> points{};  ///< One that cannot be shown breaks the line.
  };
  /// A dashed upright line.
  struct Mark {
    double x;
    std::string name;
  };
  /// A series takes the whole width of the page, and its axis need not reach 0. Nor need a function's.
  enum class Kind { lines, logarithmic_lines, dots_beside_diagonal, series, function };

  std::string title, x_name;
  Kind kind = Kind::lines;
  std::vector<Curve> curves{};
  std::vector<Mark> marks{};

  std::string html() const;
};

/// Values on a square grid as shades, as a figure like the above.
struct HeatMap {
  struct Range {
    std::string name;
    double low, high;
  };

  std::string title;
  Range x, y;
  std::int64_t side;
  std::vector<double> values;  ///< Row by row from the bottom. One that is not finite leaves its cell blank.

  std::string html() const;
};

}  // namespace hf
