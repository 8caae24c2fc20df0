#pragma once

#include "hf/equation/jet_sweeps.hpp"
#include "hf/solver/linear/archive.hpp"
#include "hf/solver/objective/objective.hpp"

namespace hf {

/// Whether a net's curvature is factorised. A larger one is only multiplied by, with Kronecker factors as the
/// preconditioner, and its memory is linear in the parameters and the points.
bool is_factorised(const FieldNet& net);

/// Half the sum of the squared residuals at some points, each times a weight. The weights give all conditions
/// the same share of the curvature's trace, whatever their units and orders (Wang, Yu and Perdikaris, "When
/// and why PINNs fail to train", 2022).
class EquationObjective final : public Objective, LinearOperator {
 public:
  /// `trust` multiplies the weights of conditions with a table. The system and the net must outlive it.
  EquationObjective(Backend& backend, const System& system, const FieldNet& net,
                    const std::vector<Index>& counts, double trust);

  void load(const std::vector<Matrix>& points) const;
  /// Sets the weights for those parameters.
  void balance(const Tensor& parameters);
  /// The same for the point of the last gradient, with far less work.
  void rebalance();
  void archive(const Archive& state);

  /// Optional: gives each update its own points.
  std::function<std::vector<Matrix>(Index update)> draw_points;

  ProblemShape shape() const override;
  Linearization set_batch_sizes(BatchSizes sizes) override;
  void choose_batches(std::uint64_t seed, Index update) override;
  double loss(Cases cases, const Tensor& parameters) override;
  double gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) override;
  void linearize(const Tensor& parameters) override;

 private:
  class Sampler;

  void apply(const Tensor& vector, const Tensor& product) override;
  bool can_be_recorded() const override { return true; }

  void write_weights() const;
  // Both return the residuals there.
  Tensor evaluate(const Tensor& parameters, const Tensor& jacobian = {});
  Tensor move_to(const Tensor& parameters);
  void multiply_transposed(const Tensor& column, const Tensor& vector) const;
  /// Of the rows of J.
  Matrix squared_norms() const;

  Backend& backend_;
  const FieldNet& net_;
  std::vector<double> importance_;
  Vectors vectors_;
  PointBatch batch_;
  std::vector<double> condition_weights_;
  Buffer weights_, column_, residuals_, scratch_;
  op::JetResiduals evaluation_;
  // The linearisation is the first two if the curvature is factorised, and otherwise the sweeps.
  Buffer jacobian_, gram_;
  std::optional<JetSweeps> sweeps_;
  /// The parameters of the linearisation, if a gradient has just moved it there.
  const void* gradient_point_ = nullptr;
};

}  // namespace hf
