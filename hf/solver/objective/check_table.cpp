#include "hf/solver/objective/check_table.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/base/require.hpp"

namespace hf {

CheckTable::CheckTable(const DerivativeCheckOptions& options) : options_(options) {
  require(options.step > 0 && options.step < 1, "step must be between 0 and 1, not {}", options.step);
  require(options.tolerance > 0, "tolerance must be above 0, not {}", options.tolerance);
}

double CheckTable::relative_error(double a, double b, double noise) const {
  if (a == b) return 0;
  const double error = std::abs(a - b) / std::max({std::abs(a), std::abs(b), noise / options_.tolerance});
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

CheckTable::Estimate CheckTable::slope(const std::function<Estimate(double)>& function, double step) {
  const Estimate ahead = function(step), behind = function(-step);
  const double near = (ahead.value - behind.value) / (2 * step);
  const double far = (function(2 * step).value - function(-2 * step).value) / (4 * step);
  return {near, (ahead.noise + behind.noise) / (2 * step) + std::abs(far - near)};
}

void CheckTable::add(std::string_view part, const Line& line) {
  if (result_.report.empty()) {
    result_.report = fmt::format("{:<24} {:>10} {:>10} {:>10}{}\n", "relative error", "gradient", "curvature",
                                 "symmetry", line.hessian ? "    Hessian" : "");
  }
  const double second_order =
      options_.compares_curvature ? std::max(line.curvature, line.hessian.value_or(0)) : 0;
  const bool passes = std::max({line.gradient, line.asymmetry, second_order}) <= options_.tolerance;
  result_.report += fmt::format(
      "{:<24} {:>10.1e} {:>10.1e} {:>10.1e}{}{}\n", part, line.gradient, line.curvature, line.asymmetry,
      line.hessian ? fmt::format(" {:>10.1e}", *line.hessian) : "", passes ? "" : "  FAILED");
  result_.passed = result_.passed && passes;
  result_.gradient_error = std::max(result_.gradient_error, line.gradient);
  result_.curvature_error = std::max(result_.curvature_error, line.curvature);
  result_.asymmetry = std::max(result_.asymmetry, line.asymmetry);
  if (line.hessian) result_.hessian_error = std::max(result_.hessian_error.value_or(0), *line.hessian);
}

}  // namespace hf
