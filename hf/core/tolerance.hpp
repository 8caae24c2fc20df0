#pragma once

#include <string_view>

#include "hf/core/op.hpp"

namespace hf {

/// How far rounding alone can move an output element: relative * (its magnitude + floor).
struct Tolerance {
  double relative = 0;
  double floor = 0;
  /// If set, the magnitude is the operation's result on the absolute values of its inputs, which is what
  /// bounds the error of a sum whose terms cancel. Otherwise it is the size of the expected result.
  bool sums_products = false;
};

/// The precision that the backend under test works in.
struct Precision {
  DType arithmetic = DType::f64;
  DType output = DType::f64;
  Math math = Math::exact;
};

/// Both have f64 operands on the host: their sizes before the operation ran, and their right values after it.
Tolerance tolerance_for(const Op& before, const Op& after, std::string_view output,
                        const Precision& precision);

/// Whether `got` is a right prediction for that row although the reference made another: adding the bias in
/// float32 can round two different logits to one value, and then the first wins.
bool is_rounded_tie(const Op& host_op, Index row, Index got, Index expected);

}  // namespace hf
