#include "hf/net/training_run.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "hf/net/network_objective.hpp"
#include "hf/net/resumable.hpp"
#include "hf/solver/journal.hpp"
#include "hf/solver/sequel.hpp"

namespace hf {
namespace {

/// A random seventh of the cases, and the rest.
struct Parts {
  Sample held_out, kept;

  Parts(Backend& backend, const Batch& all, std::uint64_t seed)
      : held_out(backend, all, ceil_div(all.cases(), 7)),
        kept(backend, all, all.cases() - held_out.batch().cases()) {
    const std::vector<Index> chosen =
        Random(seed, Random::Use::validation_split).choose(held_out.batch().cases(), all.cases());
    std::vector<Index> others(all.cases());
    std::iota(others.begin(), others.end(), 0);
    std::erase_if(others, [&](Index number) { return std::ranges::binary_search(chosen, number); });
    held_out.take(chosen);
    kept.take(others);
  }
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
  const bool may_tune = options.tunes_weight_decay.value_or(!options.weight_decay);
  const Buffer start = may_tune ? Buffer::like(net.backend, net.parameters) : Buffer();
  if (start) net.backend.run(op::Copy{net.parameters, start});
  Summary summary = minimize(options);
  const bool was_tuned = start && std::ranges::any_of(summary.history, [](const Update& update) {
                           return update.weight_decay > 0;
                         });
  if (!was_tuned || !may_have_sequel(summary, options) || training.cases() < 2) return summary;
  return try_without_decay(summary, start, options);
}

Summary TrainingRun::minimize(const TrainOptions& options) const {
  NetworkObjective objective(net.backend, layout, training, validation, options);
  if (net.journal == nullptr) return hf::minimize(net.backend, objective, net.parameters, mask, options);
  return net.journal->minimize(objective, mask, options, fingerprint_of(net.backend, training, validation),
                               stage);
}

// To the tuning, what the net has yet to learn looks like noise. On a sharp function the decay can then
// shrink the weights until there is nothing to learn with. Only held-out cases can tell that from real noise.
Summary TrainingRun::try_without_decay(const Summary& tuned, const Tensor& start,
                                       TrainOptions options) const {
  const std::optional<Parts> parts =
      validation != nullptr ? std::nullopt
                            : std::optional<Parts>(std::in_place, net.backend, training, options.seed);
  const TrainingRun trial{net,
                          layout,
                          parts ? parts->kept.batch() : training,
                          parts ? &parts->held_out.batch() : validation,
                          mask,
                          Stage::trial};
  const double tuned_loss = loss_on(net.backend, layout, net.parameters, *trial.validation);
  const Buffer tuned_parameters = Buffer::like(net.backend, net.parameters);
  net.backend.run(op::Copy{net.parameters, tuned_parameters});
  net.backend.run(op::Copy{start, net.parameters});

  options.weight_decay = 0;
  options.tunes_weight_decay = false;
  options.preconditioner = tuned.preconditioner;
  options.patience = 30;
  options.keeps_best = true;
  Summary both = run_sequel(tuned, Stage::trial, options, options.max_updates,
                            [&](const TrainOptions& rest) { return trial.minimize(rest); });
  if (is_clearly_lower(both.validation_loss.value(), tuned_loss, layout.loss(), trial.validation->cases(),
                       training.mean_weight)) {
    if (!parts) return both;
    both.validation_loss = {};
    both.loss = loss_on(net.backend, layout, net.parameters, training);
    if (!may_have_sequel(both, options)) return both;
    options.damping.initial = damping_to_go_on(both, options);
    return run_sequel(both, Stage::more_cases, options, updates_for_more_cases,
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
