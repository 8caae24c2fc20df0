// A driver before CUDA 12.3 cannot load a module that calls cudaGraphSetConditional. So this kernel is alone
// in its module, which only a recorded loop needs.

#include "gpu/device/launch.cuh"
#include "gpu/runtime/launchers.hpp"

#if HF_GRAPH_LOOPS

namespace hf::gpu {
namespace {

__global__ void set_condition(cudaGraphConditionalHandle handle, const double* condition) {
  cudaGraphSetConditional(handle, *condition != 0);
}

}  // namespace

void set_loop_condition(Context& context, cudaGraphConditionalHandle handle, const Tensor& condition) {
  launch(context, {{1}, {1}}, set_condition, handle, condition.row<double>(0));
}

}  // namespace hf::gpu

#endif
