#include "hf/net/recurrent_layer.hpp"

#include "hf/core/mlp_lowering.hpp"
#include "hf/net/activation_step.hpp"

namespace hf {

void RecurrentLayer::scan(Sweep sweep, Stretch at, Index truncation) const {
  const bool is_fused = layer.activation.can_be_fused();
  op::Cells cells{sweep,
                  layer.cell,
                  is_fused ? layer.activation.kind : ActivationKind::linear,
                  at.of(room.sums),
                  at.of(room.outputs),
                  room.state};
  if (sweep == Sweep::forward) {
    cells.new_slopes = at.of(trace.slopes);
    cells.rates = trace.rates;
    cells.lengths = inputs.lengths;
  } else {
    cells.slopes = at.of(trace.slopes);
  }
  if (sweep == Sweep::adjoint) std::swap<Tensor>(cells.in, cells.out);
  const op::Scan whole{cells, layer.recurrent_weights(parameters), inputs.steps / at.count, truncation,
                       room.products.slice_cols(0, cells.product_cols())};
  sweep == Sweep::forward && !is_fused ? activate_step_by_step(whole) : backend.run(whole);
}

// A linear cell on the activation's outputs gives the same state, and slopes that lack only the factor f'. So
// the linear sweeps, which are most of the work, are still one scan each.
void RecurrentLayer::activate_step_by_step(const op::Scan& scan) const {
  const Tensor slopes = trace.slopes ? Tensor(scan.products) : Tensor{};
  for (Index step = 0; step < scan.steps; ++step) {
    const op::Cells cells = scan.cells.at_step(step, scan.steps);
    backend.run(apply_weights(cells.state, scan.weights, op::add_to(cells.in)));
    ActivationStep{backend, layer.activation, cells.in, slopes}.forward({});
    backend.run(op::CellStep{cells, {}, step});
    const Tensor of_sums = cells.new_slopes.slice_cols(0, layer.width);
    if (slopes) backend.run(op::Multiply{of_sums, slopes, of_sums});
  }
}

// Each row gets the outputs of the row before, and then each case's first row its initial state instead.
void RecurrentLayer::end_forward() const {
  if (!trace.slopes) return;
  const Tensor previous = trace.inputs.slice_cols(0, layer.width);
  backend.run(op::Copy{room.outputs.top(previous.rows - 1), previous.slice_rows(1, previous.rows - 1)});
  write_initial_state(previous.at_step(0, inputs.steps));
}

// The target may be narrower than the state.
void RecurrentLayer::write_learned_state(const Tensor& vector, const Tensor& target) const {
  backend.run(op::Fill{target, 0});
  if (starts_from_parameters())
    backend.run(op::AddBias{target, layer.row(vector).slice_cols(0, target.cols)});
}

void RecurrentLayer::write_initial_state(const Tensor& target) const {
  const Tensor given = inputs.states.slice_cols(layer.state_first, target.cols);
  if (!given) return write_learned_state(parameters, target);
  if (given.data != target.data) backend.run(op::Copy{given, target});
}

void RecurrentLayer::collect(double factor, const op::Out& result) const {
  if (starts_from_parameters()) {
    backend.run(op::ColumnSum{room.state, {layer.row(result), result.accumulate}, factor});
  } else if (layer.learns_initial_state) {
    backend.run(op::Fill{layer.row(result), 0});
  }
}

}  // namespace hf
