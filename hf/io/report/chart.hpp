#pragma once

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
  /// A series takes the whole width of the page, and its axis need not reach 0.
  enum class Kind { lines, logarithmic_lines, dots_beside_diagonal, series };

  std::string title, x_name;
  Kind kind = Kind::lines;
  std::vector<Curve> curves{};
  std::vector<Mark> marks{};

  std::string html() const;
};

}  // namespace hf
