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
  std::optional<Index> target_count{};  ///< Of that, unless it is the number of outputs.

  bool is_custom() const { return kind == LossKind::custom_output || kind == LossKind::custom_row; }
  /// Whether it takes the outputs for logits, which prediction turns into probabilities.
  bool takes_logits() const { return kind == LossKind::softmax || kind == LossKind::logistic; }
  bool is_robust() const { return kind == LossKind::huber || kind == LossKind::absolute; }
};

const LossRule& rule_of(const Loss& loss);

}  // namespace hf
