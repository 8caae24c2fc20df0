#pragma once

#include <string_view>

namespace hf {

enum class ActivationKind;

/// What a layer applies to each of its units. The default is linear.
class Activation {
 public:
  Activation() = default;

  /// "linear", "tanh", "logistic", "relu" or "exponential". Throws InputError for any other.
  static Activation named(std::string_view name);

  std::string_view name() const;

  bool operator==(const Activation&) const = default;

 private:
  friend ActivationKind kind_of(const Activation& activation) { return activation.kind_; }

  ActivationKind kind_{};
};

inline Activation linear() { return {}; }
inline Activation tanh() { return Activation::named("tanh"); }
inline Activation logistic() { return Activation::named("logistic"); }
inline Activation relu() { return Activation::named("relu"); }
inline Activation exponential() { return Activation::named("exponential"); }

}  // namespace hf
