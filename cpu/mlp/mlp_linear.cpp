// The gradient and the curvature product of an op::Mlp: each team sums over its blocks, and the teams' sums
// are added in order.

#include "cpu/arena.hpp"
#include "cpu/mlp/mlp_sweeps.hpp"
#include "cpu/routines.hpp"

namespace hf::cpu {
namespace {

template <class T>
void transpose_weights(const Threads& threads, const op::Mlp& net, const Tensor& workspace) {
  for (std::size_t k = 1; k < net.layers.size(); ++k) {
    const Strided<T> weights = net.layers[k].weights(net.parameters),
                     transposed = transposed_weights(net, k, workspace);
    for_pieces(threads, transposed, 1,
               [&](Piece piece) { transpose(weights[piece.transposed()], transposed[piece]); });
  }
}

template <class T>
T* reserve_memory(Arena& arena, const op::Mlp& net, const MlpPlan<T>& plan, Math math) {
  return arena.reserve<T>(plan.teams() * SweepMemory<T>(net, plan, math).size());
}

/// `start(sweeps)` leaves a block's derivatives at the outputs, and the adjoint sweep takes them from there.
template <class T, class Operation, class Start>
void sweep(const Threads& threads, Arena& arena, const Operation& op, Math math, Start start) {
  const MlpPlan<T> plan(threads, op.net);
  T* first = reserve_memory(arena, op.net, plan, math);
  const auto memory_of = [&](int team) { return SweepMemory<T>(op.net, plan, math, first, team); };

  // The first team sums straight into the result.
  plan.for_blocks([&](const MlpBlock<T>& block, int team, bool is_first) {
    const SweepMemory<T> memory = memory_of(team);
    op::Out result{op.result, op.result.accumulate || !is_first};
    if (team > 0) {
      result = op::add_to(memory.partial_result());
      if (is_first) std::fill_n(result.row<T>(0), result.cols, T{0});
    }
    const LinearSweeps<T> sweeps(op.net, block, op.workspace, memory);
    start(sweeps);
    sweeps.adjoint(static_cast<T>(op.factor), result);
  });

  const auto add_partial_results = [&](Segment at) {
    for (int team = 1; team < plan.teams(); ++team)
      store<T>(op::add_to(op.result), at,
               [x = at.of<T>(memory_of(team).partial_result())](Index j) { return x[j]; });
  };
  threads.for_segments(op.result, add_partial_results, plan.teams() - 1);
}

}  // namespace

Index workspace_for_sweeps(const op::Mlp& net) { return net.layers.back().end - net.layers.front().end; }

void prepare(const Threads& threads, Arena& arena, const op::MlpProduct& op, Math math) {
  with_real(op.net.dtype(), [&]<class T>() {
    transpose_weights<T>(threads, op.net, op.workspace);
    reserve_memory<T>(arena, op.net, {threads, op.net}, math);  // So that CG's loop allocates nothing.
  });
}

void run(const Threads& threads, Arena& arena, const op::MlpGradient& op) {
  with_real(op.net.dtype(), [&]<class T>() {
    transpose_weights<T>(threads, op.net, op.workspace);
    sweep<T>(threads, arena, op, Math::exact,
             [&](const LinearSweeps<T>& sweeps) { sweeps.start_from(op.deltas); });
  });
}

void run(const Threads& threads, Arena& arena, const op::MlpProduct& op, Math math) {
  with_real(op.net.dtype(), [&]<class T>() {
    sweep<T>(threads, arena, op, math,
             [&](const LinearSweeps<T>& sweeps) { sweeps.start_from(op.direction, op.curvature); });
  });
}

}  // namespace hf::cpu
