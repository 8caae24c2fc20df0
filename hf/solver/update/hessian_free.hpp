#pragma once

#include "hf/solver/update/geodesic.hpp"
#include "hf/solver/update/optimizer.hpp"

namespace hf {

/// Hessian-free optimization (Martens, "Deep learning via Hessian-free optimization", ICML 2010). An update
/// builds a quadratic model of the cost from the gradient g and the Gauss-Newton matrix G, solves
///
///     (G + (damping + weight decay) I) p = -g,
///
/// and searches along p. The parameters change only when a step lowers the cost.
class HessianFree final : public Optimizer {
 public:
  /// The objective must outlive it.
  HessianFree(Objective& objective, const Variables& variables, const SolverSettings& settings);

  UpdateOutcome update(Index number) override;
  void archive(const Archive& state) override;
  void multiply_damping(double factor) { region_.multiply_damping(factor); }
  Index products() const { return model_.products; }

 private:
  /// A step is judged in the next update, on batches that it was not made for.
  struct TakenStep {
    Candidate step;
    StepQuality quality;
    double fall = 0;       ///< In the cost, on its own gradient batch.
    double curvature = 0;  ///< p'(G + shift I)p, on its own curvature batch.
  };

  /// As in SolverSettings::batches_after.
  struct Batches {
    int halvings = 0;
    int next_halvings = 0;  ///< For the next update.
    int doublings = 0;
    int misled_steps = 0;  ///< Since the last doubling.
  };

  /// The weight decay's curvature is a multiple of the identity too.
  double shift() const { return region_.shift() + decay_.value(); }
  bool samples_curvature() const { return model_.cases < settings_.batches.gradient >> batches_.halvings; }
  bool can_double_curvature_batch() const {
    return batches_.halvings == 0 && samples_curvature() && model_.cases <= settings_.most_cases_to_double;
  }

  void resize_batches();
  void grow_batches();
  void double_curvature_batch();
  std::pair<Cost, double> compute_gradient();
  void notice_batch(double loss);
  double curvature_along(const Tensor& direction, double scale = 1);
  void judge(TakenStep last, const Cost& present, Index number);
  WeightDecay::Verdict review_weight_decay(Cost& present);
  std::optional<StopReason> take_step(const CgResult& solution, const Cost& before, bool looks_ahead,
                                      Update& record);
  bool needs_corrections(const Cost& present, double predicted_fall);
  std::optional<StopReason> confirm(StopReason stop);

  Objective& objective_;
  const Variables variables_;
  const ProblemShape shape_;
  const SolverSettings settings_;

  QuadraticModel model_;
  WeightDecay decay_;
  TrustRegion region_;
  LineSearch search_;
  std::unique_ptr<StepSolver> solver_;
  std::optional<GeodesicCorrector> corrector_;
  std::optional<double> trivial_loss_;
  std::optional<double> last_loss_;  ///< After the last update, on its batch.
  Batches batches_;
  std::optional<TakenStep> last_step_;
  Buffer own_step_;  ///< A step that is not among the solver's iterates: it is corrected, or from a
                     ///< checkpoint.
  bool corrects_;    ///< A net's steps are corrected from the time that they need it, and any other problem's
                     ///< always.
};

}  // namespace hf
