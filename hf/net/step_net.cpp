// Stepper::step on a net.

#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/net/data/shard.hpp"
#include "hf/net/objective/network_objective.hpp"
#include "hf/solver/problem/stepper_state.hpp"

namespace hf {
namespace {

/// A net's objective belongs to its cases, so each batch gets a new one. This stands in front of them all,
/// and the solver keeps its preconditioner.
class BatchObjective final : public Objective, LinearOperator {
 public:
  BatchObjective(const StepperState& stepper, Index capacity) : stepper_(stepper), capacity_(capacity) {}

  void take(Layout layout, const Dataset& data) {
    batch_.reset();
    batch_.emplace(stepper_, std::move(layout), data);
    if (sizes_) set_batch_sizes(*sizes_);
  }

  const Layout& layout() const { return batch_->layout; }

  ProblemShape shape() const override {
    ProblemShape shape = batch_->objective->shape();
    shape.cases = capacity_;
    shape.batch_may_change = true;
    return shape;
  }

  Linearization set_batch_sizes(BatchSizes sizes) override {
    const Index cases = batch_->cases.count();
    sizes_ = sizes;
    parts_ = batch_->objective->set_batch_sizes({cases, std::min(sizes.curvature, cases)});
    return {
        .curvature = this,
        .make_sampler = [this](Index count) { return std::make_unique<Sampler>(parts_, count); },
        .has_memory_for = [this](double bytes, Index count) { return parts_.has_memory_for(bytes, count); },
        .chord_gradient = [this](const Tensor& point,
                                 const Tensor& out) { return parts_.chord_gradient(point, out); }};
  }

  void choose_batches(std::uint64_t seed, Index update) override {
    batch_->objective->choose_batches(seed, update);
  }
  double loss(Cases cases, const Tensor& parameters) override {
    return batch_->objective->loss(cases, parameters);
  }
  double gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) override {
    return batch_->objective->gradient(parameters, gradient, squares);
  }
  void linearize(const Tensor& parameters) override { batch_->objective->linearize(parameters); }

 private:
  struct PresentBatch {
    PresentBatch(const StepperState& stepper, Layout net, const Dataset& data)
        : layout(std::move(net)),
          plan(stepper.handle, layout, solver_needs(layout, {data}, stepper.options)),
          cases(stepper.handle, layout, {data}, "the batch", plan),
          objective(make_objective(layout, cases, nullptr, plan, stepper.options)) {}

    Layout layout;
    MemoryPlan plan;
    Shard cases;
    std::unique_ptr<Objective> objective;
  };

  class Sampler final : public LayerSampler {
   public:
    Sampler(const Linearization& parts, Index cases) : parts_(parts), cases_(cases) {}

    std::vector<MatrixSample> draw(const Tensor& parameters, std::uint64_t seed, Index update) override {
      of_batch_.reset();
      of_batch_ = parts_.make_sampler(cases_);
      return of_batch_->draw(parameters, seed, update);
    }

   private:
    const Linearization& parts_;
    Index cases_;
    std::unique_ptr<LayerSampler> of_batch_;
  };

  void apply(const Tensor& vector, const Tensor& product) override {
    parts_.curvature->apply(vector, product);
  }
  bool can_be_recorded() const override { return false; }

  const StepperState& stepper_;
  Index capacity_;
  std::optional<PresentBatch> batch_;
  std::optional<BatchSizes> sizes_;
  Linearization parts_;  ///< Of the present batch.
};

}  // namespace

Update Stepper::step(View parameters, const Architecture& architecture, const Dataset& batch) {
  StepperState& self = state();
  parameters = self.checked(parameters);
  Layout layout = Layout(architecture, parameters.dtype).around(batch.plant);
  require(parameters.cols == layout.flat_size(), "the net has {} parameters, not {}", layout.flat_size(),
          parameters.cols);
  require(layout.fixed_biases().empty(),
          "a stepper trains all parameters, so every layer must learn its bias");
  require(Communicator::of(batch.group).is_alone(),
          "a stepper works in one process; hf::train takes a group");

  // The solver's settings follow from these.
  StepForm form{StepForm::Kind::net,
                parameters.dtype,
                layout.stored_size(),
                {},
                batch.inputs.rows / std::max<Index>(batch.steps, 1)};
  for (const Index number : {batch.steps, layout.inputs(), static_cast<Index>(layout.loss().kind)})
    form.details.push_back(static_cast<double>(number));
  for (const auto& layer : layout.layers()) form.details.push_back(static_cast<double>(layer->stored_end()));

  auto& objective = dynamic_cast<BatchObjective&>(
      self.objective_for(form, [&](Index cases) { return std::make_unique<BatchObjective>(self, cases); }));
  objective.take(std::move(layout), batch);
  objective.layout().copy_in(self.backend, parameters, self.values);
  const Update update = self.update(form.capacity);
  objective.layout().copy_out(self.backend, self.values, parameters);
  return update;
}

}  // namespace hf
