#pragma once

#include <optional>
#include <vector>

#include "hf/core/ops/op.hpp"

namespace hf::gpu {

/// The body of a CG loop that one kernel can run from its first step to its last. In order, it is
///
///     a Multiply of p by the scales, into the product's direction     optional
///     the product
///     a Multiply of its result by the scales                          with the first
///     the whole step, or else its two parts, around the Kronecker solves and an optional orthogonalisation
struct CgLoop {
  /// A kernel's arguments have 4 KB.
  static constexpr std::size_t most_solves = 8;

  Tensor scales{};
  op::MlpProduct product{};
  op::CgStep step{};  ///< The whole one, or the part after the preconditioner.
  std::vector<op::KroneckerSolve> solves{};
  op::CgOrthogonalize orthogonalize{};

  /// Nothing if the body or the condition is of another form.
  static std::optional<CgLoop> match(const Tensor& condition, const std::vector<Op>& body);
};

}  // namespace hf::gpu
