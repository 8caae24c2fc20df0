#include "hf/net/layout.hpp"

#include <cmath>

#include "hf/core/require.hpp"
#include "hf/core/transfer.hpp"

namespace hf {
namespace {

/// Far beyond any memory, and low enough that no size computed from them can overflow.
constexpr Index widest_layer = Index{1} << 30;
constexpr Index most_parameters = Index{1} << 40;

void validate(const Layer& layer, const std::string& name) {
  const Index widest = layer.cell == Cell::none ? widest_layer : widest_recurrent_layer;
  require(layer.width >= 1 && layer.width <= widest, "{} must have from 1 to {} units, not {}", name, widest,
          layer.width);
  require(shape_of(layer.cell).gates == 1 || layer.activation == tanh(),
          "{} has {} cells, so its activation must be tanh, not {}", name, to_string(layer.cell),
          layer.activation.name());
  require(layer.cell != Cell::none || !layer.learns_initial_state,
          "{} is not recurrent, so it has no initial state to learn", name);
  const Index constants = std::ssize(layer.time_constants);
  require(layer.cell == Cell::leaky || constants == 0, "{} has time constants, which only leaky cells use",
          name);
  require(layer.cell != Cell::leaky || constants == 1 || constants == layer.width,
          "{} needs one time constant, or one for each of its {} units, but has {}", name, layer.width,
          constants);
  for (const double constant : layer.time_constants) {
    require(constant >= 1 && std::isfinite(constant),
            "{} has a time constant of {}, but each must be 1 step or more", name, constant);
  }
}

void validate(const Architecture& architecture) {
  require(!architecture.layers.empty(), "an architecture needs at least one layer");
  require(architecture.inputs >= 1 && architecture.inputs <= widest_layer,
          "a net must have from 1 to {} inputs, not {}", widest_layer, architecture.inputs);
  for (std::size_t k = 0; k < architecture.layers.size(); ++k) {
    validate(architecture.layers[k], fmt::format("layer {} (from 0)", k));
  }
  const Layer& last = architecture.layers.back();
  require(architecture.loss == squared_loss() || last.activation == linear(),
          "the {0} loss applies the {0} function itself, so the last layer must be linear, not {1}",
          architecture.loss.name(), last.activation.name());
  require(architecture.loss != softmax_loss() || last.width >= 2,
          "a softmax over one output is always 1: use two outputs, or the logistic loss");
}

/// Calls `visit(position in the flat vector, stored rows)` until all parameters are covered.
template <class Visit>
void for_each_piece(const std::vector<LayerLayout>& layers, const Tensor& stored, Visit visit) {
  for (const LayerLayout& layer : layers) {
    for (const FlatTensor& tensor : layer.tensors) {
      Index first = tensor.range.first;
      if (tensor.blocks.empty()) visit(first, layer.row(stored));
      for (const Block& block : tensor.blocks) {
        visit(first, block.of(layer.matrix(stored)));
        first += block.rows * block.cols;
      }
    }
  }
}

}  // namespace

Layout::Layout(const Architecture& architecture, DType dtype)
    : dtype_(dtype), loss_(kind_of(architecture.loss)) {
  require(is_real(dtype), "a net's dtype must be f32 or f64, not {}", to_string(dtype));
  validate(architecture);
  layers_.reserve(architecture.layers.size());
  for (const Layer& layer : architecture.layers) {
    const LayerLayout* before = layers_.empty() ? nullptr : &layers_.back();
    layers_.emplace_back(layer, before != nullptr ? before->width : architecture.inputs, dtype, before);
    require(flat_size() <= most_parameters, "the net has more than {} parameters", most_parameters);
  }
}

Index Layout::units() const {
  Index total = inputs();
  for (const LayerLayout& layer : layers_) total += layer.sums();
  return total;
}

void Layout::write(Backend& backend, std::span<const double> flat, const Tensor& stored) const {
  for_each_piece(layers_, stored, [&](Index first, const Tensor& piece) {
    copy_in(backend, {&flat[first], piece.rows, piece.cols}, piece);
  });
}

std::vector<double> Layout::read(Backend& backend, const Tensor& stored) const {
  std::vector<double> flat(flat_size());
  for_each_piece(layers_, stored, [&](Index first, const Tensor& piece) {
    copy_out(backend, piece, {&flat[first], piece.rows, piece.cols});
  });
  return flat;
}

}  // namespace hf
