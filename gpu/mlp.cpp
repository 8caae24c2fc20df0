// Chooses how an MLP is swept: by one kernel that keeps a tile of rows on chip, by one product for each
// layer, or else by its lowering. The choice depends on sizes, types and alignment alone.

#include <stdexcept>

#include "gpu/kernels.hpp"
#include "gpu/mlp_layered.hpp"

namespace hf::gpu {
namespace {

MlpSweep sweep_of(const op::MlpForward& /*op*/) { return MlpSweep::forward; }
MlpSweep sweep_of(const op::MlpGradient& /*op*/) { return MlpSweep::gradient; }
MlpSweep sweep_of(const op::MlpProduct& /*op*/) { return MlpSweep::product; }

bool has_aligned_vectors(const op::MlpForward& op) { return is_aligned(op.net.parameters); }
bool has_aligned_vectors(const op::MlpGradient& op) {
  return is_aligned(op.net.parameters) && is_aligned(op.result);
}
bool has_aligned_vectors(const op::MlpProduct& op) {
  return is_aligned(op.net.parameters) && is_aligned(op.result) && is_aligned(op.direction);
}

/// Streamed weights are read again for every tile of rows, so they only pay while launches cost more than
/// that.
template <class Operation>
std::optional<BlockPlan> plan_for(const Context& context, const Operation& op) {
  const std::optional<BlockPlan> plan = plan_blocks(context, op.net, sweep_of(op));
  if (knob("NOBLOCK", 0) > 0) return {};
  if (!plan || !plan->streams_weights || !can_go_by_layers(context, op)) return plan;
  const Index tiles_of_block = ceil_div(op.net.rows(), Index{plan->tile_rows} * plan->blocks);
  const auto most_streamed =
      static_cast<Index>(knob("STREAMED", sweep_of(op) == MlpSweep::forward ? 200'000 : 50'000));
  return tiles_of_block * op.net.parameters.cols <= most_streamed ? plan : std::nullopt;
}

template <class Operation>
bool fits(const Context& context, const Operation& op) {
  return op.net.rows() > 0 && has_aligned_vectors(op) &&
         (plan_for(context, op) || can_go_by_layers(context, op));
}

template <class Operation>
Index room_for_linear(const Context& context, const Operation& op) {
  const std::optional<BlockPlan> plan = plan_for(context, op);
  return plan ? plan->blocks * op.net.parameters.cols : LayeredSweeps(context, op).room_needed();
}

template <class Operation>
void run_linear(Context& context, const Operation& op) {
  if (op.room.cols < room_for_linear(context, op)) throw std::logic_error("its room is too small");
  const std::optional<BlockPlan> plan = plan_for(context, op);
  plan ? run_in_blocks(context, op, *plan) : LayeredSweeps(context, op).run(context, op);
}

}  // namespace

bool can_fuse(const Context& context, const op::MlpForward& op) { return fits(context, op); }
bool can_fuse(const Context& context, const op::MlpGradient& op) { return fits(context, op); }
bool can_fuse(const Context& context, const op::MlpProduct& op) { return fits(context, op); }

Index room_for(const Context& context, const op::MlpGradient& op) { return room_for_linear(context, op); }
Index room_for(const Context& context, const op::MlpProduct& op) { return room_for_linear(context, op); }

void prepare(Context& context, const op::MlpProduct& op) {
  if (!plan_for(context, op)) LayeredSweeps(context, op).prepare(context);
}

Loop fuse_loop(Context& context, const std::vector<Op>& body) {
  if (body.size() != 2 || knob("NOSOLVE", 0) > 0) return {};
  const auto* product = std::get_if<op::MlpProduct>(&body.front());
  const auto* step = std::get_if<op::CgStep>(&body.back());
  if (product == nullptr || step == nullptr || step->part != op::CgStep::Part::whole ||
      product->result.data != step->ap.data)
    return {};
  const std::optional<BlockPlan> plan = plan_for(context, *product);
  if (!plan) return {};
  return [&context, product = *product, step = *step, plan = *plan] {
    run_in_blocks(context, product, plan, &step);
  };
}

void run(Context& context, const op::MlpForward& op) {
  const std::optional<BlockPlan> plan = plan_for(context, op);
  plan ? run_in_blocks(context, op, *plan) : run_by_layers(context, op);
}

void run(Context& context, const op::MlpGradient& op) { run_linear(context, op); }
void run(Context& context, const op::MlpProduct& op) { run_linear(context, op); }

}  // namespace hf::gpu
