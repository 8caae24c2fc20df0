#pragma once

#include "hf/solver/precondition/preconditioner.hpp"
#include "hf/solver/update/settings.hpp"

namespace hf {

/// How the cost changes with a step p, to second order: m(p) = g'p + p'Gp / 2, where g is the cost's
/// gradient.
struct QuadraticModel {
  explicit QuadraticModel(const Variables& variables)
      : vectors(variables.backend),
        descent(variables.make_vector()),
        scratch{variables.make_vector(), variables.make_vector()} {}

  Vectors vectors;
  Buffer descent;  ///< -g, with zeros for the frozen parameters.
  std::array<Buffer, 2> scratch;
  Linearization linearization{};
  Index cases = 0;                ///< In the curvature batch.
  bool samples_gradient = false;  ///< If so, a small gradient does not prove a minimum.
  Index products = 0;             ///< With G, since the run began.
};

/// Finds the step that minimises the damped model, by solving (G + shift I) p = -g.
class StepSolver : Immovable {
 public:
  virtual ~StepSolver() = default;

  /// Where it wants the `squares` of Objective::gradient, if it does.
  virtual Tensor gradient_squares() const = 0;
  /// Comes once in each update, when the model is known, and before any solve.
  virtual void prepare(Index update, double shift) = 0;
  /// The last iterate is the solution. Earlier ones are shorter steps to fall back on.
  virtual CgResult solve(double shift) = 0;

  /// Writes (G + shift I)^-1 rhs, so precisely that the error is worth a tiny share of that fall in the cost.
  /// Only a solver whose settings follow geodesics is asked.
  virtual void solve_for(const Tensor& rhs, double shift, double fall, const Tensor& solution) = 0;
  /// Whether it has factorised G + shift I itself.
  virtual bool is_exact() const = 0;
  /// An estimate of trace(G (G + shift I)^-1): how many directions in the parameters the data decides. Only a
  /// solver whose settings tune the weight decay is asked.
  virtual double effective_parameters(double shift) = 0;

  // After a step that was of no use, these keep the next solve from building on it.
  virtual void forget_solution() = 0;
  virtual void forget_curvature() = 0;

  /// What it carries from one update to the next.
  virtual void archive(const Archive& state) = 0;
};

/// The model must outlive it, and keep its linearisation.
std::unique_ptr<StepSolver> make_step_solver(const Variables& variables, QuadraticModel& model,
                                             const ProblemShape& shape, const SolverSettings& settings);

/// With that one of the settings' sketches. Null for none.
std::unique_ptr<ApproximateInverse> make_preconditioner(const Variables& variables,
                                                        const Linearization& linearization,
                                                        const ProblemShape& shape,
                                                        const SolverSettings& settings,
                                                        std::size_t sketch = 0);

}  // namespace hf
