#pragma once

#include "hf/solver/update/line_search.hpp"
#include "hf/solver/update/trust_region.hpp"

namespace hf {

/// Geodesic acceleration, to any order. The usual step v takes the residuals r to be linear, and soon leaves
/// a curved valley of the loss. The step p that solves
///
///     J' r(w + p) + damping p = 0,
///
/// with the Jacobian J of the present parameters w, keeps the true residuals where the model put the linear
/// ones. The chord method (Kelley, "Iterative methods for linear and nonlinear equations", 1995) finds it
/// with the factorisation that gave v:
///
///     p <- p - (G + damping I)^-1 (J' r(w + p) + damping p).
///
/// Its first correction is the a / 2 of Transtrum and Sethna, "Improvements to the Levenberg-Marquardt
/// algorithm for nonlinear least-squares minimization", 2012. The later ones are mixed as by Anderson,
/// "Iterative procedures for nonlinear integral equations", 1965. Each costs about one gradient, and together
/// they let the damping fall by orders of magnitude.
///
/// If they find no lower cost, they follow a share t of v instead. The right-hand side is then (1 - t) g.
class GeodesicCorrector {
 public:
  /// All must outlive it.
  GeodesicCorrector(const Variables& variables, const QuadraticModel& model, const TrustRegion& region,
                    const WeightDecay& decay, const LineSearch& search);

  /// Returns the step with the lowest cost, which may be the plain one. Another one lies in `step`.
  Candidate correct(const Candidate& plain, const Cost& before, double predicted_fall, StepSolver& solver,
                    const Tensor& step);

 private:
  static constexpr Index memory = 5;

  /// Corrects that share of the plain step. It returns the lowest cost, and leaves its step in `step`.
  Cost follow(const Tensor& plain, double share, const Cost& before, double predicted_fall,
              StepSolver& solver, const Tensor& step);
  /// Writes the right-hand side of the equation minus the left-hand one, and returns the cost.
  Cost evaluate(double share);
  /// Makes the trial step the best mixture of the corrected steps so far, and returns whether there is one.
  bool mix(Index count);

  Variables variables_;
  const QuadraticModel& model_;
  const TrustRegion& region_;
  const WeightDecay& decay_;
  const LineSearch& search_;
  Buffer trial_, point_, defect_;
  Buffer corrections_, corrected_;  ///< The last few, in turn.
  Matrix products_;                 ///< Of those corrections with one another.
};

}  // namespace hf
