#include "hf/net/layer_layout.hpp"

namespace hf {

LayerLayout::LayerLayout(const Layer& layer, const Graph::Vertex& vertex, std::vector<Source> own_sources,
                         DType dtype, const LayerLayout* before)
    : name(vertex.name),
      sources(std::move(own_sources)),
      addends(vertex.addends),
      inputs(sources.back().first + sources.back().width),
      width(layer.width),
      activation(rule_of(layer.activation)),
      cell(layer.cell),
      learns_bias(layer.learns_bias),
      learns_initial_state(layer.learns_initial_state),
      state_first(before != nullptr ? before->state_first + before->state_size() : 0),
      stored_first_(before != nullptr ? before->stored_end() : 0) {
  for (Index unit = 0; unit < width && cell == Cell::leaky; ++unit) {
    rates.push_back(1 / layer.time_constants[layer.time_constants.size() == 1 ? 0 : unit]);
  }
  const Index aligned = 16 / element_size(dtype);
  input_col_ = is_recurrent() ? round_up(width, aligned) : 0;
  stride_ = padded_stride(matrix_cols(), dtype);
  row_first_ = stored_first_ + sums() * stride_;
  stored_end_ = round_up(row_first_ + row_size(), aligned);
  list_tensors(before != nullptr ? before->flat_end() : 0);
}

void LayerLayout::list_tensors(Index flat_first) {
  using Kind = FlatTensor::Kind;
  const auto add = [&](std::string_view tensor_name, Kind kind, const std::vector<Index>& shape,
                       const std::vector<Block>& blocks) {
    const Index count = shape.size() == 1 ? shape[0] : shape[0] * shape[1];
    tensors.push_back({tensor_name, kind, shape, {flat_first, count}, blocks});
    flat_first += count;
  };
  if (!is_recurrent()) {
    add("weight", Kind::weights, {width, inputs}, {{0, width, 0, inputs}});
    return add("bias", Kind::bias, {width}, {});
  }
  const auto without_holes = [&](Index first_col, Index cols) -> std::vector<Block> {
    if (cell != Cell::gru) return {{0, gates(), first_col, cols}};
    return {{0, 2 * width, first_col, cols}, {3 * width, width, first_col, cols}};
  };
  add("weight_ih", Kind::weights, {gates(), inputs}, without_holes(input_col_, inputs));
  add("weight_hh", Kind::recurrent_weights, {gates(), width}, {{0, gates(), 0, width}});
  add("bias_ih", Kind::bias, {gates()}, without_holes(input_col_ + inputs, 1));
  add("bias_hh", Kind::bias, {gates()}, {{0, gates(), input_col_ + inputs + 1, 1}});
  if (learns_initial_state) add("initial_state", Kind::initial_state, {state_size()}, {});
}

std::vector<WeightMatrix> LayerLayout::weight_matrices() const {
  if (!is_recurrent()) return {{stored_first_, width, inputs, stride_, row_first_}};
  std::vector<WeightMatrix> all{{stored_first_, sums(), matrix_cols(), stride_, {}, holes()}};
  if (learns_initial_state) all.push_back({row_first_, state_size(), 0, 0, row_first_});
  return all;
}

std::vector<Block> LayerLayout::holes() const {
  if (cell != Cell::gru) return {};
  return {{2 * width, width, input_col_, inputs + 1},
          {3 * width, width, 0, width},
          {3 * width, width, matrix_cols() - 1, 1}};
}

}  // namespace hf
