#pragma once

#include <memory>

#include "hf/solver/problem.hpp"

namespace hf {

using HostVector = std::vector<double>;

/// Either form of a user's problem, at any point, on the host.
class HostProblem {
 public:
  HostProblem() = default;
  HostProblem(const HostProblem&) = delete;
  HostProblem& operator=(const HostProblem&) = delete;
  virtual ~HostProblem() = default;

  virtual double loss(const HostVector& x) = 0;
  virtual HostVector gradient(const HostVector& x) = 0;
  virtual HostVector curvature_product(const HostVector& x, const HostVector& vector) = 0;

  virtual bool has_diagonal() const = 0;
  /// The curvature's, or an estimate.
  virtual HostVector diagonal(const HostVector& x) = 0;

  /// As in Objective, or empty.
  virtual HostVector pull_of_bend(const HostVector& /*x*/, const HostVector& /*step*/) { return {}; }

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
  HostVector pull_of_bend(const HostVector& x, const HostVector& step) override;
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

}  // namespace hf
