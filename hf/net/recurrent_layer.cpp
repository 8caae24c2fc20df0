#include "hf/net/recurrent_layer.hpp"

#include "hf/core/mlp_lowering.hpp"

namespace hf {

void RecurrentLayer::forward(const Tensor& parameters) const {
  const auto input_side = [&](const Tensor& all) {
    return all.slice_cols(layer.input_col(), layer.inputs + 2);
  };
  backend.run(op::Copy{trace.inputs.rows, trace.joined.slice_cols(layer.input_col(), layer.inputs)});
  backend.run(apply_weights(input_side(trace.joined), input_side(layer.matrix(parameters)), trace.room.sums));
  write_initial_state(parameters, trace.room.state);
  scan(Sweep::forward, parameters, trace.room);
  if (!trace.slopes) return;

  // Each row gets the outputs of the row before, and then each case's first row its initial state instead.
  const Tensor previous = trace.joined.slice_cols(0, layer.width);
  backend.run(op::Copy{trace.room.outputs.top(previous.rows - 1), previous.slice_rows(1, previous.rows - 1)});
  write_initial_state(parameters, previous.at_step(0, trace.inputs.steps));
}

// The sums change by h dU' + x dW' + db + dx W', to which the scan adds dh U'.
void RecurrentLayer::tangent(const Tensor& parameters, const Tensor& direction, const Tensor& below,
                             const LayerRoom& d) const {
  backend.run(apply_weights(trace.joined, layer.matrix(direction), d.sums));
  if (below) backend.run(apply_weights(below, layer.input_weights(parameters), op::add_to(d.sums)));
  write_learned_state(direction, d.state);
  scan(Sweep::tangent, parameters, d);
}

void RecurrentLayer::adjoint(const Tensor& parameters, const LayerRoom& d, const op::Out& below,
                             double factor, const op::Out& result) const {
  backend.run(op::Fill{d.state, 0});
  scan(Sweep::adjoint, parameters, d);
  if (result) collect(d, factor, result);
  if (below) backend.run(op::MatMul{d.sums, layer.input_weights(parameters), below});
}

// This squares each step's part of the gradient. A whole sequence's would take a product for each case.
void RecurrentLayer::squared_adjoint(const LayerRoom& d, const Tensor& /*room_for_inputs*/, double factor,
                                     const op::Out& result) const {
  for (const Tensor& values : {d.sums, d.state, trace.joined})
    backend.run(op::Multiply{values, values, values});
  collect(d, factor, result);
}

// The target may be narrower than the state.
void RecurrentLayer::write_learned_state(const Tensor& vector, const Tensor& target) const {
  backend.run(op::Fill{target, 0});
  if (starts_from_parameters())
    backend.run(op::AddBias{target, layer.row(vector).slice_cols(0, target.cols)});
}

void RecurrentLayer::write_initial_state(const Tensor& parameters, const Tensor& target) const {
  const Tensor& given = trace.inputs.states;
  if (!given) return write_learned_state(parameters, target);
  if (given.data != target.data) backend.run(op::Copy{given.slice_cols(0, target.cols), target});
}

void RecurrentLayer::scan(Sweep sweep, const Tensor& parameters, const LayerRoom& room) const {
  op::Cells cells{sweep, layer.cell, layer.activation, room.sums, room.outputs, room.state};
  if (sweep == Sweep::forward) {
    cells.new_slopes = trace.slopes;
    cells.rates = trace.rates;
    cells.lengths = trace.inputs.lengths;
  } else {
    cells.slopes = trace.slopes;
  }
  if (sweep == Sweep::adjoint) std::swap<Tensor>(cells.in, cells.out);
  backend.run(op::Scan{cells, layer.recurrent_weights(parameters), trace.inputs.steps, truncation,
                       room.products.slice_cols(0, cells.product_cols())});
}

void RecurrentLayer::collect(const LayerRoom& d, double factor, const op::Out& result) const {
  const Tensor matrix = layer.matrix(result);
  backend.run(sum_outer_products(d.sums, trace.joined, factor, {matrix, result.accumulate}));
  for (const Block& hole : layer.holes()) backend.run(op::Fill{hole.of(matrix), 0});
  if (starts_from_parameters()) {
    backend.run(op::ColumnSum{d.state, {layer.row(result), result.accumulate}, factor});
  } else if (layer.learns_initial_state) {
    backend.run(op::Fill{layer.row(result), 0});
  }
}

}  // namespace hf
