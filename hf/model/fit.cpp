#include "hf/api/fit.hpp"

#include <algorithm>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/base/require.hpp"
#include "hf/model/distinct_rows.hpp"
#include "hf/model/error_bars.hpp"
#include "hf/model/measure.hpp"
#include "hf/model/series/fit_in_time.hpp"
#include "hf/model/series/series.hpp"
#include "hf/model/weight_prior.hpp"
#include "hf/plan/trainer.hpp"

namespace hf {
namespace {

/// Few rows at the end of a series are held out, so a small gain on them says little.
void warn_if_series_is_hardly_learned(const Model& model, const Fit& fit) {
  constexpr double share_left = 0.9;
  const Metrics& metrics = fit.validation.value_or(fit.train);
  const Index steps = std::max<Index>(ModelAccess::preprocessing(model).horizon, 1);
  for (Index k = 0; const Variable& target : ModelAccess::preprocessing(model).targets) {
    double own = 0, trivial = 0;
    for (const TargetScore& score : std::span(metrics.targets).subspan(k * steps, steps)) {
      if (std::isnan(score.model)) continue;
      own = std::hypot(own, score.model);
      trivial = std::hypot(trivial, score.trivial);
    }
    if (own > share_left * trivial && trivial > 0)
      BackendAccess::log(
          model.network().backend(),
          fmt::format(
              "on the {} rows, the model of {} {} always answering {}: its error is {:.2f} times that",
              fit.validation ? "validation" : "training", target.name,
              own < trivial ? "barely beats" : "does not beat", metrics.targets[k * steps].trivial_answer,
              own / trivial));
    ++k;
  }
}

void warn_if_nothing_is_learned(const Model& model, const Fit& fit) {
  if (is_recurrent(model.network()) && fit.train.rmse) return warn_if_series_is_hardly_learned(model, fit);
  const Summary& summary = fit.summary;
  // A classifier may never name a rare class, and yet know its odds. Then its loss is below their entropy.
  const auto is_trivial = [&](const TargetScore& target) {
    constexpr double share_left = 0.99;
    if (!fit.train.accuracy) return target.model > share_left * target.trivial;
    const double usual = target.trivial,
                 entropy = -usual * std::log(usual) - (1 - usual) * std::log1p(-usual);
    return target.model <= usual && fit.validation.value().loss > share_left * entropy &&
           ModelAccess::preprocessing(model).targets.front().class_weights.empty();
  };
  if (summary.kept_update == 0 && summary.updates > 0) {
    BackendAccess::log(model.network().backend(),
                       "no update did better on the validation rows than the first weights, so the model has "
                       "learned nothing from this run");
  } else if (fit.is_refitted && fit.validation && std::ranges::all_of(fit.validation->targets, is_trivial)) {
    BackendAccess::log(
        model.network().backend(),
        fmt::format("no pattern held on unseen rows, where the model does no better than always "
                    "answering the {}",
                    fit.train.accuracy ? "commonest class" : "mean"));
  }
}

void require_same_table(const Model& model, const TableData& table, const Group& group) {
  Communicator& communicator = Communicator::of(group);
  if (communicator.is_alone()) return;
  communicator.require_same("a table of " + Encoder(model, table, Targets::needed, Notices::none).digest(),
                            "give every rank the whole table, and fit will share out its rows");
}

/// An option that only makes sense for one net, or for one run, asks for the model's net as it is.
bool suits_any_net(const TrainOptions& given) {
  const TrainOptions usual;
  return !given.weight_decay && given.method == usual.method && given.frozen.empty() &&
         given.first_order.pretraining == 0 && given.patience == usual.patience && given.keeps_best;
}

DistinctRows rows_to_fit(const Model& model, const TableRows& all, const TrainOptions& options) {
  const std::shared_ptr<const SavedState>& run = state_of(model.network()).saved_run;
  if (options.resumes && run && run->contains(std::string(rows_as_given_key))) return {all};
  DistinctRows distinct = distinct_rows(all, ModelAccess::preprocessing(model));
  const Index copies = all.rows.count() - distinct.rows.rows.count();
  if (10 * copies >= all.rows.count())
    all.encoder.log(fmt::format("{} of {} rows repeat an earlier one, and only add to its weight", copies,
                                all.rows.count()));
  return distinct;
}

Fit fit_rows(Model& model, const TableData& table, const FitOptions& options) {
  require(!options.window, "`window` is for recurrent models, so choose a cell too");
  const Encoder encoder(model, table, Targets::needed);
  encoder.require_weights();
  const TableRows all{encoder, encoder.rows_with_a_target(), options.group};
  const auto [rows, must_be_fitted, groups] = rows_to_fit(model, all, options.training);
  const Index count = rows.rows.count();

  // A tuned decay needs no early stopping, so the plan holds rows out itself, and trains on them in the end.
  TrainOptions training = with_decay(model, options.training, count, true);
  const bool is_planned = training.tunes_weight_decay == true && !options.validation_fraction;
  const RowSplit split = is_planned ? RowSplit{rows, {}} : split_at_random(rows, groups, options);
  training = with_decay(model, options.training, split.training.rows.count(), true);
  if (must_be_fitted && !split.validation && training.tunes_weight_decay == true &&
      !options.training.weight_decay) {
    constexpr double slight_prior = 1e-3;  // Without any, a classifier would become sure without limit.
    training.weight_decay = slight_prior / static_cast<double>(count);
    training.tunes_weight_decay = false;
  }
  TrainingTask task{.cases = split.training.cases(), .groups = groups, .wants_outputs = true};
  if (split.validation) {
    task.holdout = Holdout::given;
    task.validation = split.validation->cases();
  } else if (is_planned && training.tunes_weight_decay == true && count > 1) {
    task.holdout = Holdout::folds;
  }
  task.may_choose_net = training.tunes_weight_decay == true && task.holdout != Holdout::as_needed &&
                        suits_any_net(options.training);
  TrainingOutcome outcome = carry_out(model.network(), task, training);

  const TableRows seen = outcome.unseen ? split.training.at(outcome.unseen->others()) : split.training;
  Fit fit{.summary = std::move(outcome.summary),
          .train = measure(model, outcome.unseen || split.validation ? seen : all),
          .is_refitted = outcome.is_refitted && task.holdout == Holdout::folds,
          .ensemble = std::move(outcome.ensemble)};
  if (split.validation) {
    fit.validation = measure(model, *split.validation);
  } else if (fit.summary.validation_loss) {
    fit.validation = measure(model, rows, outcome.held_out, *fit.summary.validation_loss);
  }
  if (!fit.ensemble.empty()) fit.summary.loss = fit.train.loss;
  if (!rule_of(model.network().architecture().loss).takes_logits()) {
    ModelAccess::set_error_bars(
        model, make_error_bars(model.network(), seen, split.validation.value_or(rows), outcome.held_out,
                               !split.validation && !outcome.unseen));
  }
  return fit;
}

}  // namespace

Fit fit(Model& model, const Table& table, const FitOptions& options) {
  return Communicator::of(options.group).together([&] {
    require_same_table(model, TableData::of(table), options.group);
    Fit outcome =
        (is_recurrent(model.network()) ? fit_in_time : fit_rows)(model, TableData::of(table), options);
    warn_if_nothing_is_learned(model, outcome);
    return outcome;
  });
}

}  // namespace hf
