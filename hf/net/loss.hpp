#pragma once

#include <string_view>

namespace hf {

enum class LossKind;

/// How outputs are scored against targets: summed over outputs, and averaged over cases. A NaN target adds
/// nothing. The default is squared error.
class Loss {
 public:
  Loss() = default;

  /// "squared", "softmax" or "logistic". Throws InputError for any other.
  static Loss named(std::string_view name);

  std::string_view name() const;

  bool operator==(const Loss&) const = default;

 private:
  friend LossKind kind_of(const Loss& loss) { return loss.kind_; }

  LossKind kind_{};
};

/// (output - target)^2 / 2
inline Loss squared_loss() { return {}; }

/// Cross-entropy of a softmax over the outputs. Targets are one column of class numbers, in which
/// hf::ignore_label or NaN marks a missing one, or else a column of probabilities for each class.
inline Loss softmax_loss() { return Loss::named("softmax"); }

/// Cross-entropy of a logistic function on each output. Targets are from 0 to 1.
inline Loss logistic_loss() { return Loss::named("logistic"); }

}  // namespace hf
