#pragma once

#include <array>

#include "tests/support/testing.hpp"

namespace hf::test {

inline constexpr std::array all_cells{Cell::elman, Cell::leaky, Cell::gru, Cell::lstm};

/// Every parameter is random, biases and initial states too.
inline Network random_net(const Architecture& architecture, DType dtype = DType::f64,
                          const BackendHandle& handle = backend()) {
  Network net(handle, architecture, {.dtype = dtype});
  const Matrix noise = random_matrix(1, net.parameter_count(), 7);
  std::vector<double> flat(noise.begin(), noise.end());
  for (double& value : flat) value /= 2;
  net.set_parameters(flat);
  return net;
}

/// Every kind of layer, with 2 inputs and 2 outputs.
inline Architecture mixed_stack() {
  return {2,
          {{3, tanh()},
           {2, tanh(), Cell::lstm, {}, true},
           {3, tanh(), Cell::gru},
           {2, logistic()},
           {2, relu(), Cell::leaky, {1.5, 4}, true},
           {2, tanh(), Cell::elman}}};
}

}  // namespace hf::test
