#pragma once

#include <string_view>

#include "hf/core/ops/op.hpp"

namespace hf {

/// What an output element's error is in proportion to.
enum class Magnitude {
  result,  ///< The size of the expected result.
  /// The operation's result on the absolute values of its inputs, which bounds a sum whose terms cancel.
  absolute_sum,
  /// The result's size, plus how far the output moves when every input is jittered by a relative amount, over
  /// that amount. For long chains of sums, whose absolute values grow until no error could exceed them.
  sensitivity,
};

/// How far rounding alone can move an output element: relative * (its magnitude + floor).
struct Tolerance {
  double relative = 0;
  double floor = 0;
  Magnitude magnitude = Magnitude::result;
  /// How much of `relative` is left without the rounding of a product's operands, to which a softmax is not
  /// exposed.
  double share_of_arithmetic = 1;
};

/// The precision that the backend under test works in.
struct Precision {
  DType arithmetic = DType::f64;
  DType output = DType::f64;
  Math math = Math::exact;
};

/// Both have f64 operands on the host: their values before the operation ran, and their right values after
/// it.
Tolerance tolerance_for(const Op& before, const Op& after, std::string_view output,
                        const Precision& precision);

/// How far storing a number of that size in f16 can move it, short of overflow.
double f16_rounding(double size);

/// Whether `got` is the infinity that f16 makes of some number within `tolerance` of `expected`.
bool is_f16_overflow(double got, double expected, double tolerance);

/// Whether `got` is a right prediction for that row although the reference made another: adding the bias in
/// float32 can round two different logits to one value, and then the first wins.
bool is_rounded_tie(const Op& host_op, Index row, Index got, Index expected);

}  // namespace hf
