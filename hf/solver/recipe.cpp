#include "hf/solver/recipe.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/require.hpp"
#include "hf/solver/diagonal_preconditioner.hpp"
#include "hf/solver/evidence.hpp"
#include "hf/solver/kronecker_preconditioner.hpp"
#include "hf/solver/low_rank_preconditioner.hpp"
#include "hf/solver/reorthogonalizer.hpp"

namespace hf {
namespace {

constexpr Index highest_rank = 8192;

Index parameter_count(const ProblemShape& shape) {
  Index count = 0;
  for (const WeightMatrix& matrix : shape.matrices) count += matrix.rows * (matrix.cols + 1);
  return count;
}

/// As many rows as span the curvature. With several outputs a row is a random mix of them, so it takes more.
Index full_rank(const ProblemShape& shape) {
  return shape.cases * (shape.outputs == 1 ? 1 : 2 * shape.outputs);
}

/// A factorisation, at rank^3, then costs about as much as a few products, at cases * parameters.
Index default_rank(const ProblemShape& shape) {
  const Index parameters = parameter_count(shape);
  const auto affordable =
      static_cast<Index>(std::cbrt(5 * static_cast<double>(shape.cases) * static_cast<double>(parameters)));
  return std::min(std::clamp<Index>(affordable, 128, 2048), std::max<Index>(4 * parameters, 128));
}

/// The low-rank one is the quicker to a precise fit. With noise and weight decay, the Kronecker one is as
/// quick, and its models do as well or better on unseen cases.
Preconditioner best_preconditioner(const ProblemShape& shape, bool has_decay, std::optional<Index> batch) {
  if (shape.matrices.empty()) return Preconditioner::none;
  if (shape.is_recurrent || shape.steps > 1) return Preconditioner::kronecker;
  if (std::min(batch.value_or(0), full_rank(shape)) > highest_rank) return Preconditioner::kronecker;
  const bool is_spanned = default_rank(shape) >= full_rank(shape);
  const bool is_small_fit = shape.has_squared_loss && shape.outputs <= 4 && parameter_count(shape) <= 20'000;
  return is_spanned || (is_small_fit && !has_decay) ? Preconditioner::low_rank : Preconditioner::kronecker;
}

Recipe defaults_for(Preconditioner preconditioner, const ProblemShape& shape) {
  constexpr double least_share = 0.01;
  switch (preconditioner) {
    case Preconditioner::low_rank:
      return {preconditioner,
              default_rank(shape),
              {.max_steps = 30, .warm_start = 0, .backtracking = false, .gain_tolerance = 0.2},
              {.lower = 0.5, .raise = 2, .least_share = least_share}};
    case Preconditioner::cholesky:
      return {preconditioner,
              0,
              {.max_steps = 30, .warm_start = 0, .backtracking = false, .gain_tolerance = 1e-3},
              {.lower = 0.5, .raise = 2, .least_share = least_share}};
    case Preconditioner::kronecker:
      // The warm start acts as momentum, which overshoots a little whatever the damping. So both ratios are
      // lower.
      return {preconditioner,
              ceil_div(4096, shape.steps),
              {.max_steps = 10, .warm_start = 0.8, .backtracking = false},
              {.good_ratio = 0.5, .lower = 0.5, .poor_ratio = -1, .raise = 2, .least_share = least_share}};
    default: return {.preconditioner = preconditioner, .damping = {.least_share = least_share}};
  }
}

/// A handful of cases is more often a puzzle to be solved exactly than a sample. The errors of a sequence's
/// steps depend on one another, which the rule does not allow for.
bool tunes_weight_decay(const ProblemShape& shape, const TrainOptions& options) {
  constexpr Index fewest_targets = 50;
  const bool is_possible =
      !shape.matrices.empty() && !shape.is_recurrent && shape.likelihood != Likelihood::unknown;
  require(is_possible || !options.tunes_weight_decay.value_or(false),
          "tunes_weight_decay is for feed-forward nets with a built-in loss");
  return options.tunes_weight_decay.value_or(is_possible && !options.weight_decay &&
                                             options.method == Method::hessian_free &&
                                             shape.targets >= fewest_targets);
}

}  // namespace

Recipe choose_recipe(const ProblemShape& shape, const TrainOptions& options) {
  const bool is_classic = options.method == Method::classic;
  const bool tunes = tunes_weight_decay(shape, options);
  Preconditioner kind = shape.own_preconditioner.value_or(options.preconditioner);
  require(shape.own_preconditioner || kind != Preconditioner::cholesky,
          "the cholesky preconditioner is for hf::minimize, not for nets");
  if (kind == Preconditioner::automatic)
    kind = is_classic
               ? Preconditioner::diagonal
               : best_preconditioner(shape, tunes || options.weight_decay > 0, options.preconditioner_batch);
  const bool is_low_rank = kind == Preconditioner::low_rank;
  require(!shape.matrices.empty() || !(is_low_rank || kind == Preconditioner::kronecker),
          "the {} preconditioner needs parameters that are weight matrices", to_string(kind));
  require(!is_low_rank || (!shape.is_recurrent && shape.steps == 1),
          "the low-rank preconditioner is for feed-forward nets on single rows; use kronecker");

  Recipe recipe = defaults_for(kind, shape);
  if (is_classic)
    recipe = {.preconditioner = kind, .sampled_cases = recipe.sampled_cases, .tries_steps_elsewhere = false};
  recipe.sampled_cases = std::min(options.preconditioner_batch.value_or(recipe.sampled_cases),
                                  is_low_rank ? full_rank(shape) : shape.cases);
  require(!is_low_rank || recipe.sampled_cases <= highest_rank,
          "preconditioner_batch must be {} or less for the low-rank preconditioner, not {}", highest_rank,
          recipe.sampled_cases);
  recipe.tunes_weight_decay = tunes;
  const CgOptions& cg = options.cg;
  recipe.cg = {cg.max_steps.value_or(recipe.cg.max_steps),
               cg.progress_tolerance,
               cg.residual_tolerance,
               cg.warm_start.value_or(recipe.cg.warm_start),
               cg.backtracking.value_or(recipe.cg.backtracking),
               cg.gain_tolerance.value_or(recipe.cg.gain_tolerance)};
  return recipe;
}

// The vectors are CG's five, twice over while the decay is reviewed, and a dozen for the gradient, the
// search, the best and first weights, Adam and a checkpoint. CG's snapshots are at the steps ceil(1.3^j).
SolverSize size_of(const Recipe& recipe, const ProblemShape& shape, DType dtype) {
  const auto element = static_cast<double>(element_size(dtype)),
             cases = static_cast<double>(recipe.sampled_cases);
  SolverSize size{
      24 + (recipe.cg.backtracking ? std::log(static_cast<double>(recipe.cg.max_steps)) / std::log(1.3) : 0)};
  if (recipe.tunes_weight_decay)
    size.vectors +=
        static_cast<double>(Reorthogonalizer::kept_steps(most_review_steps, parameter_count(shape)));
  double widest = 0;
  for (const WeightMatrix& matrix : shape.matrices) {
    const auto rows = static_cast<double>(matrix.rows + 4), cols = static_cast<double>(matrix.cols + 4);
    widest = std::max({widest, rows, cols});
    if (recipe.preconditioner == Preconditioner::low_rank)
      size.bytes += sizeof(double) * cases * (rows + cols);
    if (recipe.preconditioner != Preconditioner::kronecker) continue;
    const double budget =
        1.1 * std::max(rows * cols, static_cast<double>(KroneckerPreconditioner::least_budget));
    size.bytes +=
        2 * element * rows * cols +
        (2 * element + sizeof(double)) * (std::min(rows * rows, budget) + std::min(cols * cols, budget));
  }
  if (recipe.preconditioner == Preconditioner::low_rank)
    size.bytes += sizeof(double) * cases * (3 * cases + widest + 8);
  if (recipe.preconditioner == Preconditioner::kronecker)
    size.bytes += element * cases * static_cast<double>(shape.steps) * widest;
  return size;
}

std::unique_ptr<ApproximateInverse> make_preconditioner(Backend& backend, Objective& objective,
                                                        const Tensor& parameters, const Recipe& recipe,
                                                        std::uint64_t seed) {
  if (objective.shape().own_preconditioner) return objective.make_own_preconditioner();
  switch (recipe.preconditioner) {
    case Preconditioner::diagonal: return std::make_unique<DiagonalPreconditioner>(backend, parameters);
    case Preconditioner::kronecker:
      return std::make_unique<KroneckerPreconditioner>(backend, objective, parameters, recipe.sampled_cases,
                                                       seed);
    case Preconditioner::low_rank:
      return std::make_unique<LowRankPreconditioner>(backend, objective, parameters, recipe.sampled_cases,
                                                     seed);
    default: return nullptr;
  }
}

}  // namespace hf
