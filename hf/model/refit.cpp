#include "hf/model/refit.hpp"

#include <algorithm>

#include "hf/model/encoding.hpp"
#include "hf/net/train.hpp"
#include "hf/net/training_run.hpp"
#include "hf/solver/sequel.hpp"

namespace hf {

Fit fit_and_refit(Model& model, const Encoded& all, const Split& split, const TrainOptions& options) {
  constexpr Index most_first_updates = 170;
  const Encoded& held_out = split.validation.value();
  TrainOptions without = options;
  without.max_updates = std::min(options.max_updates, options.first_order.pretraining + most_first_updates);
  without.patience = 0;
  without.keeps_best = false;
  const Summary first = train(model.network(), {split.training.inputs, split.training.targets},
                              {held_out.inputs, held_out.targets}, without);
  const Metrics validation = measure(model, held_out);
  if (!may_have_sequel(first, options)) return {first, measure(model, split.training), validation};

  TrainOptions with = options;
  with.weight_decay = first.weight_decay;
  with.tunes_weight_decay = first.weight_decay > 0;
  with.damping.initial = damping_to_go_on(first, options);
  // A net without decay may go on for as long as it was still gaining.
  const bool is_brief = first.weight_decay == 0 && first.stop != StopReason::max_updates;
  const Encoded rows = all.select(all.rows_with_a_target());
  Summary whole =
      run_sequel(first, Stage::more_cases, with, is_brief ? updates_for_more_cases : options.max_updates,
                 [&](const TrainOptions& rest) {
                   return train_further(model.network(), {rows.inputs, rows.targets}, rest);
                 });
  whole.validation_loss = first.validation_loss;
  return {std::move(whole), measure(model, rows), validation, true};
}

}  // namespace hf
