#include "gpu/graph_loop.hpp"

#include <stdexcept>

#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {

#if HF_GRAPH_LOOPS

namespace {

using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;

/// Records what `work` queues, into `target` or else into a new graph, and returns that graph. It uses a
/// stream of its own, so that a failure cannot leave the user's stream capturing, and because the default
/// stream cannot capture. Relaxed mode lets scratch memory grow meanwhile.
cudaGraph_t capture(Context& context, cudaGraph_t target, const std::function<void()>& work) {
  const Stream stream = make_stream();
  constexpr cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  check(target == nullptr ? cudaStreamBeginCapture(stream.get(), mode)
                          : cudaStreamBeginCaptureToGraph(stream.get(), target, nullptr, nullptr, 0, mode),
        "beginning a stream capture");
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
  if (failure) {
    const Graph unfinished(target == nullptr ? captured : nullptr);
    discard(status);  // The first error is the cause.
    std::rethrow_exception(failure);
  }
  check(status, "cudaStreamEndCapture");
  return captured;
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

cudaGraphNode_t only_node(cudaGraph_t graph) {
  cudaGraphNode_t node = nullptr;
  std::size_t count = 1;
  check(cudaGraphGetNodes(graph, &node, &count), "cudaGraphGetNodes");
  return node;
}

}  // namespace

Loop record_loop(Context& context, const Tensor& condition, const std::function<void()>& body) {
  // A rehearsal, because a capture that fails inside a WHILE node leaves the graph around it unusable.
  const Graph rehearsal(capture(context, nullptr, body));

  cudaGraph_t created = nullptr;
  check(cudaGraphCreate(&created, 0), "cudaGraphCreate");
  const Graph graph(created);
  cudaGraphConditionalHandle handle = 0;
  check(cudaGraphConditionalHandleCreate(&handle, graph.get(), 0, 0), "cudaGraphConditionalHandleCreate");

  const auto test = [&] { set_loop_condition(context, handle, condition); };
  cudaGraphNode_t first_test = only_node(capture(context, graph.get(), test));
  capture(context, add_while_node(graph.get(), first_test, handle), [&] {
    body();
    test();
  });

  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph.get(), 0), "cudaGraphInstantiate");
  return [&context, owned = std::shared_ptr<CUgraphExec_st>(executable, Destroyer<cudaGraphExecDestroy>())] {
    check(cudaGraphLaunch(owned.get(), context.stream()), "cudaGraphLaunch");
  };
}

#else

Loop record_loop(Context& /*context*/, const Tensor& /*condition*/, const std::function<void()>& /*body*/) {
  throw std::logic_error("graph loops need CUDA 12.4");
}

#endif

}  // namespace hf::gpu
