#pragma once

#include "hf/net/loss.hpp"

namespace hf {

enum class LossKind { squared, softmax, logistic, huber, absolute, custom_output, custom_row };

/// What a Loss holds.
struct LossRule {
  std::string name = "squared";
  LossKind kind = LossKind::squared;
  double delta = 1;  ///< Of Huber's.
  OutputLoss of_output{};
  RowLoss of_row{};

  bool is_custom() const { return kind == LossKind::custom_output || kind == LossKind::custom_row; }
  /// Whether it takes the outputs for logits, which prediction turns into probabilities.
  bool takes_logits() const { return kind == LossKind::softmax || kind == LossKind::logistic; }
  /// Whether it is a log-likelihood once it is divided by the variance of the noise.
  bool is_quadratic_near_target() const { return kind == LossKind::squared || kind == LossKind::huber; }
};

const LossRule& rule_of(const Loss& loss);

}  // namespace hf
