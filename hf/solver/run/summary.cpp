#include "hf/api/summary.hpp"

#include <array>

namespace hf {

std::string_view to_string(Stage stage) {
  constexpr std::array names{"first", "trial", "more_cases"};
  return names.at(static_cast<std::size_t>(stage));
}

std::string_view to_string(Preconditioner preconditioner) {
  constexpr std::array names{"auto", "none", "diagonal", "kronecker", "low-rank", "cholesky"};
  return names.at(static_cast<std::size_t>(preconditioner));
}

std::string_view to_string(CgExit exit) {
  constexpr std::array names{"residual",   "rounding",           "progress",
                             "step_limit", "negative_curvature", "not_finite"};
  return names.at(static_cast<std::size_t>(exit));
}

std::string_view to_string(StopReason reason) {
  constexpr std::array names{"converged",   "stalled",     "early_stopping", "target_loss",
                             "max_updates", "max_seconds", "callback",       "not_finite"};
  return names.at(static_cast<std::size_t>(reason));
}

}  // namespace hf
