#pragma once

// From the user's options, which leave most things open, to the solver's settings, which leave nothing open.

#include "hf/api/options.hpp"
#include "hf/solver/linear/conjugate_gradient.hpp"
#include "hf/solver/update/sketches.hpp"

namespace hf {

/// The limit of a run whose options give none.
inline constexpr Index usual_max_updates = 200;
/// On a small batch, a refresh of the Kronecker factors costs about half an update.
inline constexpr Index usual_refresh_period = 5;

/// Throw an InputError that names the field and its value.
void validate(const CgOptions& options);
void validate(const TrainOptions& options);

/// 0 for each frozen parameter, and 1 for the others. Throws InputError for a range beyond them.
std::vector<double> free_parameters(const std::vector<ParameterRange>& frozen, Index size);

inline bool is_first_order(Method method) { return method == Method::adam || method == Method::sgd; }

/// Whether the weight decay is tuned. The options decide or, if they leave it open, whether the data suits
/// that.
bool tunes_weight_decay(const TrainOptions& options, bool suits_data);

/// The Levenberg-Marquardt rule: the damping is multiplied by `lower` after a step whose reduction ratio is
/// above `good_ratio`, and by `raise` after one below `poor_ratio`. The values are those of Martens, "Deep
/// learning via Hessian-free optimization", ICML 2010, section 4.1.
struct DampingRule {
  double good_ratio = 0.75, lower = 2.0 / 3;
  double poor_ratio = 0.25, raise = 1.5;
  /// Damping with a smaller share of the model's curvature changes no step, so it is not lowered further.
  double least_share = 0;
  /// In place of `lower` once steps follow geodesics, since they can then be far longer.
  double lower_if_corrected = 0.5;
};

/// The settings of a Hessian-free run. They depend on sizes alone, and not on the device.
struct SolverSettings {
  Preconditioner preconditioner = Preconditioner::none;
  std::vector<Sketch> sketches{{}};  ///< The preconditioner begins with the first.
  CgSettings cg{};
  DampingRule damping_rule{};
  DampingOptions damping{};
  Index refresh_period = usual_refresh_period;  ///< The most updates that Kronecker factors serve.
  BatchSizes batches{};                         ///< Neither halved nor doubled.
  int first_halvings = 0;
  Index most_cases_to_double = 0;   ///< As in ProblemShape, or 0 if the curvature batch keeps its size.
  bool validates_steps = false;     ///< Whether a step from a sample is also tried on the next one.
  bool follows_geodesics = false;   ///< Whether steps are corrected for the curving of the residuals.
  bool learns_step_length = false;  ///< As LineSearch::learn_length, while the curvature is sampled.
  double weight_decay = 0;          ///< At the start.
  bool tunes_weight_decay = false;
  std::uint64_t seed = 0;

  /// Far from a minimum, a sample points the same way as all the cases do (Byrd, Chin, Nocedal and Wu,
  /// "Sample size selection in optimization methods for machine learning", 2012). So a run may begin with
  /// both batches halved a few times. Once they are whole, the curvature batch alone may double.
  BatchSizes batches_after(int halvings, int doublings) const;
};

/// The options must be valid. Throws InputError if they ask for what the problem does not suit.
SolverSettings resolve(const ProblemShape& shape, const TrainOptions& options);

}  // namespace hf
