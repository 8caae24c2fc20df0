#include "hf/net/sweeps.hpp"

#include <algorithm>

namespace hf {
namespace {

/// out = in W'
op::MatMul apply_weights(const Tensor& in, const Tensor& weights, const op::Out& out) {
  return {.a = in, .b = weights, .out = out, .transpose_b = true};
}

/// The weights get factor * deltas' inputs, and the bias factor * the column sums of deltas.
void collect(Backend& backend, const LayerLayout& layer, const Tensor& deltas, const Tensor& inputs,
             double factor, const op::Out& result) {
  backend.run(op::MatMul{.a = deltas,
                         .b = inputs,
                         .out = {layer.weights(result), result.accumulate},
                         .transpose_a = true,
                         .factor = factor});
  backend.run(op::ColumnSum{deltas, {layer.bias(result), result.accumulate}, factor});
}

}  // namespace

Trace::Trace(Backend& backend, const Layout& layout, Index rows, Slopes slopes) {
  for (const LayerLayout& layer : layout.layers()) {
    const Buffer& outputs = outputs_.emplace_back(backend, layout.dtype(), rows, layer.width);
    slopes_.push_back(slopes == Slopes::kept && !layer.is_linear() ? Buffer::like(backend, outputs)
                                                                   : Buffer());
  }
}

TraceView Trace::over(const Tensor& inputs, Index first) const {
  TraceView view{inputs, {}, {}};
  for (const Buffer& outputs : outputs_) view.outputs.push_back(outputs.slice_rows(first, inputs.rows));
  for (const Buffer& slopes : slopes_) view.slopes.push_back(slopes.slice_rows(first, inputs.rows));
  return view;
}

Derivatives::Derivatives(Backend& backend, const Layout& layout, Index rows) {
  for (const LayerLayout& layer : layout.layers())
    layers_.emplace_back(backend, layout.dtype(), rows, layer.width);
}

Tensor forward(Backend& backend, const Layout& layout, const Tensor& parameters, const TraceView& trace) {
  for (std::size_t k = 0; k < layout.layers().size(); ++k) {
    const LayerLayout& layer = layout.layers()[k];
    const Tensor& y = trace.outputs[k];
    // y = f(x W' + b)
    backend.run(apply_weights(trace.input_of(k), layer.weights(parameters), y));
    backend.run(op::Activate{layer.activation, y, layer.bias(parameters), y, trace.slopes[k]});
  }
  return trace.outputs.back();
}

void tangent(Backend& backend, const Layout& layout, const Tensor& parameters, const TraceView& trace,
             const Tensor& direction, const Derivatives& derivatives) {
  const Index rows = trace.inputs.rows;
  for (std::size_t k = 0; k < layout.layers().size(); ++k) {
    const LayerLayout& layer = layout.layers()[k];
    const Tensor dy = derivatives.at(k, rows);
    // dy = f' * (x dW' + dx W' + db), where the net's inputs have dx = 0
    backend.run(apply_weights(trace.input_of(k), layer.weights(direction), dy));
    if (k > 0)
      backend.run(apply_weights(derivatives.at(k - 1, rows), layer.weights(parameters), op::add_to(dy)));
    backend.run(op::AddBias{dy, layer.bias(direction), trace.slopes[k]});
  }
}

void adjoint(Backend& backend, const Layout& layout, const Tensor& parameters, const TraceView& trace,
             const Derivatives& derivatives, double factor, const op::Out& result) {
  const Index rows = trace.inputs.rows;
  for (std::size_t k = layout.layers().size(); k-- > 0;) {
    const LayerLayout& layer = layout.layers()[k];
    const Tensor deltas = derivatives.at(k, rows);
    // deltas *= f';  the layer below gets deltas W
    if (!layer.is_linear()) backend.run(op::Multiply{deltas, trace.slopes[k], deltas});
    collect(backend, layer, deltas, trace.input_of(k), factor, result);
    if (k > 0) backend.run(op::MatMul{deltas, layer.weights(parameters), derivatives.at(k - 1, rows)});
  }
}

// A row's gradient for one weight is delta * x, so its square is delta^2 * x^2.
void squared_adjoint(Backend& backend, const Layout& layout, const TraceView& trace,
                     const Derivatives& derivatives, const Tensor& squared_inputs, double factor,
                     const op::Out& result) {
  for (std::size_t k = 0; k < layout.layers().size(); ++k) {
    const Tensor deltas = derivatives.at(k, trace.inputs.rows);
    const Tensor& x = trace.input_of(k);
    const Tensor squares = k == 0 ? squared_inputs.top(x.rows) : x;
    backend.run(op::Multiply{deltas, deltas, deltas});
    backend.run(op::Multiply{x, x, squares});
    collect(backend, layout.layers()[k], deltas, squares, factor, result);
  }
}

std::vector<Chunk> chunks(Index rows, Index chunk_rows) {
  std::vector<Chunk> all;
  for (Index first = 0; first < rows; first += chunk_rows)
    all.push_back({first, std::min(chunk_rows, rows - first)});
  return all;
}

}  // namespace hf
