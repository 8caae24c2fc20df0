#include "hf/solver/linear/conjugate_gradient.hpp"

#include <algorithm>
#include <cstring>

#include "hf/core/backend/transfer.hpp"

namespace hf {
namespace {

using cg::Scalars;

std::vector<Index> snapshot_steps(const CgSettings& settings) {
  std::vector<Index> steps;
  for (Index step = 1; settings.backtracking && step < settings.max_steps; ++step) {
    if (cg::is_snapshot_step(step)) steps.push_back(step);
  }
  return steps;
}

}  // namespace

ConjugateGradient::ConjugateGradient(Backend& backend, const CgProblem& problem, const CgSettings& settings,
                                     StopTests stop_tests)
    : backend_(backend),
      problem_(problem),
      settings_(settings),
      limits_{settings.max_steps,
              std::max(settings.residual_tolerance, epsilon(problem.b.dtype)),
              settings.progress_tolerance,
              settings.gain_tolerance,
              settings.least_gain,
              stop_tests == StopTests::obeyed,
              problem.preconditioner != nullptr},
      state_(backend, DType::f64, 1, cg::scalar_count + settings.max_steps + 1),
      x_(Buffer::like(backend, problem.b)),
      r_(Buffer::like(backend, problem.b)),
      z_(problem.preconditioner != nullptr ? Buffer::like(backend, problem.b) : Buffer()),
      p_(Buffer::like(backend, problem.b)),
      ap_(Buffer::like(backend, problem.b)),
      snapshot_steps_(snapshot_steps(settings)),
      snapshots_(backend, problem.b.dtype, std::ssize(snapshot_steps_), problem.b.cols) {
  const bool recordable = problem.matrix->can_be_recorded() &&
                          (problem.preconditioner == nullptr || problem.preconditioner->can_be_recorded());
  const auto body = [this] { step(); };
  const Tensor running = scalar(&Scalars::running);
  loop_ = recordable ? backend.make_loop(running, body) : backend.make_host_loop(running, body);
}

CgResult ConjugateGradient::solve(double shift) {
  const bool warm = has_solution_ && settings_.warm_start > 0;
  has_solution_ = false;
  start(shift, warm);
  loop_();
  CgResult result = read_result();
  result.products += warm ? 1 : 0;
  // A start from a stale solution can be worse than none by more than a few steps mend. The ratio would then
  // blame the damping, and more damping makes the next such start worse still.
  if (warm && !(result.last().phi < 0)) {
    const Index wasted = result.products;
    result = solve(shift);
    result.products += wasted;
  }
  has_solution_ = result.exit != CgExit::not_finite;
  return result;
}

// ap = A vector
void ConjugateGradient::multiply(const Tensor& vector) {
  problem_.matrix->apply(vector, ap_);
  backend_.run(op::CgShift{vector, scalar(&Scalars::shift), problem_.mask, ap_, scalar(&Scalars::p_dot_ap)});
}

// Returns z = M^-1 r, and sets r'z. Without a preconditioner, the control takes r'r for that.
Tensor ConjugateGradient::precondition() {
  if (!z_) return r_;
  problem_.preconditioner->apply(r_, z_);
  if (problem_.mask) backend_.run(op::Multiply{z_, problem_.mask, z_});
  backend_.run(op::Dot{r_, z_, scalar(&Scalars::r_dot_z)});
  return z_;
}

void ConjugateGradient::start(double shift, bool warm) {
  backend_.run(op::Fill{scalar(&Scalars::shift), shift});
  backend_.run(op::Copy{problem_.b, r_});
  backend_.run(op::Dot{problem_.b, problem_.b, scalar(&Scalars::b_dot_b)});
  backend_.run(op::Scale{warm ? Tensor(x_) : precondition(), p_, warm ? settings_.warm_start : 1});
  backend_.run(op::Fill{x_, 0});
  backend_.run(op::CgControl{warm ? cg::Phase::begin_warm : cg::Phase::begin, limits_, scalars(), history()});
}

void ConjugateGradient::step() {
  using Part = op::CgStep::Part;
  const auto run = [&](Part part, const Tensor& z) {
    backend_.run(op::CgStep{part, limits_, problem_.b, problem_.mask, x_, r_, p_, ap_, z, snapshots_,
                            scalars(), history()});
  };
  problem_.matrix->apply(p_, ap_);
  if (!z_) return run(Part::whole, {});
  run(Part::before_preconditioner, {});
  problem_.preconditioner->apply(r_, z_);
  run(Part::after_preconditioner, z_);
}

CgResult ConjugateGradient::read_result() {
  const Matrix state = to_matrix(backend_, state_);
  Scalars last{};
  std::memcpy(&last, state.data(), sizeof last);
  const auto phi_after = [&](Index step) { return state(0, cg::scalar_count + step); };
  const auto steps = static_cast<Index>(last.steps);

  CgResult result{.products = steps, .iterates = {}};
  for (Index slot = 0; slot < snapshots_.rows && snapshot_steps_[slot] < steps; ++slot) {
    result.iterates.push_back(
        {snapshot_steps_[slot], phi_after(snapshot_steps_[slot]), snapshots_.slice_rows(slot, 1)});
  }
  result.iterates.push_back({steps, phi_after(steps), x_});

  if (last.b_dot_b == 0) {  // The answer is 0, wherever the warm start was.
    backend_.run(op::Fill{x_, 0});
    result.iterates.back().phi = 0;
    return result;
  }
  switch (static_cast<cg::Exit>(static_cast<int>(last.exit))) {
    case cg::Exit::residual: result.exit = confirm_residual(last.b_dot_b, result.products); break;
    case cg::Exit::progress: result.exit = CgExit::progress; break;
    case cg::Exit::step_limit: result.exit = CgExit::step_limit; break;
    case cg::Exit::negative_curvature:
      result.exit = CgExit::negative_curvature;
      ++result.products;
      break;
    default: result.exit = CgExit::not_finite;
  }
  return result;
}

// The loop updates its residual by recursion, and that goes on shrinking after the true one has stopped.
// So a tolerance is only claimed once b - Ax has been computed afresh.
CgExit ConjugateGradient::confirm_residual(double b_dot_b, Index& products) {
  const double tolerance = settings_.residual_tolerance;
  if (tolerance < epsilon(x_.dtype)) return CgExit::rounding;
  multiply(x_);
  ++products;
  backend_.run(op::Distance{problem_.b, ap_, scalar(&Scalars::r_dot_r)});
  const bool reached = backend_.read(scalar(&Scalars::r_dot_r)) <= tolerance * std::sqrt(b_dot_b);
  return reached ? CgExit::residual : CgExit::rounding;
}

}  // namespace hf
