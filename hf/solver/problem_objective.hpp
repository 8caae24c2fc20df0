#pragma once

#include "hf/core/buffer.hpp"
#include "hf/solver/host_problem.hpp"
#include "hf/solver/objective.hpp"

namespace hf {

/// A user's problem, as the optimizer sees it. Where its curvature is a matrix, J or the whole of it, that
/// goes to the backend once an update, and CG stays there. Otherwise each product goes through the host.
///
/// Scaled damping is Marquardt's, with the running maximum of More, "The Levenberg-Marquardt algorithm:
/// implementation and theory" (1978), which keeps a parameter from running off to where it has no effect.
class ProblemObjective final : public Objective, private LinearOperator {
 public:
  /// Throws InputError if the options ask for what the problem cannot give.
  ProblemObjective(Backend& backend, HostProblem& problem, Index size, const TrainOptions& options);

  bool has_validation() const override { return false; }
  bool samples_gradient() const override { return false; }
  void choose_batches(std::uint64_t /*seed*/, Index /*update*/) override {}
  double loss(Cases /*cases*/, const Tensor& parameters) override { return problem_.loss(read(parameters)); }
  double gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) override;
  void linearize(const Tensor& parameters) override;
  LinearOperator& curvature() override { return *this; }
  bool damps_length() const override { return !scales_; }
  void set_damping(double damping) override;
  bool renew_own_damping() override;
  double own_damping_form(const Tensor& vector) override;
  bool pull_of_bend(const Tensor& step, const Tensor& pull) override;
  ProblemShape shape() const override { return {.own_preconditioner = preconditioner_}; }
  std::unique_ptr<ApproximateInverse> make_own_preconditioner() override;

 private:
  void apply(const Tensor& vector, const Tensor& product) override;
  bool can_be_recorded() const override { return jacobian_ || matrix_; }

  HostVector read(const Tensor& vector) const;
  void write(const HostVector& values, const Tensor& vector) const;
  /// Returns its diagonal.
  HostVector form_matrix_from_products();
  void update_scales(const HostVector& diagonal);

  Backend& backend_;
  HostProblem& problem_;
  Preconditioner preconditioner_;
  std::vector<ParameterRange> frozen_;
  HostVector point_, largest_diagonal_;
  // Each is left out if it is not needed.
  Buffer jacobian_, changes_, matrix_, diagonal_;
  Buffer scales_, damping_;  ///< D's diagonal, and that times the damping.
};

}  // namespace hf
