#pragma once

#include "hf/api/activation.hpp"
#include "hf/api/loss.hpp"
#include "hf/core/ops/formulas.hpp"
#include "hf/solver/objective/objective.hpp"

namespace hf {

/// What an Activation holds.
struct ActivationRule {
  enum class Form { formula, softmax, custom_unit, custom_layer };

  std::string name = "linear";
  Form form = Form::formula;
  ActivationKind kind = ActivationKind::linear;  ///< Of a formula.
  SoftLif soft_lif{};
  BatchActivation function{};  ///< Of a custom one.

  bool is_linear() const { return form == Form::formula && kind == ActivationKind::linear; }
  bool is_custom() const { return form == Form::custom_unit || form == Form::custom_layer; }
  bool is_elementwise() const { return form == Form::formula || form == Form::custom_unit; }
  /// Whether the fused sweeps of a plain chain can compute it.
  bool can_be_fused() const { return form == Form::formula && kind != ActivationKind::soft_lif; }
  bool has_slope_in_output() const { return form == Form::formula && hf::has_slope_in_output(kind); }

  /// How many rows of slopes, each as wide as the layer, its derivative takes for one row of sums. A softmax
  /// needs only its outputs.
  Index slope_rows(Index width) const {
    if (form == Form::custom_layer) return width;
    return is_linear() || form == Form::softmax ? 0 : 1;
  }

  /// Calls `function`, and checks the shapes of its results. Second derivatives that it leaves out are NaN.
  ActivationValues call(const Matrix& sums) const;
};

const ActivationRule& rule_of(const Activation& activation);

enum class LossKind { squared, softmax, logistic, huber, absolute, custom_output, custom_row };

/// What a Loss holds.
struct LossRule {
  std::string name = "squared";
  LossKind kind = LossKind::squared;
  PointwiseLossRule::Kind formula = PointwiseLossRule::Kind::squared;  ///< If it is built in, and no softmax.
  /// Tuning the weight decay needs this. A loss that is one up to the noise must never be negative.
  Likelihood likelihood = Likelihood::unknown;
  double delta = 1;      ///< Of Huber's.
  BatchLoss function{};  ///< Of a custom one.
  /// The targets in a row, for a custom loss on whole rows. Empty means one for each output.
  std::optional<Index> target_count{};

  bool is_custom() const { return kind == LossKind::custom_output || kind == LossKind::custom_row; }
  /// Whether it takes the outputs for logits, which prediction turns into probabilities.
  bool takes_logits() const { return kind == LossKind::softmax || kind == LossKind::logistic; }
  bool is_robust() const { return kind == LossKind::huber || kind == LossKind::absolute; }

  /// Calls `function` if there are any rows, and checks the shapes of its results.
  LossValues call(const Matrix& outputs, const Matrix& targets) const;
};

const LossRule& rule_of(const Loss& loss);

}  // namespace hf
