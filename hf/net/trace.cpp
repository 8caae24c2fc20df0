#include "hf/net/trace.hpp"

#include <algorithm>

#include "hf/core/transfer.hpp"

namespace hf {
namespace {

Buffer buffer_if(bool is_needed, Backend& backend, const Layout& layout, Index rows, Index cols) {
  return is_needed ? Buffer(backend, layout.dtype(), rows, cols) : Buffer();
}

}  // namespace

Rooms::Rooms(Backend& backend, const Layout& layout, Index rows, Index fewest_steps)
    : layout_(layout),
      states_(buffer_if(layout.is_recurrent(), backend, layout, rows / fewest_steps, layout.state_size())),
      plant_inputs_(buffer_if(layout.has_plant(), backend, layout, rows, layout.input_cols())),
      plant_outputs_(buffer_if(layout.has_plant(), backend, layout, rows, layout.width_of(plant_node))) {
  for (const LayerLayout& layer : layout.layers()) {
    outputs_.emplace_back(backend, layout.dtype(), rows, layer.width);
    sums_.push_back(buffer_if(layer.is_recurrent(), backend, layout, rows, layer.sums()));
    products_.push_back(buffer_if(layer.is_recurrent(), backend, layout, states_.rows, layer.gates()));
  }
}

NetRoom Rooms::at(Interval chunk, Index steps) const {
  const auto rows_of = [&](const Tensor& all) { return all.slice_rows(chunk.first, chunk.count); };
  const Tensor states = states_.slice_rows(chunk.first / steps, chunk.count / steps);
  NetRoom room{{},
               rows_of(plant_inputs_).slice_cols(layout_.hidden_states(), layout_.inputs()),
               rows_of(plant_inputs_),
               rows_of(plant_outputs_)};
  room.layers.reserve(outputs_.size());
  for (std::size_t k = 0; k < outputs_.size(); ++k) {
    const LayerLayout& layer = layout_.layers()[k];
    room.layers.push_back({rows_of(outputs_[k]), rows_of(sums_[k] ? sums_[k] : outputs_[k]),
                           states.slice_cols(layer.state_first, layer.state_size()),
                           products_[k].top(states.rows)});
  }
  return room;
}

TraceView TraceView::without_slopes() const {
  TraceView bare{inputs, values, layers, {}, {}};
  for (LayerTrace& layer : bare.layers) layer.slopes = layer.bends = {};
  return bare;
}

Trace::Trace(Backend& backend, const Layout& layout, Index rows, Index fewest_steps, Slopes slopes)
    : layout_(layout), rooms_(backend, layout, rows, fewest_steps) {
  for (const LayerLayout& layer : layout.layers()) {
    const Buffer& joined =
        joined_.emplace_back(buffer_if(layer.joins_inputs(), backend, layout, rows, layer.matrix_cols()));
    if (layer.is_recurrent()) backend.run(op::Fill{joined.slice_cols(joined.cols - 2, 2), 1});
    const bool keeps_slopes = slopes != Slopes::dropped && layer.slope_rows() > 0;
    slopes_.push_back(buffer_if(keeps_slopes, backend, layout, rows * layer.slope_rows(), layer.slopes()));
    bends_.push_back(
        buffer_if(keeps_slopes && slopes == Slopes::kept_with_bends, backend, layout, rows, layer.width));
    const Buffer& rates =
        rates_.emplace_back(buffer_if(layer.cell == Cell::leaky, backend, layout, 1, layer.width));
    if (rates) copy_in(backend, as_row(ConstView(layer.rates)), rates);
  }
  if (!layout.has_plant() || slopes == Slopes::dropped) return;
  const Index states = layout.width_of(plant_node);
  by_state_ = Buffer(backend, layout.dtype(), rows * states, states);
  by_controls_ = Buffer(backend, layout.dtype(), rows * states, layout.outputs());
}

TraceView Trace::over(const Inputs& inputs, Index first) const {
  const auto rows_of = [&](const Tensor& all, Index each = 1) {
    return all.slice_rows(first * each, inputs.rows.rows * each);
  };
  const Index states = layout_.width_of(plant_node);
  TraceView view{inputs,
                 rooms_.at({first, inputs.rows.rows}, inputs.steps),
                 {},
                 rows_of(by_state_, states),
                 rows_of(by_controls_, states)};
  if (!layout_.has_plant()) view.values.inputs = inputs.rows;
  view.layers.reserve(joined_.size());
  for (std::size_t k = 0; k < joined_.size(); ++k) {
    const LayerLayout& layer = layout_.layers()[k];
    view.layers.push_back({joined_[k] ? rows_of(joined_[k]) : view.values[layer.sources.front().node],
                           rows_of(slopes_[k], layer.slope_rows()), rows_of(bends_[k]), rates_[k]});
  }
  return view;
}

}  // namespace hf
