#pragma once

// Recurrent layers in the plainest loops, from the equations in PyTorch's manual. As reference_net.hpp, it
// differentiates by the complex step.

#include <complex>
#include <span>
#include <utility>
#include <vector>

#include "hf/hf.hpp"

namespace hf::test {

using Complex = std::complex<double>;
using Values = std::vector<Complex>;
using Steps = std::vector<Values>;

class ReferenceLayer {
 public:
  /// Takes its parameters off the front of `flat`.
  ReferenceLayer(const Layer& layer, Index inputs, std::span<const Complex>& flat) : layer_(layer) {
    const auto take = [&](Index count) {
      Values taken(flat.begin(), flat.begin() + count);
      flat = flat.subspan(count);
      return taken;
    };
    const Index n = layer.width, rows = n * (layer.cell == Cell::gru ? 3 : layer.cell == Cell::lstm ? 4 : 1);
    const Index state_size = layer.cell == Cell::none ? 0 : layer.cell == Cell::lstm ? 2 * n : n;
    w_ = take(rows * inputs);
    if (state_size > 0) u_ = take(rows * n);
    bias_ = take(rows);
    if (state_size > 0) hidden_bias_ = take(rows);
    state = layer.learns_initial_state ? take(state_size) : Values(state_size);
  }

  Values step(const Values& x) {
    const Index n = layer_.width;
    const Values a = affine(w_, x, bias_);
    Values h(n);
    if (layer_.cell == Cell::none) {
      for (Index j = 0; j < n; ++j) h[j] = activate(a[j]);
      return h;
    }
    const Values b = affine(u_, Values(state.begin(), state.begin() + n), hidden_bias_);
    for (Index j = 0; j < n; ++j) {
      const auto gate = [&](Index g) { return sigmoid(a[g * n + j] + b[g * n + j]); };
      if (layer_.cell == Cell::gru) {
        state[j] = (1.0 - gate(1)) * std::tanh(a[2 * n + j] + gate(0) * b[2 * n + j]) + gate(1) * state[j];
      } else if (layer_.cell == Cell::lstm) {
        state[n + j] = gate(1) * state[n + j] + gate(0) * std::tanh(a[2 * n + j] + b[2 * n + j]);
        state[j] = gate(3) * std::tanh(state[n + j]);
      } else {
        state[j] += (activate(a[j] + b[j]) - state[j]) /
                    (layer_.cell == Cell::leaky ? layer_.time_constants.at(j) : 1);
      }
      h[j] = state[j];
    }
    return h;
  }

  Values state;

 private:
  static Complex sigmoid(Complex z) { return 1.0 / (1.0 + std::exp(-z)); }

  static Values affine(const Values& weights, const Values& x, Values sums) {
    for (std::size_t k = 0; k < weights.size(); ++k) sums[k / x.size()] += weights[k] * x[k % x.size()];
    return sums;
  }

  Complex activate(Complex z) const {
    if (layer_.activation == relu()) return z.real() > 0 ? z : 0.0;
    return layer_.activation == tanh() ? std::tanh(z) : layer_.activation == logistic() ? sigmoid(z) : z;
  }

  Layer layer_;
  Values w_, u_, bias_, hidden_bias_;
};

struct ReferenceRun {
  Steps outputs;
  Values hidden;  ///< The recurrent hidden layers' outputs, at all steps.
};

/// One sequence. `initial` is optional. Dropping the imaginary part of the states at each cut holds them
/// fixed.
inline ReferenceRun reference_run(const Architecture& architecture, std::span<const Complex> flat,
                                  const double* inputs, Index steps, const double* initial = nullptr,
                                  Index truncation = 0) {
  std::vector<ReferenceLayer> layers;
  Index width = architecture.inputs;
  for (const Layer& layer : architecture.layers) {
    for (Complex& value : layers.emplace_back(layer, std::exchange(width, layer.width), flat).state) {
      if (initial != nullptr) value = *initial++;
    }
  }
  ReferenceRun run;
  for (Index t = 0; t < steps; ++t) {
    Values x(inputs + t * architecture.inputs, inputs + (t + 1) * architecture.inputs);
    for (ReferenceLayer& layer : layers) {
      for (Complex& value : layer.state) {
        if (truncation > 0 && t > 0 && t % truncation == 0) value.imag(0);
      }
      x = layer.step(x);
      if (!layer.state.empty() && &layer != &layers.back())
        run.hidden.insert(run.hidden.end(), x.begin(), x.end());
    }
    run.outputs.push_back(x);
  }
  return run;
}

}  // namespace hf::test
