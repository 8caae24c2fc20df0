#include "hf/solver/update/step_solver.hpp"

#include "hf/solver/linear/conjugate_gradient.hpp"
#include "hf/solver/precondition/kronecker.hpp"
#include "hf/solver/precondition/low_rank.hpp"
#include "hf/solver/precondition/preconditioner.hpp"
#include "hf/solver/precondition/sketched_cholesky.hpp"

namespace hf {
namespace {

/// Hutchinson's estimator of a trace ("A stochastic estimator of the trace of the influence matrix for
/// Laplacian smoothing splines", 1989). For a random b whose covariance is G,
///
///     trace(G (G + shift I)^-1) = E[b' (G + shift I)^-1 b],
///
/// which is -2 phi at CG's solution. One b is good to about sqrt(2 / trace).
class TraceEstimator {
 public:
  // Without reorthogonalisation the estimate, and so the whole fit, would follow how the sums over chunks and
  // ranks are rounded.
  TraceEstimator(const Variables& variables, LinearOperator* curvature, LinearOperator* preconditioner)
      : probe(variables.make_vector()),
        steadied_(variables.backend, preconditioner, probe, most_steps),
        cg_(variables.backend, {curvature, &steadied_, probe, variables.mask},
            {.max_steps = most_steps, .warm_start = 0, .backtracking = false, .gain_tolerance = 0.02}) {}

  CgResult solve(double shift) {
    steadied_.restart();
    return cg_.solve(shift);
  }

  Buffer probe;  ///< b

 private:
  static constexpr Index most_steps = 50;

  Reorthogonalizer steadied_;
  ConjugateGradient cg_;
};

/// Preconditioned conjugate gradients, which need nothing of G but its products (Martens 2010). With a
/// Cholesky factor of the whole matrix as the preconditioner, the first step is the exact solution, and
/// further ones mend the factor's rounding.
class CgSolver final : public StepSolver {
 public:
  CgSolver(const Variables& variables, QuadraticModel& model, const ProblemShape& shape,
           const SolverSettings& settings)
      : preconditioner_(make_preconditioner(variables, model.linearization, shape, settings)),
        is_exact_(settings.preconditioner == Preconditioner::cholesky && model.linearization.matrix),
        variables_(variables),
        model_(model),
        seed_(settings.seed),
        cg_(variables.backend,
            {model.linearization.curvature, preconditioner_.get(), model.descent, variables.mask},
            settings.cg) {
    if (settings.tunes_weight_decay)
      trace_.emplace(variables, model.linearization.curvature, preconditioner_.get());
  }

  Tensor gradient_squares() const override {
    return preconditioner_ ? preconditioner_->gradient_squares() : Tensor{};
  }

  void prepare(Index update, double shift) override {
    if (preconditioner_) preconditioner_->prepare(update, shift);
  }

  CgResult solve(double shift) override { return counted(cg_.solve(shift)); }

  LinearOperator* exact_inverse() override { return is_exact_ ? preconditioner_.get() : nullptr; }

  // The probe has the same signs each time, so that the weight decay can come to rest.
  double effective_parameters(double shift) override {
    model_.linearization.noise->draw_gradient_noise(variables_.values, seed_, trace_->probe);
    variables_.zero_frozen(trace_->probe);
    return -2 * counted(trace_->solve(shift)).last().phi;
  }

  void forget_solution() override { cg_.forget_solution(); }
  void forget_curvature() override {
    if (preconditioner_) preconditioner_->forget();
  }

  void archive(const Archive& state) override {
    cg_.archive(state.within("cg"));
    if (preconditioner_) preconditioner_->archive(state.within("preconditioner"));
  }

 private:
  CgResult counted(CgResult result) {
    model_.products += result.products;
    return result;
  }

  std::unique_ptr<ApproximateInverse> preconditioner_;
  bool is_exact_;
  Variables variables_;
  QuadraticModel& model_;
  std::uint64_t seed_;
  ConjugateGradient cg_;
  std::optional<TraceEstimator> trace_;
};

}  // namespace

std::unique_ptr<StepSolver> make_step_solver(const Variables& variables, QuadraticModel& model,
                                             const ProblemShape& shape, const SolverSettings& settings) {
  return std::make_unique<CgSolver>(variables, model, shape, settings);
}

std::unique_ptr<ApproximateInverse> make_preconditioner(const Variables& variables,
                                                        const Linearization& linearization,
                                                        const ProblemShape& shape,
                                                        const SolverSettings& settings) {
  Backend& backend = variables.backend;
  const auto sampling = [&] {
    return LayerSampling{shape.matrices,         linearization.make_sampler(settings.sampled_cases),
                         settings.sampled_cases, shape.steps,
                         variables.values,       settings.seed};
  };
  switch (settings.preconditioner) {
    case Preconditioner::diagonal:
      if (!linearization.diagonal) return std::make_unique<DiagonalPreconditioner>(backend, variables.values);
      return std::make_unique<JacobiPreconditioner>(backend, linearization.diagonal,
                                                    linearization.damping_diagonal);
    case Preconditioner::kronecker: return std::make_unique<KroneckerPreconditioner>(backend, sampling());
    case Preconditioner::low_rank: return std::make_unique<LowRankPreconditioner>(backend, sampling());
    case Preconditioner::cholesky:
      if (!linearization.matrix)
        return std::make_unique<SketchedCholesky>(backend, sampling(), variables.mask);
      return std::make_unique<CholeskyPreconditioner>(backend, linearization.matrix,
                                                      linearization.damping_diagonal);
    case Preconditioner::automatic:
    case Preconditioner::none: break;
  }
  return nullptr;
}

}  // namespace hf
