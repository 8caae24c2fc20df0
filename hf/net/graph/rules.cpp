#include "hf/net/graph/rules.hpp"

#include "hf/core/base/names.hpp"

namespace hf {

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

Activation custom_activation(std::string name, UnitActivation function) {
  require_named_function("activation", name, function != nullptr);
  return activation_with(
      {.name = std::move(name), .form = ActivationRule::Form::custom_unit, .of_unit = std::move(function)});
}

Activation custom_activation(std::string name, LayerActivation function) {
  require_named_function("activation", name, function != nullptr);
  return activation_with(
      {.name = std::move(name), .form = ActivationRule::Form::custom_layer, .of_layer = std::move(function)});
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

Loss custom_loss(std::string name, OutputLoss function) {
  require_named_function("loss", name, function != nullptr);
  return loss_with(
      {.name = std::move(name), .kind = LossKind::custom_output, .of_output = std::move(function)});
}

Loss custom_loss(std::string name, RowLoss function, std::optional<Index> target_count) {
  require(target_count.value_or(0) >= 0, "the custom loss '{}' cannot have {} targets", name,
          target_count.value_or(0));
  require_named_function("loss", name, function != nullptr);
  return loss_with({.name = std::move(name),
                    .kind = LossKind::custom_row,
                    .of_row = std::move(function),
                    .target_count = target_count});
}

}  // namespace hf
