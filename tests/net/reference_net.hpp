#pragma once

// A net in the plainest loops, which shares no code with the library's sweeps.

#include <cmath>
#include <complex>
#include <vector>

#include "hf/hf.hpp"

namespace hf::test {

/// The last layer's outputs for one case. With a complex T, it also differentiates: the imaginary part of
/// f(w + ih) is h f'(w), to full precision (the complex step).
template <class T>
std::vector<T> reference_outputs(const Architecture& architecture, const std::vector<T>& flat,
                                 const double* input) {
  std::vector<T> x(input, input + architecture.inputs);
  auto next = flat.begin();
  for (const Layer& layer : architecture.layers) {
    std::vector<T> y(layer.width);
    for (T& sum : y) {
      for (const T& value : x) sum += *next++ * value;
    }
    for (T& z : y) {
      z += *next++;
      if (layer.activation == tanh()) z = std::tanh(z);
      if (layer.activation == logistic()) z = 1.0 / (1.0 + std::exp(-z));
      if (layer.activation == relu()) z = std::real(z) > 0 ? z : 0.0;
      if (layer.activation == exponential()) z = std::exp(z);
    }
    x = y;
  }
  return x;
}

}  // namespace hf::test
