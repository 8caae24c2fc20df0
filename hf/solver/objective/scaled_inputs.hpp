#pragma once

#include <span>

#include "hf/solver/objective/objective.hpp"

namespace hf {

/// Another objective, as if the inputs x of its first weight matrix were multiplied by gains g. Since
/// W (g x) = (W g) x, the data stays as it is, and the other objective gets the parameters times a vector of
/// scales S. The gradient is then S times its gradient, and the curvature S G S.
///
/// One weight decay on these parameters is a decay of 1 / g^2 times that for the weights of each input.
class ScaledInputs final : public Objective, NoiseModel, LinearOperator {
 public:
  /// `parameters` only gives the shape of a vector. The objective must outlive this, and have no metric.
  ScaledInputs(Objective& objective, Backend& backend, const Tensor& parameters,
               std::span<const double> gains);

  /// The most bytes that it holds, with a preconditioner that samples that many rows.
  static double bytes_needed(const Tensor& parameters, Index inputs, Index sampled_rows);

  // Between this objective's parameters and the other's.
  void to_plain(const Tensor& scaled, const Tensor& plain) const;
  void to_scaled(const Tensor& plain, const Tensor& scaled) const;

  ProblemShape shape() const override { return objective_.shape(); }
  Linearization set_batch_sizes(BatchSizes sizes) override;
  void choose_batches(std::uint64_t seed, Index update) override { objective_.choose_batches(seed, update); }
  double loss(Cases cases, const Tensor& parameters) override;
  double gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) override;
  void linearize(const Tensor& parameters) override;

 private:
  class Sampler;

  void apply(const Tensor& vector, const Tensor& product) override;
  bool can_be_recorded() const override { return plain_.curvature->can_be_recorded(); }
  void draw_gradient_noise(const Tensor& parameters, std::uint64_t seed, const Tensor& vector) override;
  std::optional<double> equivalent_squared_loss(const Tensor& parameters) override;

  void scale(const Tensor& vector) const { to_plain(vector, vector); }
  void write_gains(const Tensor& rows) const;

  Objective& objective_;
  Backend& backend_;
  std::vector<double> gains_;
  Buffer scales_;
  Buffer linearized_, scratch_;  ///< Both hold plain parameters.
  Linearization plain_{};
};

}  // namespace hf
