#include "hf/solver/minimize.hpp"

#include "hf/solver/update_fields.hpp"

namespace hf {

Summary minimize(Backend& backend, Objective& objective, const Tensor& parameters, const Tensor& mask,
                 const TrainOptions& options) {
  Run run(backend, objective, parameters, mask, options);
  run.update_to_the_end();
  return run.finish();
}

Run::Run(Backend& backend, Objective& objective, const Tensor& parameters, const Tensor& mask,
         const TrainOptions& options)
    : objective_(objective), parameters_(parameters), options_(options) {
  const bool is_first_order = options.method == Method::adam || options.method == Method::sgd;
  first_order_updates_ = is_first_order ? options.max_updates : options.first_order.pretraining;
  if (is_first_order || first_order_updates_ > 0)
    first_order_.emplace(backend, objective, parameters, mask, options, first_order_updates_);
  if (!is_first_order)
    summary_.preconditioner =
        hessian_free_.emplace(backend, objective, parameters, mask, options).preconditioner();
  if (objective.has_validation()) best_.emplace(backend, objective, parameters);
}

void Run::update_to_the_end() {
  std::optional<StopReason> stop = own_stop_ ? own_stop_ : spent_budget();
  while (!stop) stop = update();
  summary_.stop = *stop;
}

Summary Run::finish() {
  const bool goes_back = best_ && options_.keeps_best;
  summary_.kept_update = goes_back ? best_->update() : summary_.updates;
  if (goes_back) best_->restore();
  summary_.weight_decay = summary_.kept_update > 0 ? summary_.history[summary_.kept_update - 1].weight_decay
                                                   : options_.weight_decay.value_or(0);
  if (best_)
    summary_.validation_loss = goes_back ? best_->loss() : objective_.loss(Cases::validation, parameters_);
  summary_.loss = objective_.loss(Cases::training, parameters_);
  summary_.seconds = seconds();
  return summary_;
}

std::optional<StopReason> Run::update() {
  const Index number = ++summary_.updates;
  auto [record, stop] =
      number <= first_order_updates_ ? first_order_->update(number) : hessian_free_->update(number);
  if (best_) record.validation_loss = best_->observe(record.number);
  record.seconds = seconds();
  summary_.products = record.products;
  summary_.history.push_back(record);
  own_stop_ = stop ? stop : reached_goal(record);

  const Next next = options_.callback ? options_.callback(record) : Next::proceed;
  if (objective_.anyone_wishes(next == Next::stop) && stop != StopReason::not_finite)
    return StopReason::callback;
  return own_stop_ ? own_stop_ : spent_budget();
}

std::optional<StopReason> Run::reached_goal(const Update& record) const {
  if (options_.target_loss && record.loss <= *options_.target_loss) return StopReason::target_loss;
  if (best_ && options_.patience > 0 && record.number - best_->update() >= options_.patience)
    return StopReason::early_stopping;
  return std::nullopt;
}

std::optional<StopReason> Run::spent_budget() const {
  if (summary_.updates >= options_.max_updates) return StopReason::max_updates;
  if (objective_.anyone_wishes(options_.max_seconds && seconds() >= *options_.max_seconds))
    return StopReason::max_seconds;
  return std::nullopt;
}

void Run::archive(const Archive& state) {
  summary_.seconds = seconds();
  hf::archive(state.within("summary"), summary_);
  if (state.reads()) earlier_seconds_ = summary_.seconds;
  state("stop", own_stop_);
  state.tensor("parameters", parameters_);
  if (first_order_) first_order_->archive(state.within("first_order"));
  if (hessian_free_) hessian_free_->archive(state.within("hessian_free"));
  if (!best_) return;
  best_->archive(state.within("best"));
  state.require_sound("best.update", best_->update() >= 0 && best_->update() <= summary_.updates);
}

void archive(const Archive& state, Summary& summary) {
  state("stop", summary.stop);
  state("products", summary.products);
  state("seconds", summary.seconds);
  state("kept_update", summary.kept_update);
  state("loss", summary.loss);
  state("validation_loss", summary.validation_loss);
  state("preconditioner", summary.preconditioner);
  state("weight_decay", summary.weight_decay);

  const Archive history = state.within("history");
  std::vector<Update>& records = summary.history;
  if (state.reads()) {
    std::vector<double> numbers;
    history.numbers("number", numbers);
    records.resize(numbers.size());
    summary.updates = std::ssize(numbers);
  }
  state.require_sound("kept_update", summary.kept_update >= 0 && summary.kept_update <= summary.updates);
  for_each_field_of_update([&](const char* name, auto field) { history.column(name, records, field); });
}

}  // namespace hf
