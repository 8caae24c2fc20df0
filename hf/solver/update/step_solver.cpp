#include "hf/solver/update/step_solver.hpp"

#include "hf/core/backend/dry_run.hpp"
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

/// Solves for further right-hand sides. Those of geodesic corrections lie mostly along stiff directions,
/// which gain far more than the step itself does. So the stop test is not relative to their own gain.
class FurtherSolver {
 public:
  FurtherSolver(const Variables& variables, LinearOperator* curvature, LinearOperator* preconditioner,
                Index steps)
      : backend_(variables.backend),
        rhs_(variables.make_vector()),
        cg_(backend_, {curvature, preconditioner, rhs_, variables.mask},
            {.max_steps = steps,
             .progress_tolerance = 0,
             .warm_start = 0,
             .backtracking = false,
             .least_gain = 1e-3}) {}

  /// As StepSolver::solve_for.
  CgResult solve(const Tensor& rhs, double shift, double fall, const Tensor& solution) {
    backend_.run(op::Scale{rhs, rhs_, 1 / std::sqrt(fall)});
    CgResult result = cg_.solve(shift);
    backend_.run(op::Scale{result.last().x, solution, std::sqrt(fall)});
    return result;
  }

 private:
  Backend& backend_;
  Buffer rhs_;
  ConjugateGradient cg_;
};

/// Preconditioned conjugate gradients, which need nothing of G but its products (Martens 2010). With a
/// Cholesky factor of the whole matrix as the preconditioner, the first step is the exact solution, and
/// further ones mend the factor's rounding. When corrections take many steps, it moves on to the settings'
/// next sketch.
class CgSolver final : public StepSolver {
 public:
  CgSolver(const Variables& variables, QuadraticModel& model, ProblemShape shape, SolverSettings settings)
      : variables_(variables), model_(model), shape_(std::move(shape)), settings_(std::move(settings)) {
    build();
  }

  Tensor gradient_squares() const override {
    return preconditioner_ ? preconditioner_->gradient_squares() : Tensor{};
  }

  void prepare(Index update, double shift) override {
    strengthen();
    spare_steps_ = 0;
    if (preconditioner_) preconditioner_->prepare(update, shift);
  }

  CgResult solve(double shift) override { return counted(cg_->solve(shift)); }

  void solve_for(const Tensor& rhs, double shift, double fall, const Tensor& solution) override {
    counted(further_->solve(rhs, shift, fall, solution));
    if (!wants_next_sketch()) return;
    wanted_sketch_ = sketch_ + 1;
    forget_solution();
  }

  bool is_exact() const override {
    const Linearization& parts = model_.linearization;
    if (settings_.preconditioner == Preconditioner::cholesky && (parts.matrix || parts.root)) return true;
    return settings_.follows_geodesics &&
           settings_.sketches[sketch_] == Sketch{jacobian_rows(shape_, model_.cases)};
  }

  // The probe has the same signs each time, so that the weight decay can come to rest.
  double effective_parameters(double shift) override {
    model_.linearization.noise->draw_gradient_noise(variables_.values, settings_.seed, trace_->probe);
    variables_.zero_frozen(trace_->probe);
    return -2 * counted(trace_->solve(shift)).last().phi;
  }

  void forget_solution() override { cg_->forget_solution(); }
  void forget_curvature() override {
    if (preconditioner_) preconditioner_->forget();
  }

  void archive(const Archive& state) override {
    state("sketch", wanted_sketch_);
    if (state.reads()) strengthen();
    cg_->archive(state.within("cg"));
    if (preconditioner_) preconditioner_->archive(state.within("preconditioner"));
  }

 private:
  void build() {
    LinearOperator* curvature = model_.linearization.curvature;
    preconditioner_.reset();
    preconditioner_ = make_preconditioner(variables_, model_.linearization, shape_, settings_, sketch_);
    cg_.emplace(variables_.backend,
                CgProblem{curvature, preconditioner_.get(), model_.descent, variables_.mask}, settings_.cg);
    if (settings_.tunes_weight_decay) trace_.emplace(variables_, curvature, preconditioner_.get());
    if (settings_.follows_geodesics)
      further_.emplace(variables_, curvature, preconditioner_.get(), settings_.cg.max_steps);
  }

  void strengthen() {
    const std::size_t before = sketch_;
    while (sketch_ < wanted_sketch_ && can_afford(sketch_ + 1)) ++sketch_;
    if (sketch_ != before) build();
  }

  bool can_afford(std::size_t sketch) const {
    if (sketch >= settings_.sketches.size() || !model_.linearization.has_memory_for) return false;
    DryRun counter;
    const Buffer values = Buffer::like(counter, variables_.values);
    make_preconditioner({counter, values, variables_.mask ? Tensor(values) : Tensor{}},
                        {.make_sampler = [](Index /*cases*/) { return nullptr; }}, shape_, settings_, sketch);
    return model_.linearization.has_memory_for(counter.peak_bytes(), settings_.sketches[sketch].cases);
  }

  // A sketch of enough rank leaves CG two or three steps.
  CgResult counted(CgResult result) {
    constexpr Index short_solve = 3;
    model_.products += result.products;
    spare_steps_ += std::max<Index>(result.last().step - short_solve, 0);
    return result;
  }

  // The next sketch is worth having once the spare steps of one update take as long as its further work does.
  // That work is in large matrix products, which run about three times as fast.
  bool wants_next_sketch() const {
    constexpr double speed_of_large_products = 3;
    const std::vector<Sketch>& sketches = settings_.sketches;
    return sketch_ + 1 < sketches.size() &&
           static_cast<double>(spare_steps_) * work_of_cg_step(shape_, model_.cases, sketches[sketch_]) *
                   speed_of_large_products >
               work_of(shape_, sketches[sketch_ + 1]) - work_of(shape_, sketches[sketch_]);
  }

  Variables variables_;
  QuadraticModel& model_;
  ProblemShape shape_;
  SolverSettings settings_;
  std::size_t sketch_ = 0, wanted_sketch_ = 0;
  Index spare_steps_ = 0;  ///< In this update.
  std::unique_ptr<ApproximateInverse> preconditioner_;
  std::optional<ConjugateGradient> cg_;
  std::optional<TraceEstimator> trace_;
  std::optional<FurtherSolver> further_;
};

}  // namespace

std::unique_ptr<StepSolver> make_step_solver(const Variables& variables, QuadraticModel& model,
                                             const ProblemShape& shape, const SolverSettings& settings) {
  return std::make_unique<CgSolver>(variables, model, shape, settings);
}

std::unique_ptr<ApproximateInverse> make_preconditioner(const Variables& variables,
                                                        const Linearization& linearization,
                                                        const ProblemShape& shape,
                                                        const SolverSettings& settings, std::size_t sketch) {
  Backend& backend = variables.backend;
  const Sketch size = settings.sketches[sketch];
  const auto sampling = [&] {
    return LayerSampling{shape.matrices,   linearization.make_sampler(size.cases),
                         size.cases,       shape.steps,
                         variables.values, settings.seed};
  };
  switch (settings.preconditioner) {
    case Preconditioner::diagonal:
      if (!linearization.diagonal) return std::make_unique<DiagonalPreconditioner>(backend, variables.values);
      return std::make_unique<JacobiPreconditioner>(backend, linearization.diagonal,
                                                    linearization.damping_diagonal);
    case Preconditioner::kronecker:
      return std::make_unique<KroneckerPreconditioner>(backend, sampling(), settings.refresh_period,
                                                       linearization.diagonal);
    case Preconditioner::low_rank:
      if (size.rank > 0) return std::make_unique<LowRankPreconditioner>(backend, sampling(), size.rank);
      [[fallthrough]];
    case Preconditioner::cholesky:
      if (linearization.matrix)
        return std::make_unique<CholeskyPreconditioner>(backend, linearization.matrix,
                                                        linearization.damping_diagonal);
      if (linearization.root) return std::make_unique<WoodburyPreconditioner>(backend, linearization.root);
      return std::make_unique<SketchedCholesky>(backend, sampling(), variables.mask);
    case Preconditioner::automatic:
    case Preconditioner::none: break;
  }
  return nullptr;
}

}  // namespace hf
