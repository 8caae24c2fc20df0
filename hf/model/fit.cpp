#include "hf/api/fit.hpp"

#include <algorithm>

#include "hf/api/sequences.hpp"
#include "hf/api/train.hpp"
#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/ranks/communicator.hpp"
#include "hf/model/encoder.hpp"
#include "hf/model/measure.hpp"
#include "hf/model/refit.hpp"
#include "hf/model/series.hpp"
#include "hf/model/split.hpp"
#include "hf/net/graph/rules.hpp"
#include "hf/net/training_run.hpp"
#include "hf/solver/update/settings.hpp"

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
class Windows : Immovable {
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

  /// This rank's share.
  Dataset cases(const Group& group) const {
    const Interval own = Communicator::of(group).share_of(count());
    Dataset share = cases_;
    for (ConstView* view : {&share.inputs, &share.targets, &share.weights})
      *view = slice_rows(*view, own.first * steps(), own.count * steps());
    share.lengths = slice_rows(share.lengths, own.first, own.count);
    share.group = group;
    return share;
  }
  Index steps() const { return cases_.steps; }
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

Summary train_in_windows(Model& model, const Split& split, const FitOptions& fit, TrainOptions options) {
  const Index warm_up = ModelAccess::preprocessing(model).warm_up;
  const WindowOptions cuts{fit.window.value_or(default_window(split, warm_up)), warm_up};
  const Windows training(split.training, cuts);
  require(training.steps() > 1, "a window of 1 step without a warm-up would teach the net no memory");
  if (cuts.window > 0) {
    BackendAccess::log(
        model.network().backend(),
        fmt::format("training on {} windows of {} steps, each {}", training.count(), cuts.window,
                    warm_up > 0 ? fmt::format("after a warm-up of {}", warm_up)
                                : "from the initial state; give a warm-up as long as the series' memory"));
  }
  // It must keep its size beside the loss. A bad value stays as it is, for the message.
  if (options.structural_damping > 0) options.structural_damping *= training.row_weight();
  if (!split.validation) return train(model.network(), training.cases(fit.group), options);
  return train(model.network(), training.cases(fit.group), Windows(*split.validation, cuts).cases(fit.group),
               options);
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

/// With the weight decay, and whether it is tuned, settled for that many training rows.
TrainOptions with_decay(const Model& model, TrainOptions training, Index rows) {
  constexpr Index fewest_rows_to_tune = 30;
  const Loss& loss = model.network().architecture().loss;
  const bool tunes = tunes_weight_decay(
      training, !is_recurrent(model.network()) && !rule_of(loss).is_custom() && rows >= fewest_rows_to_tune);
  training.tunes_weight_decay = tunes;
  training.weight_decay = training.weight_decay.value_or(tunes ? 1 / static_cast<double>(rows)
                                                               : default_weight_decay(loss, rows));
  return training;
}

Fit fit_resumably(Model& model, const TrainOptions& training,
                  const std::function<Fit(const TrainOptions&)>& run) {
  Fit outcome;
  train_resumably(state_of(model.network()), training,
                  [&](const TrainOptions& adjusted) { outcome = run(adjusted); });
  warn_if_nothing_is_learned(model, outcome.summary, training.tunes_weight_decay.value_or(false));
  return outcome;
}

void require_same_table(const Model& model, const TableData& table, const Group& group) {
  Communicator& communicator = Communicator::of(group);
  if (communicator.is_alone()) return;
  communicator.require_same("a table of " + Encoder(model, table, Targets::needed, Notices::none).digest(),
                            "give every rank the whole table, and fit will share out its rows");
}

Fit fit_in_time(Model& model, const TableData& table, const FitOptions& options) {
  const Split split =
      split_in_time(encode(model, table, Targets::needed), ModelAccess::preprocessing(model), options);
  const TrainOptions training =
      with_decay(model, options.training, std::ssize(split.training.rows_with_a_target()));
  return fit_resumably(model, training, [&](const TrainOptions& adjusted) {
    Summary summary = train_in_windows(model, split, options, adjusted);
    return Fit{std::move(summary), measure(model, split.training),
               split.validation ? std::optional(measure(model, *split.validation)) : std::nullopt};
  });
}

Fit fit_rows(Model& model, const TableData& table, const FitOptions& options) {
  require(!options.window, "`window` is for recurrent models, so choose a cell too");
  const Encoder encoder(model, table, Targets::needed);
  const RowSplit split = split_at_random(encoder, options);
  const TrainOptions training = with_decay(model, options.training, split.training.rows.count());
  const bool refits =
      training.tunes_weight_decay.value_or(false) && split.validation && !options.validation_fraction;
  return fit_resumably(model, training, [&](const TrainOptions& adjusted) {
    return (refits ? fit_and_refit : fit_once)(model, split, adjusted);
  });
}

}  // namespace

Fit fit(Model& model, const Table& table, const FitOptions& options) {
  return Communicator::of(options.group).together([&] {
    require_same_table(model, TableData::of(table), options.group);
    return (is_recurrent(model.network()) ? fit_in_time : fit_rows)(model, TableData::of(table), options);
  });
}

}  // namespace hf
