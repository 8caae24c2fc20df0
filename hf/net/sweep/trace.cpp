#include "hf/net/sweep/trace.hpp"

#include <algorithm>

#include "hf/core/backend/transfer.hpp"

namespace hf {
namespace {

/// Nothing is allocated for an empty shape.
Buffer buffer_of(Backend& backend, const Layout& layout, Index rows, Index cols) {
  return rows > 0 && cols > 0 ? Buffer(backend, layout.dtype(), rows, cols) : Buffer();
}

}  // namespace

ActivationBuffers::ActivationBuffers(Backend& backend, const Layout& layout, Index rows, Index fewest_steps)
    : layout_(layout),
      states_(buffer_of(backend, layout, rows / fewest_steps, layout.state_size())),
      plant_inputs_(buffer_of(backend, layout, rows, layout.has_plant() ? layout.input_cols() : 0)),
      plant_outputs_(buffer_of(backend, layout, rows, layout.width_of(plant_node))) {
  for (const auto& layer : layout.layers()) {
    outputs_.emplace_back(backend, layout.dtype(), rows, layer->width);
    sums_.push_back(buffer_of(backend, layout, rows, layer->buffers.sums));
    scratch_.push_back(buffer_of(backend, layout, rows / fewest_steps, layer->buffers.scratch));
  }
}

Activations ActivationBuffers::at(Interval chunk, Index steps) const {
  const auto rows_of = [&](const Tensor& all) { return all.slice_rows(chunk.first, chunk.count); };
  const Tensor states = states_.slice_rows(chunk.first / steps, chunk.count / steps);
  Activations part{{},
                   rows_of(plant_inputs_).slice_cols(layout_.hidden_states(), layout_.inputs()),
                   rows_of(plant_inputs_),
                   rows_of(plant_outputs_)};
  part.layers.reserve(outputs_.size());
  for (Node k = 0; k <= layout_.last_layer(); ++k) {
    const NetLayer& layer = layout_.layer(k);
    part.layers.push_back({rows_of(outputs_[k]), rows_of(sums_[k] ? sums_[k] : outputs_[k]),
                           states.slice_cols(layer.state_first, layer.buffers.state),
                           scratch_[k].top(chunk.count / steps)});
  }
  return part;
}

TraceView TraceView::without_slopes() const {
  TraceView bare{inputs, values, layers, {}, {}};
  for (LayerTrace& layer : bare.layers) layer.slopes = layer.second_derivatives = {};
  return bare;
}

Trace::Trace(Backend& backend, const Layout& layout, Index rows, Index fewest_steps, Slopes slopes)
    : layout_(layout), values_(backend, layout, rows, fewest_steps) {
  for (const auto& layer : layout.layers()) {
    const bool drops_slopes = slopes == Slopes::dropped ||
                              (slopes == Slopes::for_fused_sweeps && layer->activation.has_slope_in_output());
    const Index ones = layer->storage.ones, slope_rows = drops_slopes ? 0 : layer->buffers.slope_rows;
    const Buffer& joined = joined_.emplace_back(
        buffer_of(backend, layout, rows, layer->joins_inputs() ? layer->matrix_cols() : 0));
    if (ones > 0) backend.run(op::Fill{joined.slice_cols(joined.cols - ones, ones), 1});
    slopes_.push_back(buffer_of(backend, layout, rows * slope_rows, layer->buffers.slopes));
    second_derivatives_.push_back(
        buffer_of(backend, layout, rows,
                  slope_rows > 0 && slopes == Slopes::with_second_derivatives ? layer->width : 0));
    copy_in(backend, as_row(ConstView(layer->constants)),
            constants_.emplace_back(buffer_of(backend, layout, 1, std::ssize(layer->constants))));
  }
  const Index states = slopes == Slopes::dropped ? 0 : layout.width_of(plant_node);
  by_state_ = buffer_of(backend, layout, rows * states, states);
  by_controls_ = buffer_of(backend, layout, rows * states, layout.outputs());
}

TraceView Trace::over(const Inputs& inputs, Index first) const {
  const auto rows_of = [&](const Tensor& all, Index each = 1) {
    return all.slice_rows(first * each, inputs.rows.rows * each);
  };
  const Index states = layout_.width_of(plant_node);
  TraceView view{inputs,
                 values_.at({first, inputs.rows.rows}, inputs.steps),
                 {},
                 rows_of(by_state_, states),
                 rows_of(by_controls_, states)};
  if (!layout_.has_plant()) view.values.inputs = inputs.rows;
  view.layers.reserve(joined_.size());
  for (Node k = 0; k <= layout_.last_layer(); ++k) {
    const NetLayer& layer = layout_.layer(k);
    view.layers.push_back({joined_[k] ? rows_of(joined_[k]) : view.values[layer.sources.front().node],
                           view.values[k], rows_of(slopes_[k], layer.buffers.slope_rows),
                           rows_of(second_derivatives_[k]), constants_[k]});
  }
  return view;
}

}  // namespace hf
