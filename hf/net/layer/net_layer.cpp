#include "hf/net/layer/net_layer.hpp"

namespace hf {

std::unique_ptr<NetLayer> make_layer(const LayerPlace& place) {
  return place.layer.cell == Cell::none ? make_dense_layer(place) : make_recurrent_layer(place);
}

NetLayer::NetLayer(const LayerPlace& place)
    : name(place.vertex.name),
      sources(place.sources),
      addends(place.vertex.addends),
      inputs(sources.back().first + sources.back().width),
      width(place.layer.width),
      activation(rule_of(place.layer.activation)),
      learns_bias(place.layer.learns_bias),
      state_first(place.before != nullptr ? place.before->state_first + place.before->buffers.state : 0),
      dtype_(place.dtype),
      stored_first_(place.before != nullptr ? place.before->stored_end() : 0),
      flat_first_(place.before != nullptr ? place.before->flat_end() : 0) {}

void NetLayer::add_tensor(FlatTensor tensor) {
  const std::vector<Index>& shape = tensor.shape;
  tensor.range = {tensors.empty() ? flat_first_ : flat_end(),
                  shape.size() == 1 ? shape[0] : shape[0] * shape[1]};
  tensors.push_back(std::move(tensor));
}

std::optional<op::MlpLayer> NetLayer::as_mlp_layer() const {
  if (!is_dense() || joins_inputs() || !addends.empty() || !activation.can_be_fused()) return std::nullopt;
  return op::MlpLayer(inputs, width, activation.kind, dtype_, stored_first_);
}

void NetLayer::collect_units(const LayerPass& pass, double factor, const op::Out& result) const {
  if (storage.unit_parameters > 0)
    pass.backend.run(
        op::ColumnSum{unit_derivatives(pass), {unit_parameters(result), result.accumulate}, factor});
}

// A dense layer's bias is one more column of W. Other unit parameters count as the bias of a matrix without
// inputs.
std::vector<WeightMatrix> NetLayer::weight_matrices() const {
  if (is_dense()) return {{stored_first_, width, inputs, stride(), units_first()}};
  std::vector<WeightMatrix> all{{stored_first_, storage.rows, matrix_cols(), stride(), {}, storage.holes}};
  if (storage.unit_parameters > 0)
    all.push_back({units_first(), storage.unit_parameters, 0, 0, units_first()});
  return all;
}

std::vector<MatrixSample> NetLayer::samples(const LayerPass& pass) const {
  std::vector<MatrixSample> all{{pass.trace.inputs, pass.own.sums}};
  if (!is_dense() && storage.unit_parameters > 0)
    all.push_back({unit_derivatives(pass).slice_cols(0, 0), unit_derivatives(pass)});
  return all;
}

}  // namespace hf
