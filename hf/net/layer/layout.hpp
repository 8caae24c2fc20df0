#pragma once

#include <span>
#include <vector>

#include "hf/api/network.hpp"
#include "hf/api/plant.hpp"
#include "hf/core/backend/buffer.hpp"
#include "hf/net/graph/rules.hpp"
#include "hf/net/layer/net_layer.hpp"

namespace hf {

inline constexpr Index widest_recurrent_layer = Index{1} << 16;

/// One part of the loss.
struct Term {
  Node node = 0;
  LossRule loss;
  double weight = 1;
  std::optional<double> level{};

  bool takes_targets() const { return !level && loss.target_count != 0; }
};

/// A checked architecture, with the places of its parameters. Users see a flat vector in PyTorch's order.
/// The backend stores each layer as NetLayer says, and pads every row with zeros so that it starts on 16
/// bytes.
class Layout {
 public:
  using Layers = std::vector<std::shared_ptr<const NetLayer>>;

  /// Throws InputError if the architecture cannot be built.
  Layout(const Architecture& architecture, DType dtype);

  /// The same net, in a closed loop if there is a plant. Throws InputError if the two do not fit.
  Layout around(const Plant& plant) const;
  /// It is fit only for forward sweeps.
  Layout with_one_term(std::size_t term) const;

  const Graph& graph() const { return graph_; }
  const Layers& layers() const { return layers_; }
  const NetLayer& layer(Node node) const { return *layers_[node]; }
  Node last_layer() const { return std::ssize(layers_) - 1; }
  Index width_of(Node node) const;
  DType dtype() const { return dtype_; }

  /// The first is the architecture's own loss, on the last layer or on the plant.
  const std::vector<Term>& terms() const { return terms_; }
  const LossRule& loss() const { return terms_.front().loss; }

  Index inputs() const { return inputs_; }
  Index outputs() const { return layers_.back()->width; }
  Index flat_size() const { return layers_.back()->flat_end(); }
  Index state_size() const { return layers_.back()->state_first + layers_.back()->buffers.state; }
  /// The inputs and all layers' sums and Jacobians added up: what one case needs of a sweep's memory.
  Index units() const;
  Index widest_matrix() const;

  bool has_plant() const { return plant_states_ > 0; }
  Index hidden_states() const { return hidden_states_; }
  /// Of a data set's inputs.
  Index input_cols() const { return hidden_states_ + inputs_; }

  bool is_recurrent() const { return state_size() > 0; }
  /// Whether a case's steps depend on one another.
  bool has_memory() const { return is_recurrent() || has_plant(); }
  /// Whether op::MlpForward can compute it.
  bool is_mlp() const { return mlp_layers_.size() == layers_.size() && !has_plant(); }
  /// Whether op::MlpGradient and op::MlpProduct can compute its derivatives.
  bool has_fused_sweeps() const {
    return is_mlp() && terms_.size() == 1 && loss().kind != LossKind::custom_row;
  }

  /// The layers as those operations take them.
  const std::vector<op::MlpLayer>& mlp_layers() const { return mlp_layers_; }

  std::vector<ParameterTensor> tensors() const;
  /// The biases of layers that do not learn them.
  std::vector<ParameterRange> fixed_biases() const;

  Index stored_size() const { return layers_.back()->stored_end(); }
  /// A stored vector without memory, for counting.
  Tensor vector_shape() const { return {nullptr, dtype_, 1, stored_size(), stored_size()}; }
  /// A stored vector of zeros.
  Buffer make_vector(Backend& backend) const { return {backend, dtype_, 1, stored_size()}; }

  /// Throws InputError, and writes nothing, unless `flat` has a finite number for each parameter. `what`
  /// names one.
  void write(Backend& backend, std::span<const double> flat, const Tensor& stored,
             std::string_view what = "parameter") const;
  std::vector<double> read(Backend& backend, const Tensor& stored) const;
  /// The same for a row in either memory, which is not checked.
  void copy_in(Backend& backend, const ConstView& flat, const Tensor& stored) const;
  void copy_out(Backend& backend, const Tensor& stored, const View& flat) const;

 private:
  Graph graph_;
  DType dtype_;
  Index inputs_;
  Layers layers_;
  std::vector<op::MlpLayer> mlp_layers_;
  std::vector<Term> terms_;
  Index plant_states_ = 0, hidden_states_ = 0;
};

/// The flat parameter vector that a net starts from. It is drawn on the host, so a seed gives the same
/// weights on every backend.
std::vector<double> initial_weights(const Layout& layout, const NetworkOptions& options);

}  // namespace hf
