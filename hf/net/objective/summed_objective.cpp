#include "hf/net/objective/summed_objective.hpp"

#include <algorithm>
#include <span>

#include "hf/net/objective/evaluator.hpp"
#include "hf/net/objective/network_objective.hpp"

namespace hf {
namespace {

class SummedObjective final : public Objective, LinearOperator, DampingMetric, NoiseModel {
 public:
  SummedObjective(const Layout& layout, const std::vector<const CaseSet*>& training,
                  const std::vector<const CaseSet*>& validation, const MemoryPlan& plan, TrainOptions options)
      : backend_(training.front()->origin()->backend),
        layout_(layout),
        validation_(validation),
        term_(layout.make_vector(backend_)),
        squares_(layout.make_vector(backend_)) {
    const double share = options.structural_damping / training.front()->origin()->mean_weight;
    for (const CaseSet* cases : training) {
      options.structural_damping = share * cases->origin()->mean_weight;
      parts_.push_back({make_objective(layout, *cases, nullptr, plan, options)});
    }
  }

  ProblemShape shape() const override {
    ProblemShape shape = parts_.front().objective->shape();
    for (const Part& part : std::span(parts_).subspan(1)) shape.targets += part.objective->shape().targets;
    shape.has_validation = !validation_.empty();
    return shape;
  }

  Linearization set_batch_sizes(BatchSizes sizes) override {
    const Index first_cases = parts_.front().objective->shape().cases;
    for (auto& [objective, linearization] : parts_) {
      const Index cases = objective->shape().cases;
      linearization = objective->set_batch_sizes(
          {ceil_div(sizes.gradient * cases, first_cases), ceil_div(sizes.curvature * cases, first_cases)});
    }
    if (sizes.curvature == 0) return {};
    const Linearization& first = parts_.front().linearization;
    return {.curvature = this,
            .metric = first.metric != nullptr ? this : nullptr,
            .noise = this,
            .make_sampler = first.make_sampler};
  }

  void choose_batches(std::uint64_t seed, Index update) override {
    for (const Part& part : parts_) part.objective->choose_batches(seed, update);
  }

  double loss(Cases cases, const Tensor& parameters) override {
    double sum = 0;
    if (cases == Cases::validation) {
      for (const CaseSet* set : validation_) sum += loss_on(layout_, parameters, *set);
    } else {
      for (const Part& part : parts_) sum += part.objective->loss(cases, parameters);
    }
    return sum;
  }

  double gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) override {
    double sum = 0;
    if (squares) backend_.run(op::Fill{squares, 0});
    add_up(gradient, [&](const Part& part) {
      sum += part.objective->gradient(parameters, term_, squares ? Tensor(squares_) : Tensor());
      if (squares) backend_.run(op::Copy{squares_, op::add_to(squares)});
    });
    return sum;
  }

  void linearize(const Tensor& parameters) override {
    for (const Part& part : parts_) part.objective->linearize(parameters);
  }

 private:
  struct Part {
    std::unique_ptr<Objective> objective;
    Linearization linearization{};
  };

  /// `write_term` leaves one part's vector in `term_`.
  template <class WriteTerm>
  void add_up(const Tensor& sum, const WriteTerm& write_term) {
    for (const Part& part : parts_) {
      write_term(part);
      backend_.run(op::Copy{term_, {sum, &part != parts_.data()}});
    }
  }

  void apply(const Tensor& vector, const Tensor& product) override {
    add_up(product, [&](const Part& part) { part.linearization.curvature->apply(vector, term_); });
  }

  bool can_be_recorded() const override {
    return std::ranges::all_of(
        parts_, [](const Part& part) { return part.linearization.curvature->can_be_recorded(); });
  }

  void set_damping(double damping) override {
    for (const Part& part : parts_) part.linearization.metric->set_damping(damping);
  }

  double squared_length(const Tensor& vector) override {
    double sum = 0;
    for (const Part& part : parts_) sum += part.linearization.metric->squared_length(vector);
    return sum;
  }

  void draw_gradient_noise(const Tensor& parameters, std::uint64_t seed, const Tensor& vector) override {
    add_up(vector, [&](const Part& part) {
      part.linearization.noise->draw_gradient_noise(parameters, seed++, term_);
    });
  }

  std::optional<double> equivalent_squared_loss(const Tensor& parameters) override {
    double sum = 0;
    for (const Part& part : parts_) {
      const std::optional<double> loss = part.linearization.noise->equivalent_squared_loss(parameters);
      if (!loss) return std::nullopt;
      sum += *loss;
    }
    return sum;
  }

  Backend& backend_;
  const Layout& layout_;
  std::vector<const CaseSet*> validation_;
  std::vector<Part> parts_;
  Buffer term_, squares_;
};

}  // namespace

std::unique_ptr<Objective> make_summed_objective(const Layout& layout,
                                                 const std::vector<const CaseSet*>& training,
                                                 const std::vector<const CaseSet*>& validation,
                                                 const MemoryPlan& plan, const TrainOptions& options) {
  if (training.size() > 1 || validation.size() > 1)
    return std::make_unique<SummedObjective>(layout, training, validation, plan, options);
  return make_objective(layout, *training.front(), validation.empty() ? nullptr : validation.front(), plan,
                        options);
}

}  // namespace hf
