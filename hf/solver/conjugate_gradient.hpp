#pragma once

#include <vector>

#include "hf/core/buffer.hpp"
#include "hf/solver/archive.hpp"
#include "hf/solver/linear_operator.hpp"
#include "hf/solver/summary.hpp"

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

/// Preconditioned conjugate gradients that stay in backend memory: the host reads once, after the loop.
/// One object solves the same problem again and again, as the contents of its tensors change.
class ConjugateGradient {
 public:
  /// For benchmarks, `ignored` computes the stop tests and still runs every step.
  enum class StopTests { obeyed, ignored };

  ConjugateGradient(Backend& backend, const CgProblem& problem, const CgSettings& settings,
                    StopTests stop_tests = StopTests::obeyed);
  ConjugateGradient(const ConjugateGradient&) = delete;
  ConjugateGradient& operator=(const ConjugateGradient&) = delete;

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

}  // namespace hf
