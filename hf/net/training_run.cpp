#include "hf/net/training_run.hpp"

#include <algorithm>
#include <cmath>

#include "hf/net/objective/evaluator.hpp"
#include "hf/net/objective/network_objective.hpp"
#include "hf/solver/run/journal.hpp"
#include "hf/solver/run/next_stage.hpp"

namespace hf {
namespace {

/// A random seventh of the cases, and the rest.
struct Parts {
  Sample held_out, kept;

  Parts(const CaseSet& all, const Selection& chosen, MemoryPlan& plan)
      : held_out(all, chosen, plan), kept(all, chosen.others(), plan) {}
  Parts(const CaseSet& all, std::uint64_t seed, MemoryPlan& plan)
      : Parts(all, Random(seed, Random::Use::validation_split).select(ceil_div(all.count(), 7), all.count()),
              plan) {}
};

/// Whether the first loss is lower by much, and by more than the luck of that many cases explains.
bool is_clearly_lower(double loss, double other, const LossRule& rule, Index cases, double mean_weight) {
  constexpr double least_ratio = 1.3, least_log_likelihood = 3;
  const double gain_of_case =
      !rule.takes_logits() ? std::log(other / loss) / 2 : (other - loss) / mean_weight;
  const double gain = static_cast<double>(cases) * gain_of_case;
  return other > least_ratio * loss && gain > least_log_likelihood;
}

}  // namespace

Summary TrainingRun::train(const TrainOptions& options) const {
  const bool may_tune = tunes_weight_decay(options, true);
  const Buffer start = may_tune ? Buffer::like(net.backend, net.parameters) : Buffer();
  if (start) net.backend.run(op::Copy{net.parameters, start});
  Summary summary = minimize(options);
  const bool was_tuned = start && std::ranges::any_of(summary.history, [](const Update& update) {
                           return update.weight_decay > 0;
                         });
  if (!was_tuned || !may_have_next_stage(summary, options) || training.count() < 2) return summary;
  return try_without_decay(summary, start, options);
}

Summary TrainingRun::minimize(const TrainOptions& options) const {
  const std::unique_ptr<Objective> objective = make_objective(layout, training, validation, plan, options);
  if (net.journal == nullptr)
    return hf::minimize(*objective, {net.backend, net.parameters, mask}, options, training.ranks());
  return net.journal->minimize(*objective, mask, options, training.ranks(),
                               fingerprint_of(training, validation), stage);
}

// To the tuning, what the net has yet to learn looks like noise. On a sharp function the decay can then
// shrink the weights until there is nothing to learn with. Only held-out cases can tell that from real noise.
Summary TrainingRun::try_without_decay(const Summary& tuned, const Tensor& start,
                                       TrainOptions options) const {
  MemoryPlan rest_of_plan = plan;
  std::optional<Parts> parts;
  if (validation == nullptr) parts.emplace(training, options.seed, rest_of_plan);
  const TrainingRun trial{
      net,  layout,      parts ? parts->kept : training, parts ? &parts->held_out : validation, rest_of_plan,
      mask, Stage::trial};
  const double tuned_loss = loss_on(layout, net.parameters, *trial.validation);
  const Buffer tuned_parameters = Buffer::like(net.backend, net.parameters);
  net.backend.run(op::Copy{net.parameters, tuned_parameters});
  net.backend.run(op::Copy{start, net.parameters});

  options.weight_decay = 0;
  options.tunes_weight_decay = false;
  options.preconditioner = tuned.preconditioner;
  options.patience = 30;
  options.keeps_best = true;
  Summary both = run_next_stage(tuned, Stage::trial, options, options.max_updates,
                                [&](const TrainOptions& rest) { return trial.minimize(rest); });
  if (is_clearly_lower(both.validation_loss.value(), tuned_loss, layout.loss(), trial.validation->count(),
                       training.origin()->mean_weight)) {
    if (!parts) return both;
    parts.reset();
    both.validation_loss = {};
    both.loss = loss_on(layout, net.parameters, training);
    if (!may_have_next_stage(both, options)) return both;
    options.damping.initial = damping_to_go_on(both, options);
    return run_next_stage(both, Stage::more_cases, options, updates_for_more_cases,
                          [&](const TrainOptions& rest) { return minimize(rest); });
  }
  net.backend.run(op::Copy{tuned_parameters, net.parameters});
  const bool was_cut_short = both.stop == StopReason::callback || both.stop == StopReason::max_seconds ||
                             both.stop == StopReason::max_updates;
  if (!was_cut_short) both.stop = tuned.stop;
  both.kept_update = tuned.kept_update;
  both.weight_decay = tuned.weight_decay;
  both.loss = tuned.loss;
  both.validation_loss = tuned.validation_loss;
  return both;
}

}  // namespace hf
