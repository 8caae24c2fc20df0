#pragma once

// Everything that a backend can compute. Operands marked "optional" may be left out. The real operands of
// one operation share one type, except the scalars, which are f64. An output may be the very same tensor as
// an input of its shape, except in MatMul, ColumnSum, Gather and a transposed Copy.
//
// Copy takes f16. So do Softmax, SoftmaxLoss and SoftmaxGradient, which then compute in f32, and whose losses
// and weights are f32. MlpForward on f32 parameters may have f16 inputs, f16 last outputs, or both.

#include <tuple>

#include "hf/core/ops/cg_control.hpp"
#include "hf/core/ops/formulas.hpp"
#include "hf/core/ops/jet_ops.hpp"
#include "hf/core/ops/mlp_ops.hpp"
#include "hf/core/ops/operand.hpp"
#include "hf/core/ops/recurrent_ops.hpp"

namespace hf::op {

// Element-wise

/// out = value
struct Fill {
  Out out;
  double value = 0;

  static constexpr Signature signature{"fill", {"out"}};
  auto operands() { return std::tie(out); }
};

/// out[i, j] = random_sign(seed, i * cols + j)
struct RandomSigns {
  Out out;
  std::uint64_t seed = 0;

  static constexpr Signature signature{"random_signs", {"out"}};
  auto operands() { return std::tie(out); }
};

/// out = in, or its transpose. Converts between f16, f32 and f64.
struct Copy {
  In in;
  Out out;
  bool transpose = false;

  static constexpr Signature signature{"copy", {"in", "out"}};
  auto operands() { return std::tie(in, out); }
};

/// out[i, :] = in[indices[i], :]
struct Gather {
  In in, indices;
  Out out;

  static constexpr Signature signature{"gather", {"in", "indices", "out"}};
  auto operands() { return std::tie(in, indices, out); }
};

/// out = factor * scalar * in. The optional scalar is in backend memory, so a recorded loop sees it change.
struct Scale {
  In in;
  Out out;
  double factor = 1;
  In scalar{};

  static constexpr Signature signature{"scale", {"in", "out", "scalar"}};
  auto operands() { return std::tie(in, out, scalar); }
};

/// out = a * b
struct Multiply {
  In a, b;
  Out out;

  static constexpr Signature signature{"multiply", {"a", "b", "out"}};
  auto operands() { return std::tie(a, b, out); }
};

/// matrix[i, :] = (matrix[i, :] + bias) * slopes[i, :]. A composite when it has the optional slopes.
struct AddBias {
  InOut matrix;
  In bias;
  In slopes{};

  static constexpr Signature signature{"add_bias", {"matrix", "bias", "slopes"}};
  auto operands() { return std::tie(matrix, bias, slopes); }
};

/// out = (in + shift)^exponent
struct Power {
  In in;
  Out out;
  double shift = 0;
  double exponent = 1;

  static constexpr Signature signature{"power", {"in", "out"}};
  auto operands() { return std::tie(in, out); }
};

// Products

/// out = factor * a b, with either operand transposed
struct MatMul {
  In a, b;
  Out out;
  bool transpose_a = false;
  bool transpose_b = false;
  double factor = 1;

  Index depth() const { return transpose_a ? a.rows : a.cols; }

  static constexpr Signature signature{"matmul", {"a", "b", "out"}};
  auto operands() { return std::tie(a, b, out); }
};

/// out[i, :] = J_i vectors[i, :], or J_i' vectors[i, :]. The matrices J_i are stacked on top of one another.
/// `out` may overlap `vectors` in any way. An element-wise Jacobian is a Multiply.
struct JacobianProduct {
  In jacobians, vectors;
  Out out;
  bool transpose = false;

  Index jacobian_rows() const { return transpose ? vectors.cols : out.cols; }

  static constexpr Signature signature{"jacobian_product", {"jacobians", "vectors", "out"}};
  auto operands() { return std::tie(jacobians, vectors, out); }
};

/// out = L^-1, where L is lower triangular and L L' = in + shift I. So out' out is the inverse of that sum.
/// `in` is symmetric, and `out` does not accumulate. It is computed in f64, and is all NaN if the sum is not
/// positive definite.
struct InverseCholesky {
  In in;
  Out out;
  double shift = 0;

  static constexpr Signature signature{"inverse_cholesky", {"in", "out"}};
  auto operands() { return std::tie(in, out); }
};

/// [ new_weights | new_bias ] = left' left [ weights | bias ] right' right, where the matrix in the middle
/// gets rows and columns of zeros until it fits the two squares. The biases are optional, and are stored as
/// rows. No output overlaps an input. A composite.
struct KroneckerSolve {
  In left, right, weights, bias;
  Out new_weights, new_bias;
  Scratch scratch;  ///< With twice the rows of `left`, and the columns of `right`.

  static constexpr Signature signature{
      "kronecker_solve", {"left", "right", "weights", "bias", "new_weights", "new_bias", "scratch"}};
  auto operands() { return std::tie(left, right, weights, bias, new_weights, new_bias, scratch); }
};

/// Each case's own gradient for a weight matrix: out[i, :] = deltas' inputs, summed over the adjacent rows of
/// case i. That matrix lies in the row of `out` with its own rows `stride()` apart, and zeros between them.
/// If the optional inputs are left out, they are one column of ones.
struct CaseGradients {
  In deltas, inputs;
  Out out;

  Index steps() const { return out.rows > 0 ? deltas.rows / out.rows : 0; }
  Index stride() const { return out.cols / deltas.cols; }

  static constexpr Signature signature{"case_gradients", {"deltas", "inputs", "out"}};
  auto operands() { return std::tie(deltas, inputs, out); }
};

// Reductions. All have a fixed order. Those with one result sum in double, and write it as f32 or f64.

/// out[j] = factor * sum over i of in[i, j]
struct ColumnSum {
  In in;
  Out out;
  double factor = 1;

  static constexpr Signature signature{"column_sum", {"in", "out"}};
  auto operands() { return std::tie(in, out); }
};

/// out = sum of a * b, or of a alone when the optional b is left out
struct Dot {
  In a, b;
  Out out;

  static constexpr Signature signature{"dot", {"a", "b", "out"}};
  auto operands() { return std::tie(a, b, out); }
};

/// out = |a - b|, or the norm |a| when the optional b is left out
struct Distance {
  In a, b;
  Out out;

  static constexpr Signature signature{"distance", {"a", "b", "out"}};
  auto operands() { return std::tie(a, b, out); }
};

// Activations and losses. `weights` is optional and has one value a row. It scales derivatives, not `losses`.

/// out = f(in + bias), and the optional slopes = f'(in + bias), for an f that has its slope in its output. A
/// composite when it has the optional bias.
struct Activate {
  ActivationKind kind = ActivationKind::linear;
  In in, bias;
  Out out;
  Out slopes{};

  static constexpr Signature signature{"activate", {"in", "bias", "out", "slopes"}};
  auto operands() { return std::tie(in, bias, out, slopes); }
};

/// out = f(in), and the optional slopes = f'(in) and second_derivatives = f''(in), for any built-in f.
struct ActivateAny {
  ActivationKind kind = ActivationKind::linear;
  SoftLif soft_lif;
  In in;
  Out out;
  Out slopes{}, second_derivatives{};

  static constexpr Signature signature{"activate_any", {"in", "out", "slopes", "second_derivatives"}};
  auto operands() { return std::tie(in, out, slopes, second_derivatives); }
};

/// values *= f', where f took the values `outputs`
struct ApplySlopes {
  ActivationKind kind = ActivationKind::linear;
  In outputs;
  InOut values;

  static constexpr Signature signature{"apply_slopes", {"outputs", "values"}};
  auto operands() { return std::tie(outputs, values); }
};

/// losses[i] = sum over j of scales[i, j] * loss(outputs[i, j], targets[i, j]), with its optional first and
/// second derivatives. The scales are optional. A NaN target gives zeros.
struct PointwiseLoss {
  PointwiseLossRule rule;
  In outputs, targets, weights;
  Out losses;
  Out gradient{}, curvature{};
  In scales{};

  static constexpr Signature signature{
      "pointwise_loss", {"outputs", "targets", "weights", "losses", "gradient", "curvature", "scales"}};
  auto operands() { return std::tie(outputs, targets, weights, losses, gradient, curvature, scales); }
};

/// out[i, :] = softmax(logits[i, :] + bias). A composite when it has the optional bias.
struct Softmax {
  In logits, bias;
  Out out;

  static constexpr Signature signature{"softmax", {"logits", "bias", "out"}};
  auto operands() { return std::tie(logits, bias, out); }
};

/// With p = softmax(logits[i, :] + bias): losses[i] = -log p[labels[i]], or 0 for ignore_label. The optional
/// outputs are p and the position of its first maximum. A composite when it has the optional bias.
struct SoftmaxLoss {
  In logits, bias, labels;
  Out losses;
  Out probabilities{}, predictions{};

  static constexpr Signature signature{
      "softmax_loss", {"logits", "bias", "labels", "losses", "probabilities", "predictions"}};
  auto operands() { return std::tie(logits, bias, labels, losses, probabilities, predictions); }
};

/// out[i, :] = factor * weights[i] * (probabilities[i, :] - one_hot(labels[i])), or 0 for ignore_label
struct SoftmaxGradient {
  In probabilities, labels, weights;
  Out out;
  double factor = 1;

  static constexpr Signature signature{"softmax_gradient", {"probabilities", "labels", "weights", "out"}};
  auto operands() { return std::tie(probabilities, labels, weights, out); }
};

/// With p = softmax(logits[i, :]) and t = targets[i, :]: losses[i] = -sum of t log p, and the optional
/// gradient[i, :] = weights[i] * (sum(t) p - t). A NaN target counts as 0.
struct DistributionLoss {
  In logits, targets, weights;
  Out losses;
  Out gradient{};

  static constexpr Signature signature{"distribution_loss",
                                       {"logits", "targets", "weights", "losses", "gradient"}};
  auto operands() { return std::tie(logits, targets, weights, losses, gradient); }
};

/// With p = probabilities[i, :]: tangents[i, :] = weights[i] * (diag(p) - p p') tangents[i, :]
struct SoftmaxCurvature {
  In probabilities, weights;
  InOut tangents;

  static constexpr Signature signature{"softmax_curvature", {"probabilities", "weights", "tangents"}};
  auto operands() { return std::tie(probabilities, weights, tangents); }
};

// Conjugate gradients, in the notation of cg::Scalars. Vectors are one row.

/// Completes the product A p: ap = mask * (ap + shift * p), then p_dot_ap. The mask is optional. A composite.
struct CgShift {
  In p, shift, mask;
  InOut ap;
  Out p_dot_ap;

  static constexpr Signature signature{"cg_shift", {"p", "shift", "mask", "ap", "p_dot_ap"}};
  auto operands() { return std::tie(p, shift, mask, ap, p_dot_ap); }
};

/// x += alpha p, r -= alpha ap, then sums = (r'r, x'b, x'r). A composite.
struct CgAdvance {
  In alpha, p, ap, b;
  InOut x, r;
  Out sums;

  static constexpr Signature signature{"cg_advance", {"alpha", "p", "ap", "b", "x", "r", "sums"}};
  auto operands() { return std::tie(alpha, p, ap, b, x, r, sums); }
};

/// p = z + beta p. A composite.
struct CgTurn {
  In beta, z;
  InOut p;

  static constexpr Signature signature{"cg_turn", {"beta", "z", "p"}};
  auto operands() { return std::tie(beta, z, p); }
};

/// snapshots[slot, :] = x, unless there is no such row
struct CgSnapshot {
  In slot, x;
  InOut snapshots;

  static constexpr Signature signature{"cg_snapshot", {"slot", "x", "snapshots"}};
  auto operands() { return std::tie(slot, x, snapshots); }
};

/// With Z the first `count` rows of `earlier`: z -= Z' Z r. Then z / sqrt(z'r) becomes one more of those
/// rows, if there is one to spare and z'r is positive.
struct CgOrthogonalize {
  static constexpr Index most_rows = 64;

  In r;
  InOut z, earlier, count;

  static constexpr Signature signature{"cg_orthogonalize", {"r", "z", "earlier", "count"}};
  auto operands() { return std::tie(r, z, earlier, count); }
};

/// Runs cg::control.
struct CgControl {
  cg::Phase phase = cg::Phase::begin;
  cg::Limits limits;
  InOut scalars, history;

  static constexpr Signature signature{"cg_control", {"scalars", "history"}};
  auto operands() { return std::tie(scalars, history); }
};

/// All of an iteration but its product and its preconditioner. A composite.
struct CgStep {
  enum class Part { whole, before_preconditioner, after_preconditioner };

  Part part = Part::whole;
  cg::Limits limits;
  In b;
  In mask;  ///< Optional.
  InOut x, r, p, ap;
  InOut z;  ///< The preconditioned residual, which only the part after the preconditioner has.
  InOut snapshots, scalars, history;

  bool advances() const { return part != Part::after_preconditioner; }
  bool turns() const { return part != Part::before_preconditioner; }

  static constexpr Signature signature{
      "cg_step", {"x", "r", "p", "ap", "z", "snapshots", "scalars", "history", "b", "mask"}};
  auto operands() { return std::tie(x, r, p, ap, z, snapshots, scalars, history, b, mask); }
};

/// `count` fields of the cg::Scalars that a tensor holds, as an operand.
inline Tensor cg_scalar(const Tensor& scalars, double cg::Scalars::*field, Index count = 1) {
  const cg::Scalars layout{};
  const auto offset =
      reinterpret_cast<const char*>(&(layout.*field)) - reinterpret_cast<const char*>(&layout);
  return scalars.slice_cols(offset / element_size(DType::f64), count);
}

}  // namespace hf::op
