// The methods of Network that run it on users' views, a chunk at a time.

#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/net/network_state.hpp"
#include "hf/net/sweep/loss_head.hpp"

namespace hf {
namespace {

Matrix make_outputs(const NetworkState& net, const ConstView& inputs) {
  validate_inputs(net.backend, net.layout, inputs);
  return {inputs.rows, net.layout.outputs()};
}

void validate_outputs(const NetworkState& net, const View& view, std::string_view name, Index rows,
                      Index cols) {
  validate_output_view(net.backend, view, name);
  require(view.rows == rows && view.cols == cols && is_floating(view.dtype),
          "the {} must be {} x {} of f16, f32 or f64, not {} x {} of {}", name, rows, cols, view.rows,
          view.cols, to_string(view.dtype));
}

/// Tries a feed-forward net on the views' own memory, which may also be f16. Returns whether the backend took
/// it.
bool predict_in_place(const NetworkState& net, const ConstView& inputs, const View& outputs) {
  const auto own_memory = [&](const ConstView& view) {
    return arithmetic_of(view.dtype) == net.layout.dtype() ? borrow(net.backend, view, view.dtype) : Tensor{};
  };
  const Tensor x = own_memory(inputs), y = own_memory(outputs);
  // Probabilities are made of logits that have not been rounded to f16.
  const bool rounds_logits = y.dtype == DType::f16 && net.layout.loss().takes_logits();
  if (!net.layout.is_mlp() || !x || !y || overlap(x, y) || rounds_logits) return false;
  op::MlpForward sweep{Sweeps{net.backend, net.layout, net.parameters, net.trace.over({x})}.as_mlp(), false};
  sweep.net.outputs.back() = y;
  if (!net.backend.fuses(sweep)) return false;
  net.backend.run(sweep);
  to_predictions(net.backend, net.layout.loss(), y);
  return true;
}

/// Takes either one sequence of any length, or several that together fit a chunk. It starts from `states`,
/// which is the trace's own or left out, and leaves the last states in the trace.
void run_sequences(const NetworkState& net, const ConstView& inputs, Index sequences, Tensor states,
                   const View& outputs) {
  for (const auto [first, rows] : cut({0, inputs.rows}, net.inputs.rows)) {
    const ConstView chunk = slice_rows(inputs, first, rows);
    if (predict_in_place(net, chunk, slice_rows(outputs, first, rows))) continue;
    Tensor staged = borrow(net.backend, chunk, net.layout.dtype());
    if (!staged) copy_in(net.backend, chunk, staged = net.inputs.top(rows));
    const TraceView trace = net.trace.over({staged, rows / sequences, {}, states});
    Sweeps{net.backend, net.layout, net.parameters, trace}.forward(Keep::last_outputs);
    const Tensor results = trace.values[net.layout.last_layer()];
    to_predictions(net.backend, net.layout.loss(), results);
    copy_out(net.backend, results, slice_rows(outputs, first, rows));
    states = net.trace.states().top(sequences);
  }
}

}  // namespace

Matrix Network::predict(ConstView inputs) const {
  Matrix outputs = make_outputs(state_of(*this), inputs);
  predict(inputs, outputs);
  return outputs;
}

void Network::predict(ConstView inputs, View outputs) const {
  const NetworkState& net = state_of(*this);
  validate_inputs(net.backend, net.layout, inputs);
  validate_outputs(net, outputs, "outputs", inputs.rows, net.layout.outputs());
  run_sequences(net, inputs, 1, {}, outputs);
}

Matrix Network::initial_state(Index sequences) const {
  const NetworkState& net = state_of(*this);
  Matrix state(sequences, net.layout.state_size());
  for (const auto& layer : net.layout.layers()) {
    if (layer->tensors.back().kind != FlatTensor::Kind::initial_state) continue;
    const Matrix learned = to_matrix(net.backend, layer->unit_parameters(net.parameters));
    for (Index row = 0; row < sequences; ++row) std::ranges::copy(learned, &state(row, layer->state_first));
  }
  return state;
}

Matrix Network::advance(ConstView inputs, View state) const {
  Matrix outputs = make_outputs(state_of(*this), inputs);
  advance(inputs, state, outputs);
  return outputs;
}

void Network::advance(ConstView inputs, View state, View outputs) const {
  const NetworkState& net = state_of(*this);
  validate_inputs(net.backend, net.layout, inputs);
  validate_outputs(net, outputs, "outputs", inputs.rows, net.layout.outputs());
  validate_outputs(net, state, "state", state.rows, net.layout.state_size());
  if (inputs.rows == 0) return;
  require(state.rows > 0 && inputs.rows % state.rows == 0,
          "{} rows of inputs cannot be shared equally among the state's {} sequences", inputs.rows,
          state.rows);
  const Index steps = inputs.rows / state.rows;
  for (const auto [first, count] : cut({0, state.rows}, std::max<Index>(net.inputs.rows / steps, 1))) {
    const Tensor states = net.trace.states().top(count);
    copy_in(net.backend, slice_rows(state, first, count), states);
    run_sequences(net, slice_rows(inputs, first * steps, count * steps), count, states,
                  slice_rows(outputs, first * steps, count * steps));
    copy_out(net.backend, states, slice_rows(state, first, count));
  }
}

}  // namespace hf
