#pragma once

// What an objective can tell of its curvature G at one point. Every objective offers products with G. The
// other parts are optional, and each makes one feature of the solver possible.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "hf/solver/linear/linear_operator.hpp"

namespace hf {

class Archive;

/// A rectangle of a matrix.
struct Block {
  Index first_row = 0, rows = 0;
  Index first_col = 0, cols = 0;

  Tensor of(const Tensor& matrix) const {
    return matrix.slice_rows(first_row, rows).slice_cols(first_col, cols);
  }
};

/// The place in the parameter vector of W and the optional b, in a map x -> W x + b.
struct WeightMatrix {
  Index first = 0;
  Index rows = 0, cols = 0, stride = 0;
  std::optional<Index> bias_first{};
  std::vector<Block> holes{};  ///< The parts of W that are no parameters, and must stay 0.

  Tensor weights(const Tensor& vector) const { return vector.carve(first, rows, cols, stride); }
  Tensor bias(const Tensor& vector) const {
    return bias_first ? vector.slice_cols(*bias_first, rows) : Tensor{};
  }
};

/// What one weight matrix saw of some cases, with a row for each time that it was used.
struct MatrixSample {
  Tensor inputs;  ///< x
  Tensor deltas;  ///< The derivative of a random combination of the case's outputs with respect to W x + b.
};

/// Samples rows of a square root of G, for the Kronecker and low-rank preconditioners. With H the loss's
/// curvature and s random signs, the combination of the outputs y is s' H^(1/2) y. Its gradient g is, for
/// each matrix, the sum of delta x' over the case's rows, and the mean of g g' is G = J' H J. A sample with a
/// case for each output of each row takes the outputs one by one instead, and so gives G exactly.
class LayerSampler : Immovable {
 public:
  virtual ~LayerSampler() = default;

  /// The cases come from the present curvature batch. The result is in the order of the matrices, and is
  /// valid until the next call.
  virtual std::vector<MatrixSample> draw(const Tensor& parameters, std::uint64_t seed, Index update) = 0;
};

/// A positive semidefinite matrix D by which the objective wants steps to be measured. Its curvature operator
/// then multiplies by G + damping * D.
class DampingMetric : Immovable {
 public:
  virtual ~DampingMetric() = default;

  virtual void set_damping(double damping) = 0;
  /// vector' D vector
  virtual double squared_length(const Tensor& vector) = 0;

  /// Usually the damping multiplies I + D. A positive definite D of G's own size may take the place of I.
  virtual bool replaces_identity() const { return false; }
  /// D may remember earlier points, and so hold a parameter still. This makes it the present point's, and
  /// returns whether that changed much.
  virtual bool refresh() { return false; }
  /// What it remembers of those points.
  virtual void archive(const Archive& /*state*/) {}
};

/// The loss as a negative log-likelihood, from which the weight decay can be tuned.
class NoiseModel : Immovable {
 public:
  virtual ~NoiseModel() = default;

  /// Writes a random vector whose covariance is G, as a gradient's would be if the targets were pure noise.
  virtual void draw_gradient_noise(const Tensor& parameters, std::uint64_t seed, const Tensor& vector) = 0;
  /// The squared-error loss that would make a fit as uncertain as this loss does on the gradient batch.
  /// Nothing if the loss itself serves.
  virtual std::optional<double> equivalent_squared_loss(const Tensor& parameters) = 0;
};

/// The objective owns everything here. After each call of Objective::linearize, all of it is about that
/// point.
struct Linearization {
  LinearOperator* curvature = nullptr;  ///< It is positive semidefinite.
  DampingMetric* metric = nullptr;
  NoiseModel* noise = nullptr;
  /// For an objective whose parameters are weight matrices. If a sample is to have more cases than the batch,
  /// each comes several times.
  std::function<std::unique_ptr<LayerSampler>(Index cases)> make_sampler{};
  /// Whether the memory budget has that much left for a preconditioner, and for its sample of that many
  /// cases.
  std::function<bool(double bytes, Index cases)> has_memory_for{};
  /// For a sum of squared residuals r: as Objective::gradient at another point, but the gradient is J'
  /// r(point), with the Jacobian J of this one.
  std::function<double(const Tensor& point, const Tensor& gradient)> chord_gradient{};
  /// For an objective that holds their entries: G, its diagonal, and the diagonal of damping * D. A sampler
  /// may write an estimate of that diagonal, for the parameters that are in no weight matrix.
  Tensor matrix{}, diagonal{}, damping_diagonal{};
  /// And a J with G = J'J, which is factorised if there is no `matrix`.
  Tensor root{};
};

}  // namespace hf
