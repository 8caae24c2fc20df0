#include "hf/model/refit.hpp"

#include <algorithm>

#include "hf/model/measure.hpp"
#include "hf/net/training_run.hpp"
#include "hf/solver/sequel.hpp"

namespace hf {

Fit fit_once(Model& model, const RowSplit& split, const TrainOptions& options) {
  const CaseSource held_out = split.validation ? split.validation->cases() : CaseSource();
  Summary summary =
      train_on(model.network(), split.training.cases(), split.validation ? &held_out : nullptr, options);
  return {std::move(summary), measure(model, split.training),
          split.validation ? std::optional(measure(model, *split.validation)) : std::nullopt};
}

Fit fit_and_refit(Model& model, const RowSplit& split, const TrainOptions& options) {
  constexpr Index most_first_updates = 170;
  TrainOptions without = options;
  without.max_updates = std::min(options.max_updates, options.first_order.pretraining + most_first_updates);
  without.patience = 0;
  without.keeps_best = false;
  Fit measured = fit_once(model, split, without);
  const Summary& first = measured.summary;
  if (!may_have_sequel(first, options)) return measured;

  TrainOptions with = options;
  with.weight_decay = first.weight_decay;
  with.tunes_weight_decay = first.weight_decay > 0;
  with.damping.initial = damping_to_go_on(first, options);
  // A net without decay may go on for as long as it was still gaining.
  const bool is_brief = first.weight_decay == 0 && first.stop != StopReason::max_updates;
  Summary whole =
      run_sequel(first, Stage::more_cases, with, is_brief ? updates_for_more_cases : options.max_updates,
                 [&](const TrainOptions& rest) {
                   return train_on(model.network(), split.all.cases(), nullptr, rest, Tuning::without_trial);
                 });
  whole.validation_loss = first.validation_loss;
  return {std::move(whole), measure(model, split.all), measured.validation, true};
}

}  // namespace hf
