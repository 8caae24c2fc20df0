#include "hf/net/graph/rules.hpp"

#include <cmath>

#include "hf/core/base/names.hpp"
#include "hf/net/layer/host_rows.hpp"

namespace hf {
namespace {

void require_result(const Matrix& result, Index rows, Index cols, std::string_view what,
                    std::string_view name) {
  require(result.rows() == rows && result.cols() == cols, "the {} of '{}' must be {} x {}, not {} x {}", what,
          name, rows, cols, result.rows(), result.cols());
}

}  // namespace

Activation activation_with(ActivationRule rule) {
  Activation activation;
  activation.rule_ = std::make_shared<const ActivationRule>(std::move(rule));
  return activation;
}

const ActivationRule& rule_of(const Activation& activation) {
  static const ActivationRule linear_rule;
  return activation.rule_ ? *activation.rule_ : linear_rule;
}

Activation Activation::named(std::string_view name) {
  // In the order of ActivationKind, and then the one that is no formula.
  constexpr std::array<std::string_view, 12> names{"linear",      "tanh",     "logistic", "relu",
                                                   "exponential", "gaussian", "softplus", "sine",
                                                   "silu",        "gelu",     "soft_lif", "softmax"};
  if (name == names.back()) return activation_with({std::string(name), ActivationRule::Form::softmax});
  return activation_with(
      {.name = std::string(name), .kind = enumerator_named<ActivationKind>("activation", name, names)});
}

std::string_view Activation::name() const { return rule_of(*this).name; }

std::optional<SoftLif> Activation::soft_lif_constants() const {
  const ActivationRule& rule = rule_of(*this);
  return rule.kind == ActivationKind::soft_lif ? std::optional(rule.soft_lif) : std::nullopt;
}

const BatchActivation& Activation::custom_function() const { return rule_of(*this).function; }

bool Activation::operator==(const Activation& other) const {
  const ActivationRule &a = rule_of(*this), &b = rule_of(other);
  return a.name == b.name && a.form == b.form && a.soft_lif == b.soft_lif;
}

Activation soft_lif(const SoftLif& constants) {
  for (const auto& [field, value] : {std::pair{"sigma", constants.sigma},
                                     {"tau_rc", constants.tau_rc},
                                     {"amplitude", constants.amplitude}}) {
    require(value >= 1e-12 && value <= 1e12, "a soft LIF unit's {} must be from 1e-12 to 1e12, not {}", field,
            value);
  }
  require(constants.tau_ref >= 0 && constants.tau_ref <= 1e12,
          "a soft LIF unit's tau_ref must be from 0 to 1e12, not {}", constants.tau_ref);
  return activation_with({.name = "soft_lif", .kind = ActivationKind::soft_lif, .soft_lif = constants});
}

Activation batch_activation(std::string name, BatchActivation function) {
  require_named_function("activation", name, function != nullptr);
  return activation_with(
      {.name = std::move(name), .form = ActivationRule::Form::custom_unit, .function = std::move(function)});
}

Activation batch_layer_activation(std::string name, BatchActivation function) {
  require_named_function("activation", name, function != nullptr);
  return activation_with(
      {.name = std::move(name), .form = ActivationRule::Form::custom_layer, .function = std::move(function)});
}

Activation custom_activation(std::string name, UnitActivation function) {
  require_named_function("activation", name, function != nullptr);
  return batch_activation(std::move(name), [function = std::move(function)](const Matrix& sums) {
    ActivationValues all{sums, sums, sums};
    for (Index k = 0; k < sums.rows() * sums.cols(); ++k) {
      const ActivationValue unit = function(sums.data()[k]);
      all.values.data()[k] = unit.value;
      all.slopes.data()[k] = unit.slope;
      all.second_derivatives.data()[k] = unit.second_derivative.value_or(NAN);
    }
    return all;
  });
}

Activation custom_activation(std::string name, LayerActivation function) {
  require_named_function("activation", name, function != nullptr);
  const std::string what = fmt::format("the Jacobian of the activation '{}'", name);
  return batch_layer_activation(std::move(name), [function = std::move(function), what](const Matrix& sums) {
    Matrix values(sums.rows(), sums.cols());
    MatrixStack jacobians(sums.rows(), sums.cols(), sums.cols(), what);
    for (Index row = 0; row < sums.rows(); ++row) {
      function(row_of(sums, row), row_of(values, row), jacobians.blank());
      jacobians.keep_as(row);
    }
    return ActivationValues{std::move(values), jacobians.all()};
  });
}

ActivationValues ActivationRule::call(const Matrix& sums) const {
  ActivationValues all = function(sums);
  const Index rows = sums.rows(), width = sums.cols();
  if (all.second_derivatives.rows() == 0) {
    all.second_derivatives = Matrix(rows, width);
    std::ranges::fill(all.second_derivatives, NAN);
  }
  require_result(all.values, rows, width, "values", name);
  require_result(all.slopes, rows * slope_rows(width), width, "slopes", name);
  require_result(all.second_derivatives, rows, width, "second derivatives", name);
  return all;
}

LossValues LossRule::call(const Matrix& outputs, const Matrix& targets) const {
  const Index rows = outputs.rows(), width = outputs.cols();
  if (rows == 0) return {};
  LossValues all = function(outputs, targets);
  require_result(all.values, rows, 1, "values", name);
  require_result(all.gradients, rows, width, "gradients", name);
  require_result(all.curvatures, rows * width, width, "curvatures", name);
  return all;
}

Loss loss_with(LossRule rule) {
  Loss loss;
  loss.rule_ = std::make_shared<const LossRule>(std::move(rule));
  return loss;
}

const LossRule& rule_of(const Loss& loss) {
  static const Loss squared = Loss::named("squared");
  return *(loss.rule_ ? loss : squared).rule_;
}

Loss Loss::named(std::string_view name) {
  using Formula = PointwiseLossRule::Kind;
  static const std::vector<LossRule> built_in{
      {"squared", LossKind::squared, Formula::squared, Likelihood::up_to_noise},
      {"softmax", LossKind::softmax, {}, Likelihood::exact},
      {"logistic", LossKind::logistic, Formula::logistic, Likelihood::exact},
      {"huber", LossKind::huber, Formula::huber, Likelihood::up_to_noise},
      {"absolute", LossKind::absolute, Formula::absolute, Likelihood::up_to_noise}};
  std::vector<std::string_view> names;
  std::ranges::transform(built_in, std::back_inserter(names), &LossRule::name);
  return loss_with(built_in[enumerator_named<std::size_t>("loss", name, names)]);
}

std::string_view Loss::name() const { return rule_of(*this).name; }

std::optional<double> Loss::huber_delta() const {
  const LossRule& rule = rule_of(*this);
  return rule.kind == LossKind::huber ? std::optional(rule.delta) : std::nullopt;
}

const BatchLoss& Loss::custom_function() const { return rule_of(*this).function; }

bool Loss::operator==(const Loss& other) const {
  const LossRule &a = rule_of(*this), &b = rule_of(other);
  return a.name == b.name && a.kind == b.kind && a.delta == b.delta;
}

Loss huber_loss(double delta) {
  require(delta >= 1e-30 && delta <= 1e30, "the Huber loss's delta must be from 1e-30 to 1e30, not {}",
          delta);
  LossRule rule = rule_of(Loss::named("huber"));
  rule.delta = delta;
  return loss_with(rule);
}

Loss batch_loss(std::string name, BatchLoss function) {
  require_named_function("loss", name, function != nullptr);
  return loss_with(
      {.name = std::move(name), .kind = LossKind::custom_output, .function = std::move(function)});
}

Loss batch_row_loss(std::string name, BatchLoss function, std::optional<Index> target_count) {
  require(target_count.value_or(0) >= 0, "the custom loss '{}' cannot have {} targets", name,
          target_count.value_or(0));
  require_named_function("loss", name, function != nullptr);
  return loss_with({.name = std::move(name),
                    .kind = LossKind::custom_row,
                    .function = std::move(function),
                    .target_count = target_count});
}

Loss custom_loss(std::string name, OutputLoss function) {
  require_named_function("loss", name, function != nullptr);
  auto of_column = [function = std::move(function)](const Matrix& outputs, const Matrix& targets) {
    LossValues all{outputs, outputs, outputs};
    for (Index k = 0; k < outputs.rows(); ++k) {
      const LossValue one = function(outputs(k, 0), targets(k, 0));
      all.values(k, 0) = one.value;
      all.gradients(k, 0) = one.gradient;
      all.curvatures(k, 0) = one.curvature;
    }
    return all;
  };
  return batch_loss(std::move(name), std::move(of_column));
}

Loss custom_loss(std::string name, RowLoss function, std::optional<Index> target_count) {
  require_named_function("loss", name, function != nullptr);
  const std::string what = fmt::format("the curvature of the loss '{}'", name);
  auto of_rows = [function = std::move(function), what](const Matrix& outputs, const Matrix& targets) {
    Matrix values(outputs.rows(), 1), gradients(outputs.rows(), outputs.cols());
    MatrixStack curvatures(outputs.rows(), outputs.cols(), outputs.cols(), what);
    for (Index row = 0; row < outputs.rows(); ++row) {
      values(row, 0) =
          function(row_of(outputs, row), row_of(targets, row), row_of(gradients, row), curvatures.blank());
      curvatures.keep_as(row);
    }
    return LossValues{std::move(values), std::move(gradients), curvatures.all()};
  };
  return batch_row_loss(std::move(name), std::move(of_rows), target_count);
}

}  // namespace hf
