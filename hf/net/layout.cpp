#include "hf/net/layout.hpp"

#include "hf/core/require.hpp"
#include "hf/core/transfer.hpp"

namespace hf {
namespace {

/// Far beyond any memory, and low enough that no size computed from them can overflow.
constexpr Index widest_layer = Index{1} << 30;
constexpr Index most_parameters = Index{1} << 40;

void validate(const Architecture& architecture) {
  require(!architecture.layers.empty(), "an architecture needs at least one layer");
  require(architecture.inputs >= 1 && architecture.inputs <= widest_layer,
          "a net must have from 1 to {} inputs, not {}", widest_layer, architecture.inputs);
  for (std::size_t k = 0; k < architecture.layers.size(); ++k) {
    const Index width = architecture.layers[k].width;
    require(width >= 1 && width <= widest_layer, "layer {} (from 0) must have from 1 to {} units, not {}", k,
            widest_layer, width);
  }
  const Layer& last = architecture.layers.back();
  require(architecture.loss == squared_loss() || last.activation == linear(),
          "the {0} loss applies the {0} function itself, so the last layer must be linear, not {1}",
          architecture.loss.name(), last.activation.name());
  require(architecture.loss != softmax_loss() || last.width >= 2,
          "a softmax over one output is always 1: use two outputs, or the logistic loss");
}

}  // namespace

Layout::Layout(const Architecture& architecture, DType dtype)
    : dtype_(dtype), loss_(kind_of(architecture.loss)) {
  require(is_real(dtype), "a net's dtype must be f32 or f64, not {}", to_string(dtype));
  validate(architecture);
  Index inputs = architecture.inputs;
  for (const Layer& layer : architecture.layers) {
    const Index stride = padded_stride(inputs, dtype);
    layers_.push_back({inputs, layer.width, kind_of(layer.activation), flat_size_, stored_size_, stride});
    flat_size_ += layer.width * (inputs + 1);
    stored_size_ = round_up(stored_size_ + layer.width * (stride + 1), 16 / element_size(dtype));
    require(flat_size_ <= most_parameters, "the net has more than {} parameters", most_parameters);
    inputs = layer.width;
  }
}

Index Layout::units() const {
  Index total = inputs();
  for (const LayerLayout& layer : layers_) total += layer.width;
  return total;
}

void Layout::write(Backend& backend, std::span<const double> flat, const Tensor& stored) const {
  for (const LayerLayout& layer : layers_) {
    copy_in(backend, {&flat[layer.flat_weights().first], layer.width, layer.inputs}, layer.weights(stored));
    copy_in(backend, {&flat[layer.flat_bias().first], 1, layer.width}, layer.bias(stored));
  }
}

std::vector<double> Layout::read(Backend& backend, const Tensor& stored) const {
  std::vector<double> flat(flat_size_);
  for (const LayerLayout& layer : layers_) {
    copy_out(backend, layer.weights(stored), {&flat[layer.flat_weights().first], layer.width, layer.inputs});
    copy_out(backend, layer.bias(stored), {&flat[layer.flat_bias().first], 1, layer.width});
  }
  return flat;
}

}  // namespace hf
