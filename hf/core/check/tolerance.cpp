// Except for a cell's forward sweep and for chains, the bounds are worst cases, so that a mismatch is never
// bad luck. A sum of n products is off by at most n u times the sum of their absolute values, with u =
// epsilon / 2, in any order of summation (Higham, "Accuracy and Stability of Numerical Algorithms",
// section 3.1).

#include "hf/core/check/tolerance.hpp"

#include <algorithm>
#include <cmath>

namespace hf {
namespace {

/// Covers a handful of roundings, or a library function that is good to 4 units in the last place.
constexpr double few = 8;

/// TF32 keeps 10 bits of each operand's fraction, and tensor cores may truncate.
constexpr double tf32_product_error = 2 * 0x1p-10;

/// Half the gap between neighbouring numbers, relative to them.
constexpr double tf32_rounding = 0x1p-11, bf16_rounding = 0x1p-8;

double largest(const Tensor& tensor, double if_left_out = 0) {
  if (!tensor) return if_left_out;
  double result = 0;
  for (Index row = 0; row < tensor.rows; ++row) {
    for (Index col = 0; col < tensor.cols; ++col) {
      const double size = std::abs(tensor.row<double>(row)[col]);
      if (std::isfinite(size)) result = std::max(result, size);
    }
  }
  return result;
}

/// The largest sum of absolute values in a row, or in a column.
double largest_sum(const Tensor& matrix, bool of_rows) {
  std::vector<double> sums(1 + (of_rows ? matrix.rows : matrix.cols));
  for (Index row = 0; row < matrix.rows; ++row) {
    for (Index col = 0; col < matrix.cols; ++col)
      sums[of_rows ? row : col] += std::abs(matrix.row<double>(row)[col]);
  }
  return std::ranges::max(sums);
}

class Rule {
 public:
  Rule(const Op& after, std::string_view output, const Precision& precision)
      : after_(after), output_(output), precision_(precision), eps_(epsilon(precision.arithmetic)) {}

  Tolerance operator()(const op::Fill& /*op*/) const { return rounded(); }
  Tolerance operator()(const op::RandomSigns& /*op*/) const { return {eps_}; }
  Tolerance operator()(const op::Copy& /*op*/) const { return {epsilon(precision_.output)}; }
  Tolerance operator()(const op::Gather& /*op*/) const { return {eps_}; }
  Tolerance operator()(const op::Power& /*op*/) const { return rounded(); }
  Tolerance operator()(const op::SoftmaxGradient& /*op*/) const { return rounded(); }
  Tolerance operator()(const op::CgSnapshot& /*op*/) const { return {}; }
  Tolerance operator()(const op::CgControl& /*op*/) const { return rounded(); }

  Tolerance operator()(const op::Scale& /*op*/) const { return sum_of(1); }
  Tolerance operator()(const op::Multiply& /*op*/) const { return sum_of(1); }
  Tolerance operator()(const op::AddBias& /*op*/) const { return sum_of(2); }
  Tolerance operator()(const op::CgTurn& /*op*/) const { return sum_of(2); }
  Tolerance operator()(const op::ColumnSum& op) const { return sum_of(op.in.rows); }
  Tolerance operator()(const op::JacobianProduct& op) const { return sum_of(op.vectors.cols); }

  Tolerance operator()(const op::MatMul& op) const { return with_rounded_operands(sum_of(op.depth())); }

  // The factor moves with the condition number (Higham, chapter 10), which the two norms bound.
  Tolerance operator()(const op::InverseCholesky& op) const {
    const Tensor& root = std::get<op::InverseCholesky>(after_).out;
    const double condition =
        (largest_sum(op.in, true) + op.shift) * largest_sum(root, true) * largest_sum(root, false);
    return {few * (epsilon(DType::f64) * condition + eps_), largest(root)};
  }

  Tolerance operator()(const op::KroneckerSolve& op) const {
    return with_rounded_operands(sum_of(2 * (op.left.rows + op.right.rows)), 4);
  }

  Tolerance operator()(const op::CaseGradients& op) const { return sum_of(op.steps()); }

  Tolerance operator()(const op::Dot& op) const {
    return {few * epsilon(precision_.output) + double_sum_error(op.a.size()), 0, Magnitude::absolute_sum};
  }

  Tolerance operator()(const op::Distance& op) const {
    return {few * epsilon(precision_.output) + double_sum_error(op.a.size())};
  }

  // Their sums are in double, over vectors that have just been rounded.
  Tolerance operator()(const op::CgShift& op) const { return cg_step(op.p.cols); }
  Tolerance operator()(const op::CgAdvance& op) const { return cg_step(op.p.cols); }

  Tolerance operator()(const op::Activate& op) const {
    const bool exponential = op.kind == ActivationKind::logistic || op.kind == ActivationKind::exponential;
    // Slopes such as 1 - y^2 are only good to the rounding of 1.
    return {few * eps_ * (exponential ? exp_gain(op.in, op.bias) : 1), output_ == "slopes" ? 1.0 : 0.0};
  }

  // A formula has a few library calls, and terms that cancel where it crosses 0. They are of size 1, except
  // in a soft LIF unit.
  Tolerance operator()(const op::ActivateAny& op) const {
    if (op.kind != ActivationKind::soft_lif) return {2 * few * eps_, 1};
    const auto& [sigma, tau_rc, tau_ref, amplitude] = op.soft_lif;
    const int order = output_ == "second_derivatives" ? 2 : output_ == "slopes" ? 1 : 0;
    return {4 * few * eps_, amplitude / (tau_ref + tau_rc) / std::pow(std::min(sigma, 1.0), order)};
  }

  // As the slopes of Activate.
  Tolerance operator()(const op::ApplySlopes& op) const { return {few * eps_, largest(op.values)}; }

  Tolerance operator()(const op::PointwiseLoss& op) const {
    const double relative = few * eps_ + double_sum_error(op.outputs.cols);
    if (op.rule.kind != PointwiseLossRule::Kind::logistic) return {relative};
    return {2 * relative, output_ == "gradient" ? largest(op.weights, 1) * largest(op.scales, 1) : 0};
  }

  Tolerance operator()(const op::Softmax& op) const { return softmax(op.logits, op.bias, 0); }

  Tolerance operator()(const op::SoftmaxLoss& op) const {
    return softmax(op.logits, op.bias, output_ == "losses" ? 1 : 0);
  }

  Tolerance operator()(const op::DistributionLoss& op) const {
    return softmax(op.logits, {}, largest(op.targets) * (output_ == "losses" ? 1 : largest(op.weights, 1)));
  }

  Tolerance operator()(const op::SoftmaxCurvature& op) const {
    return {few * eps_ + double_sum_error(op.tangents.cols),
            largest(op.tangents) * largest(op.probabilities) * largest(op.weights, 1)};
  }

  Tolerance operator()(const op::CellStep& op) const {
    return sweep(op.cells, std::get<op::CellStep>(after_).cells, 1, 1, largest(op.products));
  }

  Tolerance operator()(const op::Scan& op) const {
    const op::Cells& after = std::get<op::Scan>(after_).cells;
    const double products =
        largest_sum(op.weights, op.transposes()) * std::max(largest(op.cells.state), largest(after.out));
    const Tolerance exact = sweep(op.cells, after, op.steps, op.cells.fed_cols(), products);
    return op.cells.sweep == Sweep::forward ? exact : with_rounded_operands(exact);
  }

  Tolerance operator()(const op::MlpForward& op) const { return chain(longest_sum(op.net), tf32_rounding); }

  Tolerance operator()(const op::MlpGradient& op) const {
    return chain(longest_sum(op.net) + op.net.rows(), tf32_rounding);
  }

  Tolerance operator()(const op::MlpProduct& op) const {
    return chain(longest_sum(op.net) + op.net.rows(),
                 precision_.math == Math::bf16 ? bf16_rounding : tf32_rounding);
  }

  // Near a zero, an activation's derivatives are only good to the rounding of 1.
  Tolerance operator()(const op::JetActivate& op) const {
    return {chain(op.terms.rows, 0).relative, 1, Magnitude::sensitivity};
  }

  Tolerance operator()(const op::JetMultiply& op) const { return sum_of(op.terms.rows); }
  Tolerance operator()(const op::RunTape& op) const { return chain(op.instructions.rows, 0); }

  Tolerance operator()(const op::JetResiduals& op) const {
    Index terms = op.layers() * std::ranges::max(op.widths);
    for (const op::JetPart& part : op.parts) terms += part.chain_terms.rows + part.instructions.rows;
    return chain(terms, tf32_rounding);
  }

  Tolerance operator()(const op::CgOrthogonalize& op) const { return chain_of_passes(op.z.cols); }
  Tolerance operator()(const op::CgStep& op) const { return chain_of_passes(op.x.cols); }

 private:
  /// Each pass over vectors of that length uses sums from the one before.
  Tolerance chain_of_passes(Index length) const {
    return {chain(1, 0).relative + double_sum_error(length), 0, Magnitude::sensitivity};
  }

  static Index longest_sum(const op::Mlp& net) {
    return std::max(net.inputs.cols, std::ranges::max(net.layers, {}, &op::MlpLayer::width).width);
  }

  /// Roundings of either sign add up like a random walk (Higham and Mary, "A new approach to probabilistic
  /// rounding error analysis", 2019). `operand_rounding` applies unless the math is exact.
  Tolerance chain(Index terms, double operand_rounding) const {
    const bool is_exact = precision_.arithmetic == DType::f64 || precision_.math == Math::exact;
    const double arithmetic = (2 * few + 2 * std::sqrt(static_cast<double>(terms))) * eps_;
    const double relative = arithmetic + (is_exact ? 0 : 3 * operand_rounding);
    return {relative, 0, Magnitude::sensitivity, arithmetic / relative};
  }

  /// The comparison feeds each step of the reference with the subject's own outputs, so rounding only builds
  /// up in a state that the cell itself keeps. A forward step is judged by the sizes of its sums and its
  /// state.
  Tolerance sweep(const op::Cells& before, const op::Cells& after, Index steps, Index depth,
                  double largest_product) const {
    const Index memory = before.cell == Cell::elman ? 1 : steps;
    if (before.sweep != Sweep::forward) return sum_of(depth + 8 * memory);
    const double state = std::max({largest(before.state), largest(after.state), largest(after.out)});
    return {(few + std::sqrt(static_cast<double>(depth)) + static_cast<double>(memory)) * eps_,
            (1 + largest(before.in) + largest_product) * (1 + state)};
  }

  static double double_sum_error(Index terms) { return static_cast<double>(terms) * epsilon(DType::f64); }

  /// exp turns an absolute error in its argument into a relative one, until it leaves the type's range.
  double exp_gain(const Tensor& in, const Tensor& bias) const {
    return 1 + std::min(largest(in) + largest(bias), std::log(largest_finite(precision_.arithmetic)));
  }

  Tolerance with_rounded_operands(Tolerance tolerance, double products = 1) const {
    if (precision_.arithmetic == DType::f32 && precision_.math != Math::exact)
      tolerance.relative += products * tf32_product_error;
    return tolerance;
  }

  Tolerance rounded() const { return {few * eps_}; }

  /// The reference rounds too, which matters when the backend under test is also in f64.
  Tolerance sum_of(Index terms) const {
    return {few * eps_ + static_cast<double>(terms) * (eps_ + epsilon(DType::f64)) / 2, 0,
            Magnitude::absolute_sum};
  }

  Tolerance cg_step(Index length) const {
    return {few * eps_ + double_sum_error(length), 0, Magnitude::absolute_sum};
  }

  Tolerance softmax(const Tensor& logits, const Tensor& bias, double floor) const {
    return {(few + 4 * (largest(logits) + largest(bias))) * eps_ + double_sum_error(logits.cols), floor};
  }

  const Op& after_;
  std::string_view output_;
  Precision precision_;
  double eps_;
};

}  // namespace

Tolerance tolerance_for(const Op& before, const Op& after, std::string_view output,
                        const Precision& precision) {
  return std::visit(Rule(after, output, precision), before);
}

// Subnormal halves lie 2^-24 apart.
double f16_rounding(double size) { return std::max(size * epsilon(DType::f16), 0x1p-24) / 2; }

bool is_f16_overflow(double got, double expected, double tolerance) {
  return std::isinf(got) && Half(expected + std::copysign(tolerance, got)) == got;
}

bool is_rounded_tie(const Op& host_op, Index row, Index got, Index expected) {
  const auto* op = std::get_if<op::SoftmaxLoss>(&host_op);
  if (op == nullptr || !op->bias || got < 0 || got >= expected) return false;
  const auto logit = [&](Index col) {
    return op->logits.row<double>(row)[col] + op->bias.row<double>(0)[col];
  };
  return static_cast<float>(logit(got)) == static_cast<float>(logit(expected));
}

}  // namespace hf
