#pragma once

// The scalar side of conjugate gradients: step lengths, stop tests and the snapshot schedule.
// It runs in backend memory, on one CPU or GPU thread, so that the loop never waits for the host.
// Source: Martens, "Deep learning via Hessian-free optimization", ICML 2010, sections 4.4 to 4.6.

#include <cmath>

#include "hf/api/types.hpp"
#include "hf/core/base/portable.hpp"

namespace hf::cg {

enum class Exit { running, residual, progress, step_limit, negative_curvature, not_finite };

/// CG solves A x = b. Its residual is r = b - A x, z is r after the preconditioner, and p is the direction.
/// Every field is a double, so that the whole is one f64 tensor and each field can be an operand.
struct Scalars {
  // Written by the vector operations.
  double shift;  ///< A is the operator plus this multiple of the identity.
  double b_dot_b;
  double p_dot_ap;
  double r_dot_r;  ///< This and the next two are the `sums` of op::CgAdvance.
  double x_dot_b;
  double x_dot_r;
  double r_dot_z;
  // Written by the control.
  double last_r_dot_z;
  double alpha;
  double beta;
  double steps;
  double snapshot_slot;  ///< Where to keep the current iterate, or -1.
  double snapshots_taken;
  double exit;
  double running;  ///< The loop's condition.
};

inline constexpr Index scalar_count = sizeof(Scalars) / sizeof(double);

struct Limits {
  Index max_steps = 250;
  double residual_tolerance = 0;     ///< Stop at |r| <= this |b|.
  double progress_tolerance = 5e-4;  ///< Stop when a step gains less than this share of phi. 0: never.
  double gain_tolerance = 0;  ///< Stop when a step gains less than this share of the mean step. 0: never.
  double least_gain = 0;      ///< Stop when as many steps like the last would gain less than this. 0: never.
  bool obey_stop_tests = true;    ///< Benchmarks compute the tests, and run on to max_steps.
  bool is_preconditioned = true;  ///< Otherwise z is r.
};

/// A warm start from x0 is a step before the first, of length 1 from 0 along p = x0. So the loop takes it
/// like any other, and a solve needs next to nothing outside its loop.
enum class Phase { begin, begin_warm, choose_step_length, finish_step };

/// Whether an iterate is one of the ceil(1.3^j) that backtracking may return to.
/// One thread runs this in every step, so the loop is kept to a product and a comparison.
HF_PORTABLE inline bool is_snapshot_step(Index step) {
  const auto last = static_cast<double>(step);
  double power = 1;
  while (power <= last - 1) power *= 1.3;
  return power <= last;
}

/// `history[i]` is phi after i steps. The test looks back a tenth of the run, and at least 10 steps.
HF_PORTABLE inline bool progress_has_slowed(const double* history, Index step, double tolerance) {
  const Index window = step / 10 > 10 ? step / 10 : 10;
  if (tolerance == 0 || step <= window || history[step] >= 0) return false;
  return (history[step] - history[step - window]) / history[step] < tolerance * static_cast<double>(window);
}

/// The test of Nash and Sofer, "Assessing a search direction within a truncated-Newton method" (1990).
HF_PORTABLE inline bool gain_is_small(const double* history, Index step, const Limits& limits) {
  if ((limits.gain_tolerance == 0 && limits.least_gain == 0) || step == 0) return false;
  return static_cast<double>(step) * (history[step - 1] - history[step]) <
         limits.least_gain - limits.gain_tolerance * history[step];
}

HF_PORTABLE inline Exit stop_test(const Scalars& s, const double* history, const Limits& limits) {
  const auto step = static_cast<Index>(s.steps);
  if (!std::isfinite(history[step]) || !std::isfinite(s.r_dot_z)) return Exit::not_finite;
  const double tolerance = limits.residual_tolerance;
  const bool solved = s.b_dot_b == 0 || s.r_dot_r <= tolerance * tolerance * s.b_dot_b;
  const bool slowed =
      progress_has_slowed(history, step, limits.progress_tolerance) || gain_is_small(history, step, limits);
  if (solved && limits.obey_stop_tests) return Exit::residual;
  if (slowed && limits.obey_stop_tests) return Exit::progress;
  return step < limits.max_steps ? Exit::running : Exit::step_limit;
}

HF_PORTABLE inline void set_exit(Scalars& s, Exit exit) {
  s.exit = static_cast<double>(static_cast<int>(exit));
  s.running = exit == Exit::running ? 1 : 0;
}

/// Records phi(x) = x'Ax / 2 - b'x, which is -x'(b + r) / 2, and decides whether to go on.
HF_PORTABLE inline void judge_iterate(Scalars& s, double* history, const Limits& limits) {
  history[static_cast<Index>(s.steps)] = -(s.x_dot_b + s.x_dot_r) / 2;
  s.last_r_dot_z = s.r_dot_z;
  set_exit(s, stop_test(s, history, limits));
}

/// A failed step gets length 0, so that the rest of the loop body leaves the iterate as it is.
HF_PORTABLE inline void choose_step_length(Scalars& s) {
  s.snapshot_slot = -1;
  s.alpha = s.beta = 0;
  if (s.steps < 0) {
    s.alpha = 1;
    return;
  }
  if (s.p_dot_ap <= 0) return set_exit(s, Exit::negative_curvature);
  const double alpha = s.r_dot_z / s.p_dot_ap;
  if (!std::isfinite(alpha) || !std::isfinite(s.p_dot_ap)) return set_exit(s, Exit::not_finite);
  s.alpha = alpha;
}

HF_PORTABLE inline void finish_step(Scalars& s, double* history, const Limits& limits) {
  if (s.running == 0) return;
  s.steps += 1;
  s.beta = s.steps > 0 ? s.r_dot_z / s.last_r_dot_z : 0;
  judge_iterate(s, history, limits);
  if (s.running != 0 && s.steps > 0 && is_snapshot_step(static_cast<Index>(s.steps)))
    s.snapshot_slot = s.snapshots_taken++;
}

/// From x = 0, where r is b.
HF_PORTABLE inline void begin(Scalars& s, double* history, const Limits& limits) {
  s.steps = s.snapshots_taken = s.x_dot_b = s.x_dot_r = 0;
  s.r_dot_r = s.b_dot_b;
  if (!limits.is_preconditioned) s.r_dot_z = s.r_dot_r;
  judge_iterate(s, history, limits);
}

HF_PORTABLE inline void begin_warm(Scalars& s) {
  s.steps = -1;
  s.snapshots_taken = 0;
  set_exit(s, Exit::running);
}

HF_PORTABLE inline void control(Phase phase, Scalars& s, double* history, const Limits& limits) {
  if (!limits.is_preconditioned) s.r_dot_z = s.r_dot_r;
  switch (phase) {
    case Phase::begin: return begin(s, history, limits);
    case Phase::begin_warm: return begin_warm(s);
    case Phase::choose_step_length: return choose_step_length(s);
    case Phase::finish_step: return finish_step(s, history, limits);
  }
}

}  // namespace hf::cg
