// Network::jacobian: the sweeps of training, seeded at the inputs or the outputs instead of the parameters.

#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/machine.hpp"
#include "hf/net/data/memory_plan.hpp"
#include "hf/net/network_state.hpp"
#include "hf/net/sweep/loss_head.hpp"

namespace hf {
namespace {

/// Gives the columns or the rows of a chunk's Jacobians, once its trace holds the predictions.
struct InputDerivatives {
  const Sweeps& sweeps;
  const Activations& d;

  /// `no_change` is a direction of zeros among the parameters.
  const Tensor& column(Index input, const Tensor& no_change) const {
    write_unit_vectors(d.inputs, input);
    sweeps.tangent(no_change, d);
    apply_prediction_slopes();
    return d.layers.back().outputs;
  }

  // A layer that only feeds a further loss term gets nothing from the outputs, so every node starts at 0.
  const Tensor& row(Index output) const {
    WrittenNodes written(d);
    for (Node node = input_node; node <= sweeps.layout.last_layer(); ++node) {
      sweeps.backend.run(op::Fill{d[node], 0});
      written.mark(node);
    }
    write_unit_vectors(d.layers.back().outputs, output);
    apply_prediction_slopes();
    sweeps.adjoint(d, written);
    return d.inputs;
  }

  void write_unit_vectors(const Tensor& rows, Index col) const {
    sweeps.backend.run(op::Fill{rows, 0});
    sweeps.backend.run(op::Fill{rows.slice_cols(col, 1), 1});
  }

  // The Jacobian of the probabilities by the logits is symmetric, so one product serves both directions.
  void apply_prediction_slopes() const {
    const Tensor &predictions = sweeps.trace.values.layers.back().outputs, &changes = d.layers.back().outputs;
    const LossKind loss = sweeps.layout.loss().kind;
    if (loss == LossKind::softmax) sweeps.backend.run(op::SoftmaxCurvature{predictions, {}, changes});
    if (loss == LossKind::logistic)
      sweeps.backend.run(op::ApplySlopes{ActivationKind::logistic, predictions, changes});
  }
};

}  // namespace

Matrix Network::jacobian(ConstView inputs) const {
  const NetworkState& net = state_of(*this);
  const Layout& layout = net.layout;
  validate_inputs(net.backend, layout, inputs);
  const Index outputs = layout.outputs(), size = outputs * inputs.cols;
  require_host_memory(static_cast<double>(inputs.rows) * static_cast<double>(size) * sizeof(double),
                      "the Jacobian", "ask for fewer rows at a time");
  Matrix jacobian(inputs.rows * outputs, inputs.cols);
  if (inputs.rows == 0) return jacobian;

  const Index chunk_rows = std::min(MemoryPlan(net.handle, layout).most_chunk_rows(), inputs.rows);
  const Buffer staged(net.backend, layout.dtype(), chunk_rows, inputs.cols),
      input_derivatives(net.backend, layout.dtype(), chunk_rows, inputs.cols);
  const Trace trace(net.backend, layout, chunk_rows, chunk_rows, Slopes::kept);
  const ActivationBuffers derivatives(net.backend, layout, chunk_rows, chunk_rows);
  // A tangent sweep gives a column and an adjoint sweep a row, so the narrower end of the net decides.
  const bool goes_by_columns = inputs.cols < outputs;
  const Buffer no_change = goes_by_columns ? layout.make_vector(net.backend) : Buffer();

  for (const auto [first, rows] : cut({0, inputs.rows}, chunk_rows)) {
    copy_in(net.backend, slice_rows(inputs, first, rows), staged.top(rows));
    const TraceView view = trace.over({staged.top(rows), rows, {}, first > 0 ? trace.states() : Tensor{}});
    // With a truncation of 1, no derivative passes from one step to the next.
    const Sweeps sweeps{net.backend, layout, net.parameters, view, 1};
    sweeps.forward(Keep::everything);
    to_predictions(net.backend, layout.loss(), view.values[layout.last_layer()]);
    Activations d = derivatives.like(view.inputs);
    d.inputs = input_derivatives.top(rows);
    const InputDerivatives of_chunk{sweeps, d};
    double* const corner = &jacobian(first * outputs, 0);
    for (Index k = 0; k < std::min(inputs.cols, outputs); ++k) {
      if (goes_by_columns) {
        copy_out(net.backend, of_chunk.column(k, no_change), {corner + k, rows, outputs, size, inputs.cols});
      } else {
        copy_out(net.backend, of_chunk.row(k), {corner + k * inputs.cols, rows, inputs.cols, size});
      }
    }
  }
  return jacobian;
}

}  // namespace hf
