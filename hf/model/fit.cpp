#include "hf/model/fit.hpp"

#include <algorithm>

#include "hf/core/backend_access.hpp"
#include "hf/core/require.hpp"
#include "hf/model/encoding.hpp"
#include "hf/model/refit.hpp"
#include "hf/model/series.hpp"
#include "hf/model/split.hpp"
#include "hf/net/loss_rule.hpp"
#include "hf/net/resumable.hpp"
#include "hf/net/sequences.hpp"
#include "hf/net/train.hpp"

namespace hf {
namespace {

/// A fixed Gaussian prior on the weights. The loss is a mean over the rows, so the prior's share of it falls
/// with their number. A cross-entropy is a log-likelihood as it stands, and gets a prior of variance 1.
/// Squared error becomes one when divided by the noise variance, for which a fifth of the target's is
/// assumed.
double default_weight_decay(const Loss& loss, Index rows) {
  return (rule_of(loss).takes_logits() ? 1 : 0.2) / static_cast<double>(rows);
}

/// Windows whose loss is the mean over scored rows, as a feed-forward model's is, whatever their length.
class Windows {
 public:
  Windows(const Encoded& data, const WindowOptions& options) {
    std::vector<Encoded> owners;
    owners.reserve(data.sequences.size());
    std::vector<Series> series;
    for (const RowList& rows : data.sequences) {
      const Encoded& one = owners.emplace_back(data.select(rows));
      series.push_back({one.inputs, one.targets});
    }
    cases_ = sequences(series, options);
    weights_.assign(cases_.inputs.rows,
                    static_cast<double>(count()) / static_cast<double>(data.rows_with_a_target().size()));
    cases_.weights = weights_;
  }
  Windows(const Windows&) = delete;
  Windows& operator=(const Windows&) = delete;

  const Dataset& cases() const { return cases_; }
  Index count() const { return cases_.lengths.rows; }
  double row_weight() const { return weights_.front(); }

 private:
  Dataset cases_;
  std::vector<double> weights_;
};

/// A rare target, such as a class at the end, may depend on everything before it, so it needs its whole
/// sequence.
Index default_window(const Split& split, Index warm_up) {
  const Encoded& data = split.training;
  const bool is_long = std::ranges::any_of(
      data.sequences, [](const RowList& rows) { return std::ssize(rows) > longest_whole_sequence; });
  const bool targets_are_rare = 20 * std::ssize(data.rows_with_a_target()) < data.inputs.rows();
  return is_long && !targets_are_rare ? std::max<Index>(200, 4 * warm_up) : 0;
}

Summary train_in_windows(Model& model, const Split& split, std::optional<Index> window,
                         TrainOptions options) {
  const Index warm_up = ModelAccess::preprocessing(model).warm_up;
  const WindowOptions cuts{window.value_or(default_window(split, warm_up)), warm_up};
  const Windows training(split.training, cuts);
  require(training.cases().steps > 1, "a window of 1 step without a warm-up would teach the net no memory");
  if (cuts.window > 0) {
    BackendAccess::log(
        model.network().backend(),
        fmt::format("training on {} windows of {} steps, each {}", training.count(), cuts.window,
                    warm_up > 0 ? fmt::format("after a warm-up of {}", warm_up)
                                : "from the initial state; give a warm-up as long as the series' memory"));
  }
  // It must keep its size beside the loss. A bad value stays as it is, for the message.
  if (options.structural_damping > 0) options.structural_damping *= training.row_weight();
  if (!split.validation) return train(model.network(), training.cases(), options);
  return train(model.network(), training.cases(), Windows(*split.validation, cuts).cases(), options);
}

Summary train_on_rows(Network& network, const Split& split, const TrainOptions& options) {
  const Dataset training{split.training.inputs, split.training.targets};
  if (!split.validation) return train(network, training, options);
  return train(network, training, {split.validation->inputs, split.validation->targets}, options);
}

void warn_if_nothing_is_learned(const Model& model, const Summary& summary, bool is_tuned) {
  // On standardised data, such a decay outweighs any gain.
  if (is_tuned && summary.weight_decay > 1) {
    BackendAccess::log(model.network().backend(),
                       "no pattern held on unseen rows, so the model is about constant; if the data has no "
                       "noise, set both the weight decay and the validation share to 0");
  } else if (summary.kept_update == 0 && summary.updates > 0) {
    BackendAccess::log(model.network().backend(),
                       "no update did better on the validation rows than the first weights, so the model has "
                       "learned nothing from this run");
  }
}

}  // namespace

Fit fit(Model& model, const Table& table, const FitOptions& options) {
  const bool in_time = is_recurrent(model.network());
  require(in_time || !options.window, "window is for recurrent models, so choose a cell too");
  Encoded all = encode(model, TableData::of(table), Targets::needed);
  const Split split = in_time ? split_in_time(all, ModelAccess::preprocessing(model), options)
                              : split_at_random(all, options);

  TrainOptions training = options.training;
  constexpr Index fewest_rows_to_tune = 30;
  const Index rows = std::ssize(split.training.rows_with_a_target());
  const bool tunes = training.tunes_weight_decay.value_or(
      !in_time && !rule_of(model.network().architecture().loss).is_custom() && !training.weight_decay &&
      training.method == Method::hessian_free && rows >= fewest_rows_to_tune);
  training.tunes_weight_decay = tunes;
  training.weight_decay =
      training.weight_decay.value_or(tunes ? 1 / static_cast<double>(rows)
                                           : default_weight_decay(model.network().architecture().loss, rows));
  Fit outcome;
  train_resumably(state_of(model.network()), training, [&](const TrainOptions& adjusted) {
    if (tunes && !in_time && split.validation && !options.validation_fraction) {
      outcome = fit_and_refit(model, all, split, adjusted);
      return;
    }
    all = {};  // The split has its own copy, and a large table should not be held twice.
    outcome.summary = in_time ? train_in_windows(model, split, options.window, adjusted)
                              : train_on_rows(model.network(), split, adjusted);
    outcome.train = measure(model, split.training);
    if (split.validation) outcome.validation = measure(model, *split.validation);
  });
  warn_if_nothing_is_learned(model, outcome.summary, tunes);
  return outcome;
}

}  // namespace hf
