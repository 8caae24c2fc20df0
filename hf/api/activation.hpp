#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "hf/api/matrix.hpp"

namespace hf {

struct ActivationRule;

/// What an activation of your own gives for a matrix of sums, which has a row for each case.
struct ActivationValues {
  Matrix values{};
  /// One for each unit or, if the activation mixes the units, the cases' Jacobians on top of one another.
  Matrix slopes{};
  Matrix second_derivatives{};  ///< Optional. Only Curvature::hessian_product needs them.
};

using BatchActivation = std::function<ActivationValues(const Matrix& sums)>;

/// What a layer applies to its sums. The default is linear.
class Activation {
 public:
  Activation() = default;

  /// The built-in whose function below has this name. Throws InputError for any other.
  static Activation named(std::string_view name);

  std::string_view name() const;
  /// Empty for any other activation than soft_lif.
  std::optional<SoftLif> soft_lif_constants() const;
  /// Empty for a built-in.
  const BatchActivation& custom_function() const;

  /// Custom activations are told apart by their names alone.
  bool operator==(const Activation& other) const;

 private:
  friend const ActivationRule& rule_of(const Activation& activation);
  friend Activation activation_with(ActivationRule rule);

  std::shared_ptr<const ActivationRule> rule_;
};

inline Activation linear() { return {}; }
inline Activation tanh() { return Activation::named("tanh"); }
inline Activation logistic() { return Activation::named("logistic"); }
inline Activation relu() { return Activation::named("relu"); }
inline Activation exponential() { return Activation::named("exponential"); }
/// exp(-x^2)
inline Activation gaussian() { return Activation::named("gaussian"); }
/// log(1 + exp(x))
inline Activation softplus() { return Activation::named("softplus"); }
inline Activation sine() { return Activation::named("sine"); }
/// x logistic(x)
inline Activation silu() { return Activation::named("silu"); }
/// The exact form: x times the standard normal distribution function of x.
inline Activation gelu() { return Activation::named("gelu"); }
/// Over a dense layer's units. A classifier's last layer stays linear, and has the softmax loss instead.
inline Activation softmax() { return Activation::named("softmax"); }
/// The firing rate of a leaky integrate-and-fire neuron, with a smoothed threshold at 0.
Activation soft_lif(const SoftLif& constants = {});

// Your own functions run on the host, on the calling thread, once for each forward sweep and never inside CG.
// A saved net holds the name, and needs the function again when it is loaded.

/// A unit's output at some sum, and its derivatives there.
struct ActivationValue {
  double value = 0;
  double slope = 0;
  std::optional<double> second_derivative{};  ///< Only Curvature::hessian_product needs it.
};

using UnitActivation = std::function<ActivationValue(double sum)>;

/// Writes one case's outputs, and jacobian(i, j), the derivative of outputs[i] by sums[j]. Both start as
/// zeros.
using LayerActivation =
    std::function<void(std::span<const double> sums, std::span<double> outputs, Matrix& jacobian)>;

Activation custom_activation(std::string name, UnitActivation function);
/// For dense layers. Training keeps a Jacobian for each case, so memory grows with the square of the width.
Activation custom_activation(std::string name, LayerActivation function);

/// The same two kinds, for a function that takes many cases in one call.
Activation batch_activation(std::string name, BatchActivation function);
Activation batch_layer_activation(std::string name, BatchActivation function);

}  // namespace hf
