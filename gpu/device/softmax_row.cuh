#pragma once

#include <climits>
#include <cmath>

#include "gpu/device/held_row.cuh"

namespace hf::gpu {

/// The softmax of a team's row. Subtracting the largest logit keeps every exponential in range.
template <class Row>
class SoftmaxRow {
 public:
  using T = typename Row::T;

  __device__ SoftmaxRow(Team team, const Row& logits) : team_(team), logits_(logits) {
    logits.for_each([&](Slot at) {
      const T logit = logits[at];
      own_peak_col_ = logit > own_peak_ ? static_cast<int>(at.col) : own_peak_col_;
      own_peak_ = max(own_peak_, logit);
    });
    peak_ = team.combine(own_peak_, [](T a, T b) { return max(a, b); });
    double total = 0;
    logits.for_each([&](Slot at) { total += exp(logits[at] - peak_); });
    total_ = team.sum(total);
    scale_ = 1 / static_cast<T>(total_);
  }

  __device__ T probability(Slot at) const { return scale_ * exp(logits_[at] - peak_); }

  __device__ double log_total() const { return log(total_); }

  /// -log of the probability that goes with a logit.
  __device__ double surprise(T logit, double log_total) const {
    return log_total - (static_cast<double>(logit) - peak_);
  }

  /// The whole team must call this.
  __device__ int first_maximum() const {
    const int col =
        team_.combine(own_peak_ == peak_ ? own_peak_col_ : INT_MAX, [](int a, int b) { return min(a, b); });
    return col == INT_MAX ? 0 : col;
  }

 private:
  Team team_;
  const Row& logits_;
  T own_peak_ = -INFINITY;
  int own_peak_col_ = INT_MAX;
  T peak_, scale_;
  double total_;
};

}  // namespace hf::gpu
