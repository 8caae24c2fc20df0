#include "hf/model/series/fit_in_time.hpp"

#include <algorithm>

#include "hf/core/backend/backend_access.hpp"
#include "hf/model/measure.hpp"
#include "hf/model/series/forecast.hpp"
#include "hf/model/series/series.hpp"
#include "hf/model/series/windows.hpp"
#include "hf/model/weight_prior.hpp"
#include "hf/plan/trainer.hpp"

namespace hf {
namespace {

double count_windows(const Dataset& windows) {
  return Communicator::of(windows.group).sum(static_cast<double>(windows.lengths.rows));
}

void tell_of_windows(const Model& model, const Cuts& cuts, const CaseSource& windows) {
  if (cuts.window == 0) return;
  double count = count_windows(windows.data);
  for (const Dataset& more : windows.further) count += count_windows(more);
  BackendAccess::log(
      model.network().backend(),
      fmt::format("training on {} windows of {} steps, each {}", count, cuts.window,
                  cuts.lead > cuts.warm_up
                      ? fmt::format("after {} more, as the system remembers longer than the warm-up of {}",
                                    cuts.lead, cuts.warm_up)
                  : cuts.warm_up > 0
                      ? fmt::format("after a warm-up of {}", cuts.warm_up)
                      : "from the initial state; give a warm-up as long as the series' memory"));
}

/// Forecasts that overlap share their errors, so n of them for h steps tell about as much as n / h separate
/// ones. The best of several nets gains about 1 / sqrt(that) on them by luck.
double gain_beyond_luck(const Split& split, Index horizon) {
  constexpr double most_needed = 0.8;
  if (!split.validation) return 1;
  const auto origins = static_cast<double>(split.validation->rows_with_a_target().size());
  return std::min(std::sqrt(static_cast<double>(horizon) / origins), most_needed);
}

/// The model as it was when it was scored.
Model with_parameters(const Model& model, const std::vector<double>& parameters) {
  const Network& network = model.network();
  Network earlier(network.backend(), network.architecture(), {.dtype = network.dtype()});
  earlier.set_parameters(parameters);
  return ModelAccess::assemble(ModelAccess::preprocessing(model), std::move(earlier));
}

}  // namespace

Fit fit_in_time(Model& model, const TableData& table, const FitOptions& options) {
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  const Encoded all = encode_series(model, table, Targets::needed);
  TrainOptions training = options.training;
  TrainingTask task{.cases = {}, .may_choose_net = training.frozen.empty()};
  const bool races = chooses_net(model.network(), task, training);
  // Nets can only be compared on held-out rows, even if the user wants no score from them.
  const bool wants_no_score = options.validation_fraction == 0;
  const bool keeps_rows_out = options.validation_fraction && !(races && wants_no_score);
  const Split split = split_in_time(all, preprocessing, keeps_rows_out ? options : FitOptions());
  const Cuts cuts = choose_cuts(preprocessing, split.training, options.window);
  // Each set of windows has buffers of its own, for which a budget does not allow.
  const bool groups_by_length = !BackendAccess::allowance(model.network().backend()).given_memory;
  const auto windows = [&](const Encoded& data) {
    return windows_of(data, cuts, options.group, groups_by_length);
  };

  task.cases = windows(split.training);
  tell_of_windows(model, cuts, task.cases);
  if (split.validation) {
    task.holdout = Holdout::given;
    task.validation = windows(*split.validation);
  }
  const Index rows = std::ssize(split.training.rows_with_a_target());
  if (races) {
    if (split.validation && !keeps_rows_out) task.all = windows(all);
    if (!preprocessing.baselines.empty()) task.least_gain = gain_beyond_luck(split, preprocessing.horizon);
  } else {
    training = with_decay(model, training, rows, false);
  }
  // It must keep its size beside the loss. A bad value stays as it is, for the message.
  if (training.structural_damping > 0)
    training.structural_damping *= count_windows(task.cases.data) / static_cast<double>(rows * cuts.overlap);
  TrainingOutcome outcome = carry_out(model.network(), task, training);

  Fit fit{.summary = std::move(outcome.summary),
          .train = measure(model, outcome.is_refitted ? all : split.training),
          .is_refitted = outcome.is_refitted,
          .ensemble = std::move(outcome.ensemble)};
  const Model scored =
      with_parameters(model, outcome.is_refitted ? outcome.scored_parameters : model.network().parameters());
  if (split.validation && !wants_no_score) fit.validation = measure(scored, *split.validation);
  if (!preprocessing.baselines.empty())
    ModelAccess::set_error_bars(model,
                                forecast_error_bars(model.network(), scored.network(), split.validation));
  return fit;
}

}  // namespace hf
