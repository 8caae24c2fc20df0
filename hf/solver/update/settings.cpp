#include "hf/solver/update/settings.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/base/require.hpp"

namespace hf {
namespace {

/// CG's history is allocated in advance, and no solve needs this many steps.
constexpr Index most_cg_steps = 1'000'000;

void at_least(std::string_view field, std::optional<Index> value, Index least) {
  if (value) require(*value >= least, "`{}` must be {} or more, not {}", field, least, *value);
}

void not_negative(std::string_view field, std::optional<double> value) {
  if (value)
    require(*value >= 0 && std::isfinite(*value), "`{}` must be a number of 0 or more, not {}", field,
            *value);
}

void positive(std::string_view field, std::optional<double> value) {
  if (value)
    require(*value > 0 && std::isfinite(*value), "`{}` must be a number above 0, not {}", field, *value);
}

void from_zero_to_one(std::string_view field, std::optional<double> value) {
  if (value) require(*value >= 0 && *value <= 1, "`{}` must be from 0 to 1, not {}", field, *value);
}

template <class T>
void in_order(std::string_view low_field, std::optional<T> low, std::string_view high_field,
              std::optional<T> high) {
  if (low && high)
    require(*low <= *high, "`{}` is {}, which is above `{}`, {}", low_field, *low, high_field, *high);
}

void validate(const DampingOptions& damping) {
  positive("damping.initial", damping.initial);
  positive("damping.minimum", damping.minimum);
  positive("damping.maximum", damping.maximum);
  in_order("damping.minimum", damping.minimum, "damping.maximum", damping.maximum);
  in_order("damping.minimum", damping.minimum, "damping.initial", damping.initial);
  in_order("damping.initial", damping.initial, "damping.maximum", damping.maximum);
}

void validate(const FirstOrderOptions& options) {
  positive("first_order.learning_rate", options.learning_rate);
  require(options.momentum >= 0 && options.momentum < 1,
          "`first_order.momentum` must be 0 or more and below 1, not {}", options.momentum);
  at_least("first_order.batch", options.batch, 1);
  at_least("first_order.pretraining", options.pretraining, 0);
}

constexpr Index highest_rank = 8192, least_curvature_batch = 4096;

// The curvature is multiplied ten times for each gradient, or in the classic method a hundred, and tolerates
// a smaller sample (Martens 2010, section 4.3).
BatchSizes first_batches(const ProblemShape& shape, const TrainOptions& options) {
  const Index gradient = std::min(options.gradient_batch.value_or(shape.cases), shape.cases);
  const Index usual = std::max(gradient / (options.method == Method::classic ? 8 : 4),
                               std::min(least_curvature_batch, ceil_div(16384, shape.steps)));
  return {gradient, std::min(options.curvature_batch.value_or(usual), gradient)};
}

/// A run that is given its damping goes on from another, and one with a target must know its whole loss.
/// Below a few times the least curvature batch, the products cost far more than the gradient, and a sample
/// would save little.
int first_halvings(const ProblemShape& shape, const TrainOptions& options) {
  if (shape.cases < 8 * least_curvature_batch || options.gradient_batch || options.curvature_batch ||
      options.damping.initial || options.target_loss)
    return 0;
  int halvings = 0;
  while (shape.cases >> (halvings + 1) >= least_curvature_batch) ++halvings;
  return halvings;
}

/// Fresh factors save updates, and lower the error on unseen cases. The smaller a share of the curvature
/// batch their sample is, the more often that is affordable.
Index refresh_period(Sketch sample, Index curvature_batch) {
  return std::clamp<Index>(ceil_div(10 * sample.cases, std::max<Index>(curvature_batch, 1)), 1,
                           usual_refresh_period);
}

/// The low-rank preconditioner is the quicker to a precise fit. With noise and weight decay, the Kronecker
/// one is as quick, and its models do as well on unseen cases: the two tied on the tables that
/// weight_decay.cpp names, and the concrete table decided.
Preconditioner best_preconditioner(const ProblemShape& shape, const TrainOptions& options, Index cases,
                                   bool has_decay) {
  if (options.method == Method::classic) return Preconditioner::diagonal;
  if (shape.matrices.empty()) return Preconditioner::none;
  if (shape.is_recurrent || shape.steps > 1 ||
      std::min(options.preconditioner_batch.value_or(0), jacobian_rows(shape, cases)) > highest_rank)
    return Preconditioner::kronecker;
  const bool is_small_fit = shape.has_squared_loss && shape.outputs <= 4 && parameter_count(shape) <= 20'000;
  return has_few_rows(shape, cases) || (is_small_fit && !has_decay) ? Preconditioner::low_rank
                                                                    : Preconditioner::kronecker;
}

/// The better the preconditioner, the fewer steps CG needs, and the less it gains from backtracking.
SolverSettings defaults_for(Preconditioner preconditioner, const ProblemShape& shape, Index cases) {
  constexpr double least_share = 0.01;
  const auto of_rows = [&](Index rows) { return Sketch{std::min(ceil_div(rows, shape.steps), cases)}; };
  switch (preconditioner) {
    case Preconditioner::low_rank:
      return {preconditioner,
              low_rank_sketches(shape, cases),
              {.max_steps = 30, .warm_start = 0, .backtracking = false, .gain_tolerance = 0.2},
              {.lower = 0.5, .raise = 2, .least_share = least_share}};
    case Preconditioner::cholesky:
      return {preconditioner,
              {shape.steps > 1 ? of_rows(16384) : sketch_for_cholesky(shape, cases)},
              {.max_steps = 30,
               .warm_start = 0,
               .backtracking = false,
               .gain_tolerance = shape.explicit_preconditioner ? 1e-3 : 0.1},
              {.lower = 0.5, .raise = 2, .least_share = least_share}};
    case Preconditioner::kronecker:
      // The warm start acts as momentum, which overshoots a little whatever the damping. So both ratios are
      // lower.
      return {preconditioner,
              {of_rows(4096)},
              {.max_steps = 10, .warm_start = 0.8, .backtracking = false},
              {.good_ratio = 0.5, .lower = 0.5, .poor_ratio = -1, .raise = 2, .least_share = least_share}};
    default: return {.preconditioner = preconditioner, .damping_rule = {.least_share = least_share}};
  }
}

void require_suitable(Preconditioner kind, const ProblemShape& shape) {
  const bool is_low_rank = kind == Preconditioner::low_rank;
  if (kind == Preconditioner::cholesky && !shape.explicit_preconditioner) {
    require(parameter_count(shape) <= largest_factorization,
            "the cholesky preconditioner is for nets of up to about {} parameters; use {}",
            largest_factorization, shape.steps > 1 ? "kronecker" : "low-rank");
  }
  require(!shape.matrices.empty() || shape.explicit_preconditioner ||
              !(is_low_rank || kind == Preconditioner::kronecker),
          "the {} preconditioner needs parameters that are weight matrices", to_string(kind));
  require(!is_low_rank || (!shape.is_recurrent && shape.steps == 1),
          "the low-rank preconditioner is for feed-forward nets on single rows; use kronecker");
}

}  // namespace

void validate(const CgOptions& options) {
  const Index steps = options.max_steps.value_or(1);
  require(steps >= 1 && steps <= most_cg_steps, "`cg.max_steps` must be from 1 to {}, not {}", most_cg_steps,
          steps);
  from_zero_to_one("cg.gain_tolerance", options.gain_tolerance);
  from_zero_to_one("cg.progress_tolerance", options.progress_tolerance);
  require(options.residual_tolerance >= 0 && options.residual_tolerance < 1,
          "`cg.residual_tolerance` must be 0 or more and below 1, not {}", options.residual_tolerance);
  from_zero_to_one("cg.warm_start", options.warm_start);
}

void validate(const TrainOptions& options) {
  at_least("max_updates", options.max_updates, 0);
  not_negative("max_seconds", options.max_seconds);
  not_negative("target_loss", options.target_loss);
  not_negative("weight_decay", options.weight_decay);
  at_least("patience", options.patience, 0);
  at_least("gradient_batch", options.gradient_batch, 1);
  at_least("curvature_batch", options.curvature_batch, 1);
  in_order("curvature_batch", options.curvature_batch, "gradient_batch", options.gradient_batch);
  at_least("chunk_size", options.chunk_size, 1);
  at_least("truncation", options.truncation, 0);
  not_negative("structural_damping", options.structural_damping);
  validate(options.damping);
  validate(options.cg);
  at_least("preconditioner_batch", options.preconditioner_batch, 1);
  validate(options.first_order);
  require(!options.tunes_weight_decay.value_or(false) || !is_first_order(options.method),
          "`tunes_weight_decay` needs the curvature, so it is not for Adam or SGD");
}

std::vector<double> free_parameters(const std::vector<ParameterRange>& frozen, Index size) {
  std::vector<double> flat(size, 1);
  for (const auto [first, count] : frozen) {
    require(first >= 0 && count >= 0 && count <= size - first,
            "`frozen` has {} parameters from position {} (from 0), but there are {} in all", count, first,
            size);
    std::fill_n(flat.begin() + first, count, 0);
  }
  return flat;
}

bool tunes_weight_decay(const TrainOptions& options, bool suits_data) {
  return options.tunes_weight_decay.value_or(suits_data && !options.weight_decay &&
                                             options.method == Method::hessian_free);
}

BatchSizes SolverSettings::batches_after(int halvings, int doublings) const {
  const Index gradient = batches.gradient >> halvings;
  return {gradient, std::min(batches.curvature >> halvings << doublings, gradient)};
}

SolverSettings resolve(const ProblemShape& shape, const TrainOptions& options) {
  // A handful of cases is more often a puzzle to be solved exactly than a sample. The errors of a sequence's
  // steps depend on one another, which the tuning does not allow for.
  constexpr Index fewest_targets_to_tune = 50;
  const bool can_tune = shape.likelihood != Likelihood::unknown,
             tunes = tunes_weight_decay(
                 options, can_tune && !shape.is_recurrent && shape.targets >= fewest_targets_to_tune);
  require(can_tune || !tunes, "`tunes_weight_decay` is for nets with a built-in loss");

  const BatchSizes batches = first_batches(shape, options);
  Preconditioner kind = shape.explicit_preconditioner.value_or(options.preconditioner);
  if (kind == Preconditioner::automatic)
    kind = best_preconditioner(shape, options, batches.curvature, tunes || options.weight_decay > 0);
  require_suitable(kind, shape);

  const bool is_classic = options.method == Method::classic, is_low_rank = kind == Preconditioner::low_rank,
             is_kronecker_on_rows = kind == Preconditioner::kronecker && shape.steps == 1 && !is_classic,
             samples_gradient = batches.gradient < shape.cases;
  const SolverSettings tuned = defaults_for(kind, shape, batches.curvature),
                       usual = is_classic ? SolverSettings() : tuned;
  const Index given_cases =
      std::min(options.preconditioner_batch.value_or(0),
               is_low_rank ? jacobian_rows(shape, batches.curvature) : batches.curvature);
  require(!is_low_rank || given_cases <= highest_rank,
          "`preconditioner_batch` must be {} or less for the low-rank preconditioner, not {}", highest_rank,
          given_cases);
  // The corrections need solves that are nearly exact. They would also fit the noise of a sampled gradient,
  // and outrun the tuning of the weight decay.
  const bool follows_geodesics = (is_low_rank || kind == Preconditioner::cholesky) &&
                                 shape.has_squared_loss && shape.steps == 1 && !shape.is_recurrent &&
                                 !is_classic && !samples_gradient && !tunes;
  DampingRule rule = usual.damping_rule;
  if (!shape.matrices.empty()) rule.lower_if_corrected = 1.0 / 3;
  const CgOptions& cg = options.cg;
  const bool backtracks = cg.backtracking.value_or(usual.cg.backtracking);
  // Only corrected steps take the damping so low that a stronger sketch repays its cost.
  std::vector<Sketch> sketches = tuned.sketches;
  if (!follows_geodesics) sketches.resize(1);
  if (given_cases > 0) sketches = {{given_cases, is_low_rank ? given_cases : 0}};
  return {.preconditioner = kind,
          .sketches = sketches,
          .cg = {cg.max_steps.value_or(usual.cg.max_steps), cg.progress_tolerance, cg.residual_tolerance,
                 cg.warm_start.value_or(usual.cg.warm_start), backtracks,
                 cg.gain_tolerance.value_or(usual.cg.gain_tolerance)},
          .damping_rule = rule,
          .damping = options.damping,
          .refresh_period = is_kronecker_on_rows ? refresh_period(sketches.front(), batches.curvature)
                                                 : usual_refresh_period,
          .batches = batches,
          .first_halvings = is_kronecker_on_rows ? first_halvings(shape, options) : 0,
          .most_cases_to_double = is_classic || options.curvature_batch ? 0 : shape.most_cases_to_double,
          .validates_steps = !is_classic,
          .follows_geodesics = follows_geodesics,
          .learns_step_length = is_kronecker_on_rows && !backtracks,
          .weight_decay = options.weight_decay.value_or(0),
          .tunes_weight_decay = tunes,
          .seed = options.seed};
}

}  // namespace hf
