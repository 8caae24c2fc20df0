#pragma once

#include "hf/equation/point_batch.hpp"

namespace hf {

/// Takes a batch's jets through a net, and the net's outputs through the tapes. That gives a residual for
/// each point, whose Jacobian by the parameters is J.
class JetSweeps {
 public:
  /// What it can differentiate the residuals by.
  enum class Slopes { none, by_outputs, by_parameters };

  /// The batch must outlive it. The optional weights are a column, which multiplies the residuals.
  JetSweeps(Backend& backend, const FieldNet& net, const PointBatch& batch, Slopes slopes,
            const Tensor& weights = {});

  /// The parameters must stay as they are while the other sweeps are used.
  void forward(const Tensor& parameters);
  const Tensor& residuals() const { return residuals_; }
  const Tensor& outputs() const { return outputs_; }
  /// Of each residual by its point's outputs.
  const Tensor& output_slopes() const { return output_slopes_; }

  /// column = J vector
  void tangent(const Tensor& vector, const Tensor& column) const;
  /// vector = J' column
  void adjoint(const Tensor& column, const Tensor& vector) const;
  /// What each weight matrix sees in that product. It is valid until the next sweep.
  std::vector<MatrixSample> sample(const Tensor& column) const;

 private:
  struct LayerJets {
    WeightMatrix matrix;
    Buffer outputs;  ///< With a last column for the next layer's bias.
    Buffer slopes;   ///< The jets of f'.
    Buffer deltas;   ///< The derivatives by its sums, or in a tangent sweep those of its sums.
  };

  Tensor inputs_of(std::size_t layer) const {
    return layer == 0 ? batch_.inputs() : Tensor(layers_[layer - 1].outputs);
  }
  Tensor scratch_for(const LayerJets& layer) const;
  Tensor unknowns_in(const Tensor& vector) const;
  void apply_slopes(const LayerJets& layer, const Tensor& in, const Tensor& out, bool transposed) const;

  Backend& backend_;
  const PointBatch& batch_;
  ActivationKind kind_;
  std::vector<LayerJets> layers_;
  Interval unknowns_;  ///< In the parameters.
  Tensor parameters_, weights_;
  Buffer scratch_, outputs_, residuals_, output_slopes_, unknown_slopes_;
};

}  // namespace hf
