// Calls the kernels directly: one step of softmax regression. With hf::device_view in place of the matrices,
// the same calls work on GPU memory, without copies or waits.

#include <array>
#include <cstdio>

#include <hf/hf.hpp>

int main() {
  namespace kernels = hf::kernels;
  const hf::BackendHandle backend = hf::make_backend();
  const hf::Matrix inputs{{1, 0}, {0, 1}, {-1, -1}};
  const std::array labels{0, 1, 2};
  hf::Matrix weights(3, 2), bias(1, 3), scores(3, 3), losses(3, 1);
  std::array<int, 3> predictions{};

  const auto score = [&] {
    kernels::matmul(backend, inputs, weights, scores, {.transpose_b = true});
    kernels::softmax_loss(backend, scores, bias, labels,
                          {.losses = losses, .probabilities = scores, .predictions = predictions});
    std::printf("losses %.3f %.3f %.3f\n", losses(0, 0), losses(1, 0), losses(2, 0));
  };

  score();
  // A weight of -1 turns the gradient into a step downhill, which is then added to the parameters.
  kernels::softmax_gradient(backend, scores, labels, -1.0, scores);
  kernels::matmul(backend, scores, inputs, weights, {.transpose_a = true, .accumulate = true});
  kernels::column_sum(backend, scores, bias, {.accumulate = true});
  score();
  return predictions == labels ? 0 : 1;
}
