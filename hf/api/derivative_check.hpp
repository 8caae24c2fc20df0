#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace hf {

struct DerivativeCheckOptions {
  double step = 1e-6;       ///< Of the central differences, relative to the size of the parameters.
  double tolerance = 1e-5;  ///< For each relative error.
  std::uint64_t seed = 0;
  /// Turn it off if your own loss's or problem's curvature is meant to differ from its second derivative.
  bool compares_curvature = true;
};

/// The worst relative errors over all parts of the parameters.
struct DerivativeCheck {
  bool passed = false;
  double gradient_error = 0;
  double curvature_error = 0;
  double asymmetry = 0;                   ///< Between u'Gv and v'Gu.
  std::string report{};                   ///< A table with a line for each part.
  std::optional<double> hessian_error{};  ///< Of a net's exact Hessian product, if it has one.
};

}  // namespace hf
