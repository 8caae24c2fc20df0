#pragma once

#include <memory>

#include "hf/api/problem.hpp"
#include "hf/core/backend/buffer.hpp"
#include "hf/solver/objective/objective.hpp"
#include "hf/solver/problem/scaled_damping.hpp"

namespace hf {

using HostVector = std::vector<double>;

/// Either form of a user's problem, at any point, on the host.
class HostProblem : Immovable {
 public:
  virtual ~HostProblem() = default;

  virtual double loss(const HostVector& x) = 0;
  virtual HostVector gradient(const HostVector& x) = 0;
  virtual HostVector curvature_product(const HostVector& x, const HostVector& vector) = 0;

  virtual bool has_diagonal() const = 0;
  /// The curvature's, or an estimate.
  virtual HostVector diagonal(const HostVector& x) = 0;

  /// The rows of a J whose J'J is the curvature, or 0 if the problem has no such matrix.
  virtual Index jacobian_rows() const { return 0; }
  virtual const Matrix* jacobian(const HostVector& /*x*/) { return nullptr; }
};

class HostLeastSquares final : public HostProblem {
 public:
  /// Throws InputError if a function is missing, or the parameters are no point to start from.
  HostLeastSquares(const LeastSquares& problem, const HostVector& start);

  const HostVector& residuals(const HostVector& x);
  /// J vector, or J' vector
  HostVector multiply(const HostVector& x, const HostVector& vector, bool transpose);

  double loss(const HostVector& x) override;
  HostVector gradient(const HostVector& x) override { return multiply(x, residuals(x), true); }
  HostVector curvature_product(const HostVector& x, const HostVector& vector) override {
    return multiply(x, multiply(x, vector, false), true);
  }
  bool has_diagonal() const override { return true; }
  HostVector diagonal(const HostVector& x) override;
  Index jacobian_rows() const override { return problem_.jacobian ? problem_.residual_count : 0; }
  const Matrix* jacobian(const HostVector& x) override;

 private:
  const LeastSquares& problem_;
  // The last results, and the points that they are for. An update asks for each several times.
  HostVector residuals_, residuals_at_, jacobian_at_;
  Matrix jacobian_;
};

class HostFunctions final : public HostProblem {
 public:
  /// Throws as HostLeastSquares does.
  HostFunctions(const Problem& problem, const HostVector& start);

  double loss(const HostVector& x) override { return problem_.loss(x); }
  HostVector gradient(const HostVector& x) override;
  HostVector curvature_product(const HostVector& x, const HostVector& vector) override;
  bool has_diagonal() const override { return problem_.curvature_diagonal != nullptr; }
  HostVector diagonal(const HostVector& x) override;

 private:
  const Problem& problem_;
};

/// A user's problem, as the optimizer sees it. Where its curvature is a matrix, J or the whole of it, that
/// goes to the backend once an update, and CG stays there. Otherwise each product goes through the host.
class ProblemObjective final : public Objective, LinearOperator {
 public:
  /// Throws InputError if the options ask for what the problem cannot give.
  ProblemObjective(Backend& backend, HostProblem& problem, Index size, const TrainOptions& options);

  ProblemShape shape() const override {
    return {.has_squared_loss = squares_ != nullptr, .explicit_preconditioner = preconditioner_};
  }
  Linearization set_batch_sizes(BatchSizes sizes) override;
  void choose_batches(std::uint64_t /*seed*/, Index /*update*/) override {}
  double loss(Cases /*cases*/, const Tensor& parameters) override { return problem_.loss(read(parameters)); }
  double gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) override;
  void linearize(const Tensor& parameters) override;

 private:
  void apply(const Tensor& vector, const Tensor& product) override;
  bool can_be_recorded() const override { return jacobian_ || matrix_; }

  HostVector read(const Tensor& vector) const;
  void write(const HostVector& values, const Tensor& vector) const;
  /// Returns its diagonal.
  HostVector form_matrix_from_products();

  Backend& backend_;
  HostProblem& problem_;
  HostLeastSquares* squares_;  ///< The same problem, if it is of that form.
  Preconditioner preconditioner_;
  std::vector<ParameterRange> frozen_;
  HostVector point_;
  // Each is left out if it is not needed.
  Buffer jacobian_, changes_, matrix_, diagonal_;
  std::optional<ScaledDamping> scaling_;
};

}  // namespace hf
