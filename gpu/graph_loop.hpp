#pragma once

#include <functional>

#include "gpu/context.hpp"

namespace hf::gpu {

/// Whether both this build's CUDA and the driver have WHILE nodes.
bool graph_loops_are_supported();

/// `while (condition != 0) body();` as one CUDA graph. The body is recorded at the first launch.
class GraphLoop {
 public:
  GraphLoop(const Tensor& condition, std::function<void()> body)
      : condition_(condition), body_(std::move(body)) {}

  void launch(Context& context);

 private:
  void record(Context& context);

  Tensor condition_;
  std::function<void()> body_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

}  // namespace hf::gpu
