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

}  // namespace hf
