#include "hf/equation/attempt.hpp"

#include <numeric>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/dry_run.hpp"
#include "hf/core/base/require.hpp"
#include "hf/equation/assessment.hpp"
#include "hf/equation/scales.hpp"
#include "hf/solver/update/hessian_free.hpp"

namespace hf {
namespace {

struct Start {
  const char* activation;
  double gain;
};

/// They suit smooth fields, fronts, and short waves.
constexpr std::array<Start, Attempts::starts> ways_to_start{{{"sine", 2}, {"tanh", 2}, {"sine", 7}}};

void validate(const SolveOptions& options) {
  constexpr Index most_layers = 64, widest_layer = 8192, most_points = 10'000'000;
  for (const auto& [name, value] :
       {std::pair("tolerance", options.tolerance), std::pair("max_seconds", options.max_seconds)})
    require(value.value_or(0) >= 0 && std::isfinite(value.value_or(0)),
            "`{}` must be a number of 0 or more, not {}", name, value.value_or(0));
  require(options.max_updates.value_or(0) >= 0, "`max_updates` must be 0 or more, not {}",
          options.max_updates.value_or(0));
  require(options.points.value_or(1) >= 1 && options.points <= most_points,
          "`points` must be from 1 to {}, not {}", most_points, options.points.value_or(0));
  require(std::ssize(options.hidden) <= most_layers, "`hidden` may have up to {} layers", most_layers);
  for (const Index width : options.hidden)
    require(width >= 1 && width <= widest_layer, "each of `hidden` must be from 1 to {}, not {}",
            widest_layer, width);
  if (options.activation) require_smooth(*options.activation);
}

/// The first few of each condition, which are enough to tell sizes.
std::vector<Matrix> few_of(const std::vector<Matrix>& points) {
  std::vector<Matrix> few;
  few.reserve(points.size());
  for (const Matrix& each : points) few.push_back(rows_of(each, {0, std::min<Index>(each.rows(), 256)}));
  return few;
}

}  // namespace

Attempts::Attempts(const BackendHandle& backend, const System& system, SolveOptions options)
    : backend_(BackendAccess::backend(backend)),
      budget_(BackendAccess::allowance(backend).memory()),
      system_(system),
      options_(std::move(options)),
      scalings_(system.fields.size()) {
  constexpr Index test_points = 2048;
  validate(options_);
  const double bytes = bytes_for(blank_net(0, 0));
  require(bytes <= budget_,
          "the memory budget is {:.7g} MB, but this net and its points need {:.0f} MB; raise it, or lower "
          "`hidden` or `points`",
          budget_ / 1e6, std::ceil(bytes / 1e6));
  Random random(options_.seed, Random::Use::validation_split);
  test_points_ = draw_points(system, share_points(system, test_points, RowChoice::held_out),
                             RowChoice::held_out, random);
  require_finite_terms(system, test_points_);
  scalings_ = estimate_scalings(backend_, system, few_of(test_points_));
}

Random Attempts::random_for(Index draw, Index update) const {
  return {options_.seed, Random::Use::batches, static_cast<std::uint64_t>(draw << 20 | update)};
}

// Each size has about twice the parameters of the one before.
std::vector<Index> Attempts::hidden_of(Index size) const {
  constexpr double first_width = 10, growth = 1.42;
  if (!options_.hidden.empty()) return options_.hidden;
  return std::vector<Index>(3, std::lround(first_width * std::pow(growth, size)));
}

FieldNet Attempts::blank_net(Index start, Index size) const {
  return {system_.sides, hidden_of(size),
          options_.activation.value_or(Activation::named(ways_to_start.at(start).activation)), scalings_,
          scalings_of_unknowns(system_)};
}

// With fixed points, a net that has not many more of them than parameters is free to go astray between them.
std::vector<Index> Attempts::counts_for(const FieldNet& net, RowChoice rows) const {
  constexpr Index for_each_parameter = 3, for_each_update = 1024;
  return share_points(
      system_,
      options_.points.value_or(is_factorised(net) ? for_each_parameter * net.size() : for_each_update), rows);
}

Attempt Attempts::begin(Index start, Index size, Index draw) const {
  Attempt attempt{blank_net(start, size), start, size};
  Random weights(options_.seed, Random::Use::weights, draw), places = random_for(0);
  attempt.net.draw_weights(ways_to_start.at(start).gain, weights);
  attempt.points =
      draw_points(system_, counts_for(attempt.net, RowChoice::training), RowChoice::training, places);
  require_finite_terms(system_, attempt.points);
  return attempt;
}

// The new units make the first steps less sure, so the damping rises.
std::optional<Attempt> Attempts::widened(const Attempt& attempt, Index draw) const {
  Random random(options_.seed, Random::Use::weights, draw);
  Attempt wide = attempt;
  wide.net = attempt.net.widened(hidden_of(++wide.size), ways_to_start.at(attempt.start).gain, random);
  if (wide.damping) *wide.damping *= 10;
  const bool is_allowed =
      options_.hidden.empty() && is_factorised(wide.net) && bytes_for(wide.net) <= budget_;
  return is_allowed ? std::optional(std::move(wide)) : std::nullopt;
}

// A field that is truly constant would shrink its scale to rounding, so each change is bounded.
bool Attempts::rescale(const FieldNet& net) {
  constexpr double slack = 6, least_ratio = 0.03;
  const std::vector<Scaling> measured = measure_scalings(backend_, system_, net, few_of(test_points_));
  bool changes = false;
  for (std::size_t k = 0; k < measured.size(); ++k) {
    const auto [offset, scale] = scalings_[k];
    const double ratio = std::max(measured[k].scale / scale, least_ratio),
                 shift = std::abs(measured[k].offset - offset) / scale;
    const bool is_near = ratio < slack && ratio > 1 / slack && shift < slack;
    if (is_near || system_.guesses[k] || !std::isfinite(ratio + shift)) continue;
    scalings_[k] = {measured[k].offset, ratio * scale};
    changes = true;
  }
  return changes;
}

// The first half of a condition's points lies evenly. The others were drawn by their residuals, and the
// oldest quarter of those makes way. Half of the candidates lie near them, which finds a front that even
// points would miss.
void Attempts::move_points(Attempt& attempt, RowChoice rows, Index draw) const {
  Random random = random_for(draw);
  const std::vector<Index> counts = counts_for(attempt.net, rows);
  for (Index k = 0; k < std::ssize(counts); ++k) {
    const Requirement& condition = system_.conditions[k];
    Matrix& points = attempt.points[k];
    if (!is_continuous(system_, condition) || !is_factorised(attempt.net)) {
      points = draw_points(system_, k, counts[k], rows, random);
      continue;
    }
    const Index drawn = counts[k] / 2, old = points.rows() / 2, kept = std::min(old, drawn - drawn / 4);
    const Matrix even = points.rows() == counts[k] ? rows_of(points, {0, counts[k] - drawn})
                                                   : draw_points(system_, k, counts[k] - drawn, rows, random);
    const Matrix before = rows_of(points, {points.rows() - old, old}),
                 anywhere = draw_points(system_, k, counts[k], rows, random);
    const Matrix candidates =
        stacked(anywhere, jittered(system_, condition, stacked(before, before), counts[k], random));
    std::vector<double> residuals =
        values_at(backend_, attempt.net, system_.expressions, condition.residual, candidates);
    const Program program(system_.expressions, condition.residual, attempt.net);
    std::ranges::transform(residuals, program.weights_for(program.knowns_at(candidates), attempt.net),
                           residuals.begin(), std::multiplies());
    points = stacked(stacked(even, rows_of(before, {old - kept, kept})),
                     draw_by_residual(candidates, residuals, drawn - kept, random));
  }
}

std::unique_ptr<EquationObjective> Attempts::objective_of(const Attempt& attempt, double trust,
                                                          RowChoice rows, Index draw) const {
  const std::vector<Index> counts = counts_of(attempt.points);
  auto objective = std::make_unique<EquationObjective>(backend_, system_, attempt.net, counts, trust);
  objective->load(attempt.points);
  if (is_factorised(attempt.net)) return objective;
  objective->draw_points = [this, counts, rows, draw](Index update) {
    Random random = random_for(draw, update);
    return draw_points(system_, counts, rows, random);
  };
  return objective;
}

TrainOptions Attempts::options_for(const FieldNet& net, const std::vector<Index>& counts) const {
  TrainOptions options{.max_updates = 10, .weight_decay = 0, .seed = options_.seed};
  if (is_factorised(net)) return options;
  // A new round loses the moments of the Kronecker factors, so these are longer.
  options.max_updates = 30;
  options.gradient_batch = options.curvature_batch = options.preconditioner_batch =
      std::accumulate(counts.begin(), counts.end(), Index{0});
  return options;
}

TrainOptions Attempts::options_for(const Attempt& attempt) const {
  TrainOptions options = options_for(attempt.net, counts_of(attempt.points));
  options.damping.initial = attempt.damping;
  return options;
}

double Attempts::bytes_for(const FieldNet& net) const {
  DryRun counter;
  const std::vector<Index> counts = counts_for(net, RowChoice::all);
  const Buffer parameters(counter, DType::f64, 1, net.size());
  EquationObjective objective(counter, system_, net, counts, 1);
  const HessianFree optimizer(objective, {counter, parameters},
                              resolve(objective.shape(), options_for(net, counts)));
  return counter.peak_bytes() + bytes_to_assess(net);
}

// Measurements cannot be met to better than their noise, so they only have to be mostly explained.
ConditionResidual Attempts::residual_of(std::size_t number, double rms, double relative) const {
  constexpr double largest_residual = 1e-3, largest_noise = 0.1;
  const Requirement& condition = system_.conditions[number];
  const bool is_measured = condition.has_table() && system_.has_measurements();
  return {condition.equation,
          condition.place,
          rms,
          relative,
          is_continuous(system_, condition) || holds_rows_out(condition),
          relative <= (is_measured ? largest_noise : largest_residual),
          condition.has_table() && relative > largest_residual};
}

void Attempts::assess(Attempt& attempt) const {
  attempt.residuals.clear();
  for (std::size_t k = 0; k < test_points_.size(); ++k) {
    const Misfit misfit = misfit_at(backend_, attempt.net, system_.expressions,
                                    system_.conditions[k].residual, test_points_[k]);
    attempt.residuals.push_back(residual_of(k, misfit.residual, misfit.relative()));
  }
}

void Attempts::archive(const Archive& state) {
  for (int k = 0; auto& [offset, scale] : scalings_) {
    const Archive field = state.within(std::to_string(k++));
    field("offset", offset);
    field("scale", scale);
  }
}

void Attempts::archive(const Archive& state, Attempt& attempt) const {
  state("start", attempt.start);
  state("size", attempt.size);
  state.require_sound(
      "size", attempt.start >= 0 && attempt.start < starts && attempt.size >= 0 && attempt.size <= most_size);
  if (state.reads()) attempt.net = blank_net(attempt.start, attempt.size);
  const Index size = attempt.net.size();
  state.numbers("parameters", attempt.net.parameters);
  state.require_sound("parameters", attempt.net.size() == size);
  state("damping", attempt.damping);

  attempt.points.resize(test_points_.size());
  attempt.residuals.resize(test_points_.size());
  for (std::size_t k = 0; k < test_points_.size(); ++k) {
    const Archive condition = state.within(std::to_string(k));
    std::vector<double> numbers(attempt.points[k].begin(), attempt.points[k].end());
    const Index cols = test_points_[k].cols();
    condition.numbers("points", numbers);
    condition.require_sound("points", !numbers.empty() && std::ssize(numbers) % cols == 0);
    attempt.points[k] = Matrix(std::ssize(numbers) / cols, cols);
    std::ranges::copy(numbers, attempt.points[k].begin());
    condition("rms", attempt.residuals[k].rms);
    condition("relative", attempt.residuals[k].relative);
    attempt.residuals[k] = residual_of(k, attempt.residuals[k].rms, attempt.residuals[k].relative);
  }
}

}  // namespace hf
