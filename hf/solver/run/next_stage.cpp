#include "hf/solver/run/next_stage.hpp"

#include <algorithm>

namespace hf {

Summary run_next_stage(const Summary& first, Stage stage, TrainOptions options, Index most_updates,
                       const std::function<Summary(const TrainOptions&)>& run) {
  const auto continued = [&](Update update) {
    update.stage = stage;
    update.number += first.updates;
    update.products += first.products;
    update.seconds += first.seconds;
    return update;
  };
  const Index updates_left = options.max_updates - first.updates;
  options.max_updates = std::min(updates_left, most_updates);
  if (options.max_seconds) options.max_seconds = std::max(*options.max_seconds - first.seconds, 0.0);
  options.first_order.pretraining = 0;
  if (options.callback)
    options.callback = [&, callback = options.callback](const Update& update) {
      return callback(continued(update));
    };

  Summary whole = run(options);
  if (whole.stop == StopReason::max_updates && whole.updates < updates_left)
    whole.stop = StopReason::early_stopping;
  std::ranges::transform(whole.history, whole.history.begin(), continued);
  whole.history.insert(whole.history.begin(), first.history.begin(), first.history.end());
  whole.kept_update = whole.kept_update > 0 ? first.updates + whole.kept_update : first.kept_update;
  whole.updates += first.updates;
  whole.products += first.products;
  whole.seconds += first.seconds;
  return whole;
}

std::optional<double> damping_to_go_on(const Summary& first, const TrainOptions& options) {
  const double damping = first.kept_update > 0 ? first.history[first.kept_update - 1].damping : 0;
  return damping > 0 ? damping : options.damping.initial;
}

bool may_have_next_stage(const Summary& first, const TrainOptions& options) {
  const bool ran_its_course = first.stop == StopReason::converged || first.stop == StopReason::stalled ||
                              first.stop == StopReason::early_stopping ||
                              first.stop == StopReason::max_updates;
  return ran_its_course && first.updates < options.max_updates;
}

}  // namespace hf
