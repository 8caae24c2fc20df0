#pragma once

#include <array>
#include <string_view>

#include "hf/core/base/tensor.hpp"

namespace hf::op {

/// An operand that the operation only reads.
struct In : Tensor {
  In() = default;
  In(const Tensor& tensor) : Tensor(tensor) {}
};

/// An operand that the operation overwrites or, with `accumulate`, adds its result to.
struct Out : Tensor {
  bool accumulate = false;

  Out() = default;
  Out(const Tensor& tensor, bool add = false) : Tensor(tensor), accumulate(add) {}
};

/// An operand that the operation updates in place.
struct InOut : Tensor {
  InOut() = default;
  InOut(const Tensor& tensor) : Tensor(tensor) {}
};

/// Memory that the operation may use as it likes.
struct Scratch : Tensor {
  Scratch() = default;
  Scratch(const Tensor& tensor) : Tensor(tensor) {}
};

inline Out add_to(const Tensor& tensor) { return {tensor, true}; }

/// The names that messages use: the operation's, and its operands' in the order of `operands()`.
struct Signature {
  std::string_view name;
  std::array<std::string_view, 10> operands;
};

}  // namespace hf::op
