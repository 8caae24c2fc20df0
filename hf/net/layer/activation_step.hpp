#pragma once

#include "hf/net/graph/rules.hpp"
#include "hf/net/layer/layer_pass.hpp"

namespace hf {

/// Any activation on some rows, and products with its Jacobian there.
struct ActivationStep {
  Backend& backend;
  const ActivationRule& rule;
  Tensor outputs;
  Tensor slopes;                ///< As ActivationRule::slope_rows says. The forward step may leave them out.
  Tensor second_derivatives{};  ///< Optional, for an element-wise activation. A custom one that gives none
                                ///< leaves NaN.

  /// On what the pass's trace holds of a whole layer.
  static ActivationStep on(const LayerPass& pass, const ActivationRule& rule) {
    const auto& [trace, at] = std::tie(pass.trace, pass.at);
    return {pass.backend, rule, at.of(trace.outputs),
            rule.is_elementwise() ? at.of(trace.slopes) : at.of_stack(trace.slopes),
            at.of(trace.second_derivatives)};
  }

  /// Turns the sums in `outputs`, and the optional bias, into the outputs.
  void forward(const Tensor& bias) const;
  /// changes = J (changes + bias), with an optional bias
  void tangent(const Tensor& changes, const Tensor& bias) const;
  /// deltas = J' deltas
  void adjoint(const Tensor& deltas) const { multiply(deltas, true); }

 private:
  void multiply(const Tensor& vectors, bool transpose) const;
  void call_on_host() const;
};

}  // namespace hf
