#include "hf/core/names.hpp"
#include "hf/net/activation_rule.hpp"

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

}  // namespace hf
