// Chooses how an MLP is swept: by one kernel that keeps a tile of rows on chip, by one product for each
// layer, or else by its lowering. The choice depends on sizes, types and alignment alone.

#include <stdexcept>

#include "gpu/mlp/mlp_layered.hpp"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

MlpSweep sweep_of(const op::MlpForward& /*op*/) { return MlpSweep::forward; }
MlpSweep sweep_of(const op::MlpGradient& /*op*/) { return MlpSweep::gradient; }
MlpSweep sweep_of(const op::MlpProduct& /*op*/) { return MlpSweep::product; }

Index tiles_of_block(const op::Mlp& net, const BlockPlan& plan) {
  return ceil_div(net.rows(), Index{plan.tile_rows} * plan.blocks);
}

/// A block reads streamed weights again for every tile of rows, so they only pay while launches cost more
/// than that.
constexpr Index most_streamed = 80'000;

template <class Operation>
std::optional<BlockPlan> plan_for(const Context& context, const Operation& op) {
  const std::optional<BlockPlan> plan = plan_blocks(context.limits(), op.net, sweep_of(op));
  const bool streams_too_much =
      plan && plan->streams_weights && tiles_of_block(op.net, *plan) * op.net.parameters.cols > most_streamed;
  return streams_too_much ? std::nullopt : plan;
}

template <class Operation>
bool fits(const Context& context, const Operation& op) {
  return op.net.rows() > 0 && is_aligned(op.net.parameters) &&
         (plan_for(context, op) || can_go_by_layers(context, op));
}

template <class Operation>
Index workspace_for_linear(const Context& context, const Operation& op) {
  const std::optional<BlockPlan> plan = plan_for(context, op);
  return plan ? plan->blocks * op.net.parameters.cols : LayeredSweeps(context, op).workspace_needed();
}

template <class Operation>
void run_linear(Context& context, const Operation& op) {
  if (op.workspace.cols < workspace_for_linear(context, op))
    throw std::logic_error("its workspace is too small");
  const std::optional<BlockPlan> plan = plan_for(context, op);
  plan ? run_in_blocks(context, op, *plan) : LayeredSweeps(context, op).run(context, op);
}

}  // namespace

bool can_fuse(const Context& context, const op::MlpForward& op) { return fits(context, op); }
bool can_fuse(const Context& context, const op::MlpGradient& op) { return fits(context, op); }
bool can_fuse(const Context& context, const op::MlpProduct& op) { return fits(context, op); }

Index workspace_for(const Context& context, const op::MlpGradient& op) {
  return workspace_for_linear(context, op);
}
Index workspace_for(const Context& context, const op::MlpProduct& op) {
  return workspace_for_linear(context, op);
}

// The fewest rows need the least shared memory, so a net that has no plan for one row has none at all.
SweepNeeds needs_of_sweeps(const Limits& limits, const std::vector<op::MlpLayer>& layers, DType dtype) {
  const auto row_of = [&](Index cols) { return Tensor{nullptr, dtype, 1, cols, cols}; };
  const op::Mlp net{layers, row_of(layers.back().end), row_of(layers.front().inputs),
                    std::vector<Tensor>(layers.size())};
  const std::optional<BlockPlan> plan = plan_blocks(limits, net, MlpSweep::gradient);
  const bool may_go_in_blocks = plan && (!plan->streams_weights || net.parameters.cols <= most_streamed);
  SweepNeeds needs = LayeredSweeps::needs_of(layers);
  // Each block sums the gradient in a copy of its own.
  if (may_go_in_blocks) needs.copies = std::max<Index>(needs.copies, limits.multiprocessors);
  return needs;
}

void prepare(Context& context, const op::MlpProduct& op) {
  if (!plan_for(context, op)) LayeredSweeps(context, op).prepare(context);
}

Loop fuse_loop(Context& context, const Tensor& condition, const std::vector<Op>& body) {
  if (context.limits().has_watchdog) return {};
  const std::optional<CgLoop> loop = CgLoop::match(condition, body);
  const std::optional<BlockPlan> plan = loop ? plan_for(context, loop->product) : std::nullopt;
  if (!plan) return {};
  return [&context, loop = *loop, plan = *plan] { run_in_blocks(context, loop.product, plan, &loop); };
}

void run(Context& context, const op::MlpForward& op) {
  const std::optional<BlockPlan> plan = plan_for(context, op);
  plan ? run_in_blocks(context, op, *plan) : run_by_layers(context, op);
}

void run(Context& context, const op::MlpGradient& op) { run_linear(context, op); }
void run(Context& context, const op::MlpProduct& op) { run_linear(context, op); }

}  // namespace hf::gpu
