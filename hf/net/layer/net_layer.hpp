#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "hf/api/options.hpp"
#include "hf/net/graph/graph.hpp"
#include "hf/net/graph/rules.hpp"
#include "hf/net/layer/layer_pass.hpp"
#include "hf/solver/objective/linearization.hpp"

namespace hf {

/// One of a layer's tensors, as users and files see it.
struct FlatTensor {
  enum class Kind { weights, recurrent_weights, bias, initial_state, other };

  std::string_view name;  ///< PyTorch's.
  Kind kind = Kind::weights;
  std::vector<Index> shape;
  /// Where its rows lie in W. If this is empty, the tensor comes next among the layer's unit parameters.
  std::vector<Block> blocks{};
  Interval first_ones{};  ///< Unless it holds weights: the elements that start as 1. The others start as 0.
  ParameterRange range{};
};

/// What one source gives of a layer's inputs.
struct Source {
  Node node = input_node;
  Index first = 0;
  Index width = 0;
};

class NetLayer;

/// What a layer is made from.
struct LayerPlace {
  const Layer& layer;
  const Graph::Vertex& vertex;
  std::vector<Source> sources;
  DType dtype;
  const NetLayer* before;  ///< In the parameter vector, or null for the first.
};

/// The base of every kind of layer. A layer computes
///
///     sums = x W' + addends,        outputs = f(sums),
///
/// where x holds its sources side by side. Connections does the first half, which is the same for all kinds.
/// A kind lists its tensors and buffers in its constructor, and implements the sweeps through f. The
/// parameters of f, such as a bias or a gain for each unit, are the layer's *unit parameters*.
class NetLayer : Immovable {
 public:
  /// The layer's part of a stored vector is W and then the unit parameters.
  struct Storage {
    Index rows = 0;       ///< Of W, which has one for each sum.
    Index input_col = 0;  ///< Leading columns of x that the layer fills itself, such as its previous outputs.
    Index ones = 0;       ///< Last columns of x, which hold 1.
    Index unit_parameters = 0;
    std::vector<Block> holes{};  ///< The parts of W that are no parameters, and must stay 0.
  };

  /// How many columns the layer's buffers have, beside its outputs. Trace and ActivationBuffers allocate
  /// them, and the memory plan counts what those allocate.
  struct Buffers {
    Index sums = 0;                ///< 0 if f overwrites the sums with the outputs.
    Index state = 0, scratch = 0;  ///< These have a row for each case, and not for each step.
    /// Whatever the forward sweep must keep for the other two, beside x and the outputs.
    Index slopes = 0;
    Index slope_rows = 0;  ///< For each row of data: 0, 1, or the width for a full Jacobian.
  };

  virtual ~NetLayer() = default;

  std::string name;
  std::vector<Source> sources;
  std::vector<Node> addends;
  Index inputs = 0;  ///< From all sources.
  Index width = 0;
  ActivationRule activation;
  bool learns_bias = true;
  Index state_first = 0;  ///< Among the columns of the net's state.
  Storage storage;
  Buffers buffers;
  std::vector<FlatTensor> tensors;  ///< In the flat order.
  std::vector<double> constants;    ///< Any that the sweeps need in backend memory.

  // The three sweeps through f, on the stretch of steps that the pass names.
  /// Turns the sums into the outputs, and writes the slopes if the trace has them.
  virtual void forward(const LayerPass& pass) const = 0;
  /// Turns the sums' changes into the outputs' changes. `direction` is a change of all the net's parameters.
  virtual void tangent(const LayerPass& pass, const Tensor& direction) const = 0;
  /// Turns the derivatives at the outputs into those at the sums.
  virtual void adjoint(const LayerPass& pass) const = 0;
  /// After the adjoint sweep: the derivatives at the unit parameters, with a row for each row of data or each
  /// case. They must lie in the pass's own activations. The gradient is their sum.
  virtual Tensor unit_derivatives(const LayerPass& pass) const = 0;

  /// Whether f adds a bias, applies the activation, and does no more. Only such layers have the fused
  /// operations of mlp_ops.hpp and an exact Hessian.
  virtual bool is_dense() const { return false; }

  std::optional<op::MlpLayer> as_mlp_layer() const;
  /// After the adjoint sweep: writes `factor` times the unit parameters' gradient into a stored vector.
  void collect_units(const LayerPass& pass, double factor, const op::Out& result) const;
  /// The layer's parameters as the preconditioners see them.
  std::vector<WeightMatrix> weight_matrices() const;
  /// After the adjoint sweep: what each of those matrices saw.
  std::vector<MatrixSample> samples(const LayerPass& pass) const;

  bool is_recurrent() const { return buffers.state > 0; }
  /// Whether x must be put together, or else is one source as it lies.
  bool joins_inputs() const { return sources.size() > 1 || matrix_cols() > inputs; }
  Index matrix_cols() const { return storage.input_col + inputs + storage.ones; }
  Index flat_end() const { return tensors.back().range.first + tensors.back().range.count; }
  Index stored_end() const { return round_up(units_first() + storage.unit_parameters, alignment()); }

  // Within a stored vector.
  Tensor matrix(const Tensor& stored) const {
    return stored.carve(stored_first_, storage.rows, matrix_cols(), stride());
  }
  Tensor unit_parameters(const Tensor& stored) const {
    return stored.slice_cols(units_first(), storage.unit_parameters);
  }
  Tensor weights_of(const Source& source, const Tensor& stored) const {
    return columns_of(source, matrix(stored));
  }

  // Within W or x.
  Tensor columns_of(const Source& source, const Tensor& all) const {
    return all.slice_cols(storage.input_col + source.first, source.width);
  }
  Tensor input_side(const Tensor& all) const {
    return all.slice_cols(storage.input_col, inputs + storage.ones);
  }

 protected:
  explicit NetLayer(const LayerPlace& place);

  /// Gives the tensor the next place in the flat vector.
  void add_tensor(FlatTensor tensor);

  /// In elements: each stored row starts on 16 bytes.
  Index alignment() const { return 16 / element_size(dtype_); }
  Index stride() const { return padded_stride(matrix_cols(), dtype_); }
  Index units_first() const { return stored_first_ + storage.rows * stride(); }

 private:
  DType dtype_;
  Index stored_first_, flat_first_;
};

/// Chooses the kind.
std::unique_ptr<NetLayer> make_layer(const LayerPlace& place);

std::unique_ptr<NetLayer> make_dense_layer(const LayerPlace& place);
std::unique_ptr<NetLayer> make_recurrent_layer(const LayerPlace& place);

}  // namespace hf
