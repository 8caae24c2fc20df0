#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "hf/api/summary.hpp"
#include "hf/core/backend/buffer.hpp"
#include "hf/solver/linear/archive.hpp"
#include "hf/solver/linear/linear_operator.hpp"

namespace hf {

/// The system (matrix + shift I) x = b, restricted to the entries where the optional mask is 1.
struct CgProblem {
  LinearOperator* matrix = nullptr;
  LinearOperator* preconditioner = nullptr;  ///< Optional. Applies the inverse.
  Tensor b;                                  ///< Zero wherever the mask is.
  Tensor mask{};
};

/// As in CgOptions, with the values of Martens 2010.
struct CgSettings {
  Index max_steps = 250;
  double progress_tolerance = 5e-4;
  double residual_tolerance = 0;
  double warm_start = 0.95;
  bool backtracking = true;
  double gain_tolerance = 0;
  double least_gain = 0;  ///< As in cg::Limits.
};

struct CgIterate {
  Index step = 0;
  double phi = 0;  ///< x'(matrix + shift I)x / 2 - b'x
  Tensor x;
};

struct CgResult {
  CgExit exit = CgExit::residual;
  Index products = 0;
  /// The snapshots kept for backtracking, and then the last iterate. Valid until the next solve.
  std::vector<CgIterate> iterates;

  const CgIterate& last() const { return iterates.back(); }
};

/// Preconditioned conjugate gradients (Hestenes and Stiefel, 1952), which minimise phi(x) = x'Ax / 2 - b'x.
/// With the residual r = b - Ax and z = M^-1 r, each step is
///
///     alpha = r'z / p'Ap,    x += alpha p,    r -= alpha Ap,    p = z + (new r'z / old r'z) p.
///
/// All of that stays in backend memory, and the host reads once, after the loop.
/// One object solves the same problem again and again, as the contents of its tensors change.
class ConjugateGradient : Immovable {
 public:
  /// For benchmarks, `ignored` computes the stop tests and still runs every step.
  enum class StopTests { obeyed, ignored };

  ConjugateGradient(Backend& backend, const CgProblem& problem, const CgSettings& settings,
                    StopTests stop_tests = StopTests::obeyed);

  CgResult solve(double shift);

  /// Makes the next solve start from zero.
  void forget_solution() { has_solution_ = false; }

  void archive(const Archive& state) {
    state("has_solution", has_solution_);
    if (has_solution_ && settings_.warm_start > 0) state.tensor("solution", x_);
  }

 private:
  Tensor scalars() const { return state_.slice_cols(0, cg::scalar_count); }
  Tensor scalar(double cg::Scalars::*field) const { return op::cg_scalar(state_, field); }
  Tensor history() const { return state_.slice_cols(cg::scalar_count, limits_.max_steps + 1); }
  void multiply(const Tensor& vector);
  Tensor precondition();
  void start(double shift, bool warm);
  void step();
  CgResult read_result();
  CgExit confirm_residual(double b_dot_b, Index& products);

  Backend& backend_;
  CgProblem problem_;
  CgSettings settings_;
  cg::Limits limits_;
  Buffer state_;  ///< cg::Scalars and then the history of phi, so that one copy reads both.
  Buffer x_, r_, z_, p_, ap_;
  std::vector<Index> snapshot_steps_;
  Buffer snapshots_;
  Loop loop_;
  bool has_solution_ = false;
};

/// Wraps a preconditioner, and in exact arithmetic changes nothing. Rounding lets CG's residuals
/// drift back into directions that it has dealt with, and over some tens of steps that grows from the last
/// digit to the third (Paige, 1976). This takes the earlier z_j = M^-1 r_j out again:
///
///     z = M^-1 r - sum_j z_j (z_j' r) / (z_j' r_j)
class Reorthogonalizer final : public LinearOperator {
 public:
  /// `inverse` may be null. The first steps matter most, so a large net keeps only those.
  Reorthogonalizer(Backend& backend, LinearOperator* inverse, const Tensor& like, Index steps)
      : backend_(backend),
        inverse_(inverse),
        earlier_(backend, like.dtype, std::clamp<Index>((Index{1} << 24) / like.cols, 1, steps), like.cols),
        count_(backend, DType::f64, 1, 1) {}

  /// Comes before each solve.
  void restart() { backend_.run(op::Fill{count_, 0}); }

  void apply(const Tensor& residual, const Tensor& z) override {
    inverse_ != nullptr ? inverse_->apply(residual, z) : backend_.run(op::Copy{residual, z});
    backend_.run(op::CgOrthogonalize{residual, z, earlier_, count_});
  }

  bool can_be_recorded() const override { return true; }

 private:
  Backend& backend_;
  LinearOperator* inverse_;
  Buffer earlier_;  ///< z_j / sqrt(z_j' r_j)
  Buffer count_;
};

}  // namespace hf
