#include "hf/net/dense_layer.hpp"

#include "hf/core/mlp_lowering.hpp"

namespace hf {

void DenseLayer::forward(const Tensor& parameters) const {
  const Tensor& y = trace.room.outputs;
  backend.run(apply_weights(trace.inputs.rows, layer.matrix(parameters), y));
  backend.run(op::Activate{layer.activation, y, layer.row(parameters), y, trace.slopes});
}

// dy = f' * (x dW' + dx W' + db)
void DenseLayer::tangent(const Tensor& parameters, const Tensor& direction, const Tensor& below,
                         const LayerRoom& d) const {
  backend.run(apply_weights(trace.inputs.rows, layer.matrix(direction), d.outputs));
  if (below) backend.run(apply_weights(below, layer.matrix(parameters), op::add_to(d.outputs)));
  backend.run(op::AddBias{d.outputs, layer.row(direction), trace.slopes});
}

// deltas *= f';  the layer below gets deltas W
void DenseLayer::adjoint(const Tensor& parameters, const LayerRoom& d, const op::Out& below, double factor,
                         const op::Out& result) const {
  if (layer.has_slopes()) backend.run(op::Multiply{d.outputs, trace.slopes, d.outputs});
  if (result) collect(d.outputs, trace.inputs.rows, factor, result);
  if (below) backend.run(op::MatMul{d.outputs, layer.matrix(parameters), below});
}

// A row's gradient for one weight is delta * x, so its square is delta^2 * x^2.
void DenseLayer::squared_adjoint(const LayerRoom& d, const Tensor& room_for_inputs, double factor,
                                 const op::Out& result) const {
  backend.run(op::Multiply{d.outputs, d.outputs, d.outputs});
  backend.run(op::Multiply{trace.inputs.rows, trace.inputs.rows, room_for_inputs});
  collect(d.outputs, room_for_inputs, factor, result);
}

void DenseLayer::collect(const Tensor& deltas, const Tensor& inputs, double factor,
                         const op::Out& result) const {
  backend.run(sum_outer_products(deltas, inputs, factor, {layer.matrix(result), result.accumulate}));
  backend.run(op::ColumnSum{deltas, {layer.row(result), result.accumulate}, factor});
}

}  // namespace hf
