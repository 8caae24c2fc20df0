#include "hf/solver/run/run.hpp"

#include <cmath>

#include "hf/core/backend/dry_run.hpp"
#include "hf/solver/update/first_order.hpp"
#include "hf/solver/update/hessian_free.hpp"

namespace hf {
namespace {

/// Stands in for a problem whose data has not been read yet, so that a run on it can be built in a DryRun.
class PlannedObjective final : public Objective {
 public:
  PlannedObjective(Backend& backend, ProblemShape shape)
      : shape_(std::move(shape)), curvature_(backend, {}) {}

  ProblemShape shape() const override { return shape_; }
  Linearization set_batch_sizes(BatchSizes /*sizes*/) override {
    return {.curvature = &curvature_, .make_sampler = [](Index /*cases*/) { return nullptr; }};
  }
  void choose_batches(std::uint64_t /*seed*/, Index /*update*/) override {}
  double loss(Cases /*cases*/, const Tensor& /*parameters*/) override { return 0; }
  double gradient(const Tensor& /*parameters*/, const Tensor& /*gradient*/,
                  const Tensor& /*squares*/) override {
    return 0;
  }
  void linearize(const Tensor& /*parameters*/) override {}

 private:
  ProblemShape shape_;
  DenseOperator curvature_;
};

}  // namespace

Summary minimize(Objective& objective, const Variables& variables, const TrainOptions& options,
                 Communicator& ranks) {
  Run run(objective, variables, options, ranks);
  while (!run.stop()) run.step();
  return run.finish();
}

Run::Run(Objective& objective, const Variables& variables, TrainOptions options, Communicator& ranks)
    : objective_(objective), variables_(variables), options_(std::move(options)), ranks_(ranks) {
  const ProblemShape shape = objective.shape();
  if (!hf::is_first_order(options_.method))
    summary_.preconditioner = settings_.emplace(resolve(shape, options_)).preconditioner;
  if (shape.has_validation) {
    best_ = {variables.make_vector()};
    validate();
  }
  stop_ = reached_limit();
}

double Run::bytes_needed(const ProblemShape& shape, const Tensor& parameters, const TrainOptions& options) {
  DryRun backend;
  PlannedObjective objective(backend, shape);
  const Buffer values = Buffer::like(backend, parameters);
  Run run(objective, {backend, values}, options, Communicator::of({}));
  run.optimizer_for(1);
  run.optimizer_for(options.first_order.pretraining + 1);
  return backend.peak_bytes();
}

bool Run::is_first_order(Index update) const {
  return !settings_ || update <= options_.first_order.pretraining;
}

Optimizer& Run::optimizer_for(Index update) {
  if (is_first_order(update)) {
    const Index updates = settings_ ? options_.first_order.pretraining : max_updates();
    if (!first_order_) first_order_ = std::make_unique<FirstOrder>(objective_, variables_, options_, updates);
    return *first_order_;
  }
  first_order_.reset();
  if (!hessian_free_) hessian_free_ = std::make_unique<HessianFree>(objective_, variables_, *settings_);
  return *hessian_free_;
}

void Run::step() {
  const Index number = ++summary_.updates;
  auto [record, stop] = optimizer_for(number).update(number);
  if (best_) record.validation_loss = validate();
  record.seconds = seconds();
  summary_.products = record.products;
  summary_.history.push_back(record);
  final_stop_ = stop ? stop : reached_goal(record);

  const Next next = options_.callback ? options_.callback(record) : Next::proceed;
  const bool is_interrupted = ranks_.any(next == Next::stop) && stop != StopReason::not_finite;
  stop_ = is_interrupted ? StopReason::callback : final_stop_ ? final_stop_ : reached_limit();
}

// Returns the validation loss of the present parameters.
double Run::validate() {
  const double loss = objective_.loss(Cases::validation, variables_.values);
  if (loss < best_->loss || !std::isfinite(best_->loss)) {
    best_->loss = loss;
    best_->update = summary_.updates;
    variables_.backend.run(op::Copy{variables_.values, best_->parameters});
  }
  return loss;
}

std::optional<StopReason> Run::reached_goal(const Update& record) const {
  if (options_.target_loss && record.loss <= *options_.target_loss) return StopReason::target_loss;
  if (best_ && options_.patience > 0 && record.number - best_->update >= options_.patience)
    return StopReason::early_stopping;
  return std::nullopt;
}

std::optional<StopReason> Run::reached_limit() const {
  if (summary_.updates >= max_updates()) return StopReason::max_updates;
  if (ranks_.any(options_.max_seconds && seconds() >= *options_.max_seconds)) return StopReason::max_seconds;
  return std::nullopt;
}

Summary Run::finish() {
  const bool goes_back = best_ && options_.keeps_best;
  if (goes_back) variables_.backend.run(op::Copy{best_->parameters, variables_.values});
  summary_.stop = stop_.value_or(StopReason::callback);
  summary_.kept_update = goes_back ? best_->update : summary_.updates;
  summary_.weight_decay = summary_.kept_update > 0 ? summary_.history[summary_.kept_update - 1].weight_decay
                                                   : options_.weight_decay.value_or(0);
  if (best_)
    summary_.validation_loss =
        goes_back ? best_->loss : objective_.loss(Cases::validation, variables_.values);
  summary_.loss = objective_.loss(Cases::training, variables_.values);
  summary_.seconds = seconds();
  return summary_;
}

void Run::archive(const Archive& state) {
  summary_.seconds = seconds();
  hf::archive(state.within("summary"), summary_);
  state("stop", final_stop_);
  state.tensor("parameters", variables_.values);
  const Index last = std::max<Index>(summary_.updates, 1);
  optimizer_for(last).archive(state.within(is_first_order(last) ? "first_order" : "hessian_free"));
  if (best_) {
    state.tensor("best.parameters", best_->parameters);
    state("best.loss", best_->loss);
    state("best.update", best_->update);
    state.require_sound("best.update", best_->update >= 0 && best_->update <= summary_.updates);
  }
  if (!state.reads()) return;
  earlier_seconds_ = summary_.seconds;
  stop_ = final_stop_ ? final_stop_ : reached_limit();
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
  state.within("history").records(summary.history);
  summary.updates = std::ssize(summary.history);
  state.require_sound("kept_update", summary.kept_update >= 0 && summary.kept_update <= summary.updates);
}

}  // namespace hf
