#include "hf/net/trace.hpp"

#include <algorithm>

#include "hf/core/transfer.hpp"

namespace hf {
namespace {

Buffer buffer_if(bool is_needed, Backend& backend, const Layout& layout, Index rows, Index cols) {
  return is_needed ? Buffer(backend, layout.dtype(), rows, cols) : Buffer();
}

}  // namespace

std::vector<Chunk> chunks(Index rows, Index chunk_rows) {
  std::vector<Chunk> all;
  for (Index first = 0; first < rows; first += chunk_rows)
    all.push_back({first, std::min(chunk_rows, rows - first)});
  return all;
}

Rooms::Rooms(Backend& backend, const Layout& layout, Index rows, Index fewest_steps)
    : layout_(layout),
      states_(buffer_if(layout.is_recurrent(), backend, layout, rows / fewest_steps, layout.state_size())) {
  for (const LayerLayout& layer : layout.layers()) {
    outputs_.emplace_back(backend, layout.dtype(), rows, layer.width);
    sums_.push_back(buffer_if(layer.is_recurrent(), backend, layout, rows, layer.sums()));
    products_.push_back(buffer_if(layer.is_recurrent(), backend, layout, states_.rows, layer.gates()));
  }
}

LayerRoom Rooms::at(std::size_t layer, Chunk chunk, Index steps) const {
  const LayerLayout& sizes = layout_.layers()[layer];
  const Index cases = chunk.rows / steps;
  return {outputs_[layer].slice_rows(chunk.first, chunk.rows),
          sums_[layer].slice_rows(chunk.first, chunk.rows),
          states_.slice_rows(chunk.first / steps, cases).slice_cols(sizes.state_first, sizes.state_size()),
          products_[layer].top(cases)};
}

Trace::Trace(Backend& backend, const Layout& layout, Index rows, Index fewest_steps, Slopes slopes)
    : layout_(layout), rooms_(backend, layout, rows, fewest_steps) {
  for (const LayerLayout& layer : layout.layers()) {
    slopes_.push_back(
        buffer_if(slopes == Slopes::kept && layer.has_slopes(), backend, layout, rows, layer.slopes()));
    const Buffer& joined =
        joined_.emplace_back(buffer_if(layer.is_recurrent(), backend, layout, rows, layer.matrix_cols()));
    if (joined) backend.run(op::Fill{joined.slice_cols(joined.cols - 2, 2), 1});
    const Buffer& rates =
        rates_.emplace_back(buffer_if(layer.cell == Cell::leaky, backend, layout, 1, layer.width));
    if (rates) copy_in(backend, as_row(ConstView(layer.rates)), rates);
  }
}

TraceView Trace::over(const Inputs& inputs, Index first) const {
  const Index rows = inputs.rows.rows;
  TraceView view;
  for (std::size_t k = 0; k < layout_.layers().size(); ++k) {
    const LayerLayout& layer = layout_.layers()[k];
    const Inputs own{k == 0 ? inputs.rows : view.back().room.outputs, inputs.steps, inputs.lengths,
                     inputs.states.slice_cols(layer.state_first, layer.state_size())};
    view.push_back({own, rooms_.at(k, {first, rows}, inputs.steps), slopes_[k].slice_rows(first, rows),
                    joined_[k].slice_rows(first, rows), rates_[k]});
  }
  return view;
}

}  // namespace hf
