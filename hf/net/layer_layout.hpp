#pragma once

#include <string_view>
#include <vector>

#include "hf/core/cells.hpp"
#include "hf/core/tensor.hpp"
#include "hf/net/activation_rule.hpp"
#include "hf/net/graph.hpp"
#include "hf/solver/curvature_sample.hpp"
#include "hf/solver/options.hpp"

namespace hf {

/// One of a layer's tensors, as users and files see it.
struct FlatTensor {
  enum class Kind { weights, recurrent_weights, bias, initial_state };

  std::string_view name;  ///< PyTorch's.
  Kind kind = Kind::weights;
  std::vector<Index> shape;
  ParameterRange range;
  std::vector<Block> blocks;  ///< Where its rows are stored. Without any, it is the stored row.
};

/// What one source gives of a layer's inputs.
struct Source {
  Node node = input_node;
  Index first = 0;
  Index width = 0;
};

/// One layer's sizes, and its place in the two forms of the parameter vector.
///
/// A layer is stored as a matrix and then a row. In a dense layer they are the weights and the bias. In a
/// recurrent layer the row is the learned initial state, if there is one, and the matrix has a row for each
/// sum of each unit, with the columns
///
///     [ recurrent weights | padding | input weights | input bias | recurrent bias ]
///
/// so that one product with the rows [ previous outputs | 0 | inputs | 1 | 1 ] serves all four.
class LayerLayout {
 public:
  /// In the parameter vector it comes after `before`, or else first.
  LayerLayout(const Layer& layer, const Graph::Vertex& vertex, std::vector<Source> own_sources, DType dtype,
              const LayerLayout* before);

  std::string name;
  std::vector<Source> sources;
  std::vector<Node> addends;
  Index inputs = 0;  ///< From all sources.
  Index width = 0;
  ActivationRule activation;
  Cell cell = Cell::none;
  std::vector<double> rates;  ///< 1 over each leaky unit's time constant.
  bool learns_bias = true;
  bool learns_initial_state = false;
  Index state_first = 0;            ///< Among the columns of the net's state.
  std::vector<FlatTensor> tensors;  ///< In the flat order.

  bool is_recurrent() const { return cell != Cell::none; }
  /// Whether what its matrix multiplies must be put together, or else is one source as it lies.
  bool joins_inputs() const { return is_recurrent() || sources.size() > 1; }
  /// Of `slopes()` columns, for each row of outputs.
  Index slope_rows() const { return is_recurrent() ? 1 : activation.slope_rows(width); }
  Index sums() const { return shape_of(cell).sums * width; }
  Index gates() const { return shape_of(cell).gates * width; }
  Index slopes() const { return shape_of(cell).slopes * width; }
  Index state_size() const { return is_recurrent() ? shape_of(cell).states * width : 0; }

  Index flat_end() const { return tensors.back().range.first + tensors.back().range.count; }
  Index stored_first() const { return stored_first_; }
  Index stored_end() const { return stored_end_; }

  // Within a stored vector.
  Tensor matrix(const Tensor& stored) const {
    return stored.carve(stored_first_, sums(), matrix_cols(), stride_);
  }
  Tensor row(const Tensor& stored) const { return stored.slice_cols(row_first_, row_size()); }
  Tensor weights_of(const Source& source, const Tensor& stored) const {
    return columns_of(source, matrix(stored));
  }
  Tensor recurrent_weights(const Tensor& stored) const {
    return Block{0, gates(), 0, width}.of(matrix(stored));
  }

  Index matrix_cols() const { return is_recurrent() ? input_col_ + inputs + 2 : inputs; }
  // Within the matrix, or within what it multiplies.
  Tensor columns_of(const Source& source, const Tensor& all) const {
    return all.slice_cols(input_col_ + source.first, source.width);
  }
  /// All but a recurrent layer's previous outputs.
  Tensor input_side(const Tensor& all) const { return all.slice_cols(input_col_, all.cols - input_col_); }
  /// The parts of the matrix that are no parameters and must stay 0: a GRU's candidate has two sums, one
  /// without the inputs and one without the previous outputs.
  std::vector<Block> holes() const;
  /// The matrix, and then any learned initial state, as a bias without inputs.
  std::vector<WeightMatrix> weight_matrices() const;

 private:
  Index row_size() const { return !is_recurrent() ? width : learns_initial_state ? state_size() : 0; }
  void list_tensors(Index flat_first);

  Index input_col_ = 0;
  Index stride_ = 0;
  Index stored_first_ = 0;
  Index row_first_ = 0;
  Index stored_end_ = 0;
};

}  // namespace hf
