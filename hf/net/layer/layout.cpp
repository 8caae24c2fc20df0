#include "hf/net/layer/layout.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/net/graph/graph.hpp"

namespace hf {
namespace {

/// Far beyond any memory, and low enough that no size computed from it can overflow.
constexpr Index most_parameters = Index{1} << 40;

std::vector<Source> sources_of(const Graph::Vertex& vertex, const Architecture& architecture) {
  std::vector<Source> sources;
  Index first = 0;
  for (const Node node : vertex.sources) {
    sources.push_back(
        {node, first, node == input_node ? architecture.inputs : architecture.layers[node].width});
    first += sources.back().width;
  }
  return sources;
}

/// The entries of a row from `first` on, in the shape of the piece.
template <class Void>
BasicView<Void> like(const Tensor& piece, const BasicView<Void>& row, Index first) {
  BasicView<Void> part = transposed(slice_rows(transposed(row), first, piece.cols));
  part.rows = piece.rows;
  part.row_stride = piece.cols * row.col_stride;
  return part;
}

/// Calls `visit(position in the flat vector, stored rows)` until all parameters are covered.
template <class Visit>
void for_each_piece(const Layout::Layers& layers, const Tensor& stored, Visit visit) {
  for (const auto& layer : layers) {
    Index units = 0;
    for (const FlatTensor& tensor : layer->tensors) {
      auto [first, count] = tensor.range;
      if (tensor.blocks.empty())
        visit(first, layer->unit_parameters(stored).slice_cols(std::exchange(units, units + count), count));
      for (const Block& block : tensor.blocks) {
        visit(first, block.of(layer->matrix(stored)));
        first += block.rows * block.cols;
      }
    }
  }
}

}  // namespace

Layout::Layout(const Architecture& architecture, DType dtype)
    : graph_(architecture), dtype_(dtype), inputs_(architecture.inputs) {
  require(is_real(dtype), "a net's dtype must be f32 or f64, not {}", to_string(dtype));
  validate(architecture, graph_);
  for (Node k = 0; k < std::ssize(architecture.layers); ++k) {
    layers_.push_back(make_layer({architecture.layers[k], graph_[k], sources_of(graph_[k], architecture),
                                  dtype, k == 0 ? nullptr : layers_.back().get()}));
    require(flat_size() <= most_parameters, "the net has more than {} parameters", most_parameters);
    const std::optional<op::MlpLayer> fused = layer(k).as_mlp_layer();
    if (fused && layer(k).sources.front().node == k - 1) mlp_layers_.push_back(*fused);
  }
  terms_.push_back({last_layer(), rule_of(architecture.loss)});
  for (const LossTerm& term : architecture.terms)
    terms_.push_back({graph_.node_of(term), rule_of(term.loss), term.weight, term.level});
}

Layout Layout::around(const Plant& plant) const {
  if (plant.states == 0 && plant.hidden == 0 && !plant.advance) return *this;
  constexpr Index most_states = Index{1} << 16;
  require(plant.advance != nullptr, "the plant has no function to advance it");
  require(plant.states >= 1 && plant.states <= most_states, "a plant must have from 1 to {} states, not {}",
          most_states, plant.states);
  require(plant.hidden >= 0 && plant.hidden <= plant.states, "a plant with {} states cannot hide {}",
          plant.states, plant.hidden);
  require(plant.states - plant.hidden <= inputs_, "the plant shows {} states, but the net has only {} inputs",
          plant.states - plant.hidden, inputs_);
  require(!loss().takes_logits(), "in a closed loop the loss is on the plant's states, so it cannot be {}",
          loss().name);
  Layout closed = *this;
  closed.plant_states_ = plant.states;
  closed.hidden_states_ = plant.hidden;
  closed.terms_.front().node = plant_node;
  return closed;
}

Layout Layout::with_one_term(std::size_t term) const {
  Layout alone = *this;
  alone.terms_ = {terms_[term]};
  alone.terms_.front().weight = 1;
  return alone;
}

Index Layout::width_of(Node node) const {
  return node == input_node ? inputs_ : node == plant_node ? plant_states_ : layers_[node]->width;
}

Index Layout::units() const {
  Index total = inputs() + plant_states_ * (plant_states_ + outputs());
  for (const auto& layer : layers_)
    total += layer->storage.rows * std::max<Index>(layer->buffers.slope_rows, 1);
  for (const Term& term : terms_) {
    if (term.loss.kind == LossKind::custom_row) total += width_of(term.node) * width_of(term.node);
  }
  return total;
}

Index Layout::widest_matrix() const {
  return std::ranges::max(layers_, {}, &NetLayer::matrix_cols)->matrix_cols();
}

std::vector<ParameterTensor> Layout::tensors() const {
  std::vector<ParameterTensor> all;
  for (const auto& layer : layers_) {
    for (const FlatTensor& tensor : layer->tensors)
      all.push_back({fmt::format("{}.{}", layer->name, tensor.name), tensor.shape, tensor.range});
  }
  return all;
}

std::vector<ParameterRange> Layout::fixed_biases() const {
  std::vector<ParameterRange> ranges;
  for (const auto& layer : layers_) {
    for (const FlatTensor& tensor : layer->tensors) {
      if (tensor.kind == FlatTensor::Kind::bias && !layer->learns_bias) ranges.push_back(tensor.range);
    }
  }
  return ranges;
}

void Layout::write(Backend& backend, std::span<const double> flat, const Tensor& stored,
                   std::string_view what) const {
  require(std::ssize(flat) == flat_size(), "the net has {} parameters, but got {}", flat_size(), flat.size());
  const auto unfit = std::ranges::find_if(
      flat, [limit = largest_finite(dtype_)](double x) { return !(std::abs(x) <= limit); });
  if (unfit != flat.end())
    reject("{} {} (from 0) is {}, which is not a finite {}", what, unfit - flat.begin(), *unfit,
           to_string(dtype_));
  copy_in(backend, as_row(ConstView(flat)), stored);
}

std::vector<double> Layout::read(Backend& backend, const Tensor& stored) const {
  std::vector<double> flat(flat_size());
  copy_out(backend, stored, as_row(View(flat)));
  return flat;
}

void Layout::copy_in(Backend& backend, const ConstView& flat, const Tensor& stored) const {
  for_each_piece(layers_, stored, [&](Index first, const Tensor& piece) {
    hf::copy_in(backend, like(piece, flat, first), piece);
  });
}

void Layout::copy_out(Backend& backend, const Tensor& stored, const View& flat) const {
  for_each_piece(layers_, stored, [&](Index first, const Tensor& piece) {
    hf::copy_out(backend, piece, like(piece, flat, first));
  });
}

}  // namespace hf
