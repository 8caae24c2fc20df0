#include "hf/core/names.hpp"
#include "hf/net/loss_rule.hpp"

namespace hf {

Loss loss_with(LossRule rule) {
  Loss loss;
  loss.rule_ = std::make_shared<const LossRule>(std::move(rule));
  return loss;
}

const LossRule& rule_of(const Loss& loss) {
  static const LossRule squared_rule;
  return loss.rule_ ? *loss.rule_ : squared_rule;
}

Loss Loss::named(std::string_view name) {
  // In the order of LossKind.
  constexpr std::array<std::string_view, 5> names{"squared", "softmax", "logistic", "huber", "absolute"};
  return loss_with({std::string(name), enumerator_named<LossKind>("loss", name, names)});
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
  return loss_with({"huber", LossKind::huber, delta});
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
