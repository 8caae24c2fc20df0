#include "hf/solver/problem/scaled_damping.hpp"

#include "hf/core/backend/transfer.hpp"

namespace hf {

ScaledDamping::ScaledDamping(Backend& backend, Index size)
    : backend_(backend),
      largest_(size),
      scales_(backend, DType::f64, 1, size),
      damping_(Buffer::like(backend, scales_)) {}

// A maximum beside which the present entry is lost in rounding belongs to some other place, and would hold
// its parameter still. A parameter that has had no curvature yet has no scale either, so any positive one
// must do.
void ScaledDamping::follow(std::vector<double> diagonal) {
  present_ = std::move(diagonal);
  std::vector<double> scales(present_.size());
  for (std::size_t k = 0; k < scales.size(); ++k) {
    double& largest = largest_[k];
    if (std::isnormal(present_[k]))
      largest = std::clamp(largest, present_[k], present_[k] / epsilon(DType::f64));
    scales[k] = largest > 0 ? largest : 1;
  }
  copy_in(backend_, as_row(ConstView(scales)), scales_);
}

bool ScaledDamping::refresh() {
  constexpr double stale_ratio = 100;
  bool is_stale = false;
  for (std::size_t k = 0; const double present : present_) {
    double& largest = largest_[k++];
    if (!std::isnormal(present)) continue;
    is_stale = is_stale || largest > stale_ratio * present;
    largest = present;
  }
  return is_stale;
}

double ScaledDamping::squared_length(const Tensor& vector) {
  const Matrix values = to_matrix(backend_, vector), scales = to_matrix(backend_, scales_);
  double sum = 0;
  for (Index k = 0; k < vector.cols; ++k) sum += scales(0, k) * values(0, k) * values(0, k);
  return sum;
}

void ScaledDamping::archive(const Archive& state) {
  state.numbers("largest", largest_);
  state.require_sound("largest", std::ssize(largest_) == scales_.cols);
}

}  // namespace hf
