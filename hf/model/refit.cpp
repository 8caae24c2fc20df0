#include "hf/model/refit.hpp"

#include <algorithm>

#include "hf/model/measure.hpp"
#include "hf/net/training_run.hpp"
#include "hf/solver/run/next_stage.hpp"

namespace hf {
namespace {

TrainOptions going_on_with(double weight_decay, TrainOptions options) {
  options.weight_decay = weight_decay;
  options.tunes_weight_decay = weight_decay > 0;
  return options;
}

/// A budget must be refused before any work is done. The refit has more rows, and without decay it may take
/// another preconditioner.
void require_budget_for_both(const Network& network, const RowSplit& split, const TrainOptions& options) {
  double least = least_budget_to_train(network, split.training.cases(), options);
  for (const double weight_decay : {0, 1})
    least = std::max(least,
                     least_budget_to_train(network, split.all.cases(), going_on_with(weight_decay, options)));
  require_budget(network.backend(), least);
}

}  // namespace

Fit fit_once(Model& model, const RowSplit& split, const TrainOptions& options) {
  const CaseSource held_out = split.validation ? split.validation->cases() : CaseSource();
  Summary summary =
      train_on(model.network(), split.training.cases(), split.validation ? &held_out : nullptr, options);
  return {std::move(summary), measure(model, split.training),
          split.validation ? std::optional(measure(model, *split.validation)) : std::nullopt};
}

Fit fit_and_refit(Model& model, const RowSplit& split, const TrainOptions& options) {
  constexpr Index most_first_updates = 170;
  require_budget_for_both(model.network(), split, options);
  TrainOptions without = options;
  without.max_updates = std::min(options.max_updates, options.first_order.pretraining + most_first_updates);
  without.patience = 0;
  without.keeps_best = false;
  Fit measured = fit_once(model, split, without);
  const Summary& first = measured.summary;
  if (!may_have_next_stage(first, options)) return measured;

  TrainOptions with = going_on_with(first.weight_decay, options);
  with.damping.initial = damping_to_go_on(first, options);
  // A net without decay may go on for as long as it was still gaining.
  const bool is_brief = first.weight_decay == 0 && first.stop != StopReason::max_updates;
  Summary whole = run_next_stage(
      first, Stage::more_cases, with, is_brief ? updates_for_more_cases : options.max_updates,
      [&](const TrainOptions& rest) {
        return train_on(model.network(), split.all.cases(), nullptr, rest, Tuning::without_trial);
      });
  whole.validation_loss = first.validation_loss;
  return {std::move(whole), measure(model, split.all), measured.validation, true};
}

}  // namespace hf
