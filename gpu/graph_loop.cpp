#include "gpu/graph_loop.hpp"

#include <stdexcept>

#include "gpu/kernels.hpp"

namespace hf::gpu {

void GraphLoop::launch(Context& context) {
  if (!executable_) record(context);
  check(cudaGraphLaunch(executable_.get(), context.stream()), "cudaGraphLaunch");
}

#if HF_GRAPH_LOOPS

namespace {

using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;

/// Records what `work` queues. It uses a stream of its own, so that a failure cannot leave the user's stream
/// capturing, and because the default stream cannot capture. Relaxed mode lets scratch memory grow meanwhile.
Graph capture(Context& context, const std::function<void()>& work) {
  const Stream stream = make_stream();
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture");
  cudaStream_t usual = context.redirect(stream.get());
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  context.redirect(usual);
  cudaGraph_t captured = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream.get(), &captured);
  Graph graph(captured);
  if (failure) {
    discard(status);  // The first error is the cause.
    std::rethrow_exception(failure);
  }
  check(status, "cudaStreamEndCapture");
  return graph;
}

/// Adds `while (handle) {}` after a node, and returns its body.
cudaGraph_t add_while_node(cudaGraph_t graph, cudaGraphNode_t after, cudaGraphConditionalHandle handle) {
  cudaGraphNodeParams parameters{};
  parameters.type = cudaGraphNodeTypeConditional;
  parameters.conditional.handle = handle;
  parameters.conditional.type = cudaGraphCondTypeWhile;
  parameters.conditional.size = 1;
  cudaGraphNode_t node = nullptr;
#if CUDART_VERSION >= 13000
  check(cudaGraphAddNode(&node, graph, &after, nullptr, 1, &parameters), "cudaGraphAddNode");
#else
  check(cudaGraphAddNode(&node, graph, &after, 1, &parameters), "cudaGraphAddNode");
#endif
  return parameters.conditional.phGraph_out[0];
}

cudaGraphNode_t add_child(cudaGraph_t parent, const Graph& child) {
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, child.get()), "cudaGraphAddChildGraphNode");
  return node;
}

}  // namespace

bool graph_loops_are_supported() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  return driver >= 12040;
}

// The body is captured as a graph of its own and then copied in, so that a failed capture spoils only that.
void GraphLoop::record(Context& context) {
  cudaGraph_t created = nullptr;
  check(cudaGraphCreate(&created, 0), "cudaGraphCreate");
  const Graph graph(created);
  cudaGraphConditionalHandle handle = 0;
  check(cudaGraphConditionalHandleCreate(&handle, graph.get(), 0, 0), "cudaGraphConditionalHandleCreate");

  const auto test = [&] { set_loop_condition(context, handle, condition_); };
  cudaGraphNode_t first_test = add_child(graph.get(), capture(context, test));
  add_child(add_while_node(graph.get(), first_test, handle), capture(context, [&] {
              body_();
              test();
            }));

  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph.get(), 0), "cudaGraphInstantiate");
  executable_.reset(executable);
}

#else

bool graph_loops_are_supported() { return false; }

void GraphLoop::record(Context& /*context*/) { throw std::logic_error("graph loops need CUDA 12.4"); }

#endif

}  // namespace hf::gpu
