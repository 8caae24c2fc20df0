#include "hf/net/network_objective.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/mlp_lowering.hpp"
#include "hf/net/evaluator.hpp"
#include "hf/net/gauss_newton.hpp"
#include "hf/net/network_sampler.hpp"
#include "hf/solver/recipe.hpp"
#include "hf/solver/shared_objective.hpp"

namespace hf {
namespace {

/// Validation sequences may be longer or shorter than the training ones, and a rank may have only those.
Evaluator evaluator_for(const Layout& layout, const CaseSet& training, const CaseSet* validation,
                        const TrainOptions& options) {
  const CaseSet& other = validation != nullptr ? *validation : training;
  const Index rows = std::max(chunk_rows_for(layout, training, options.chunk_size),
                              chunk_rows_for(layout, other, options.chunk_size));
  return {training.origin()->backend, layout, rows, std::min(training.steps(), other.steps()),
          options.truncation};
}

// The curvature is multiplied ten times for each gradient, or in the classic recipe a hundred, and tolerates
// a smaller sample (Martens 2010, section 4.3).
Index first_curvature_batch(Index gradient_cases, Index steps, const TrainOptions& options) {
  const Index usual = std::max(gradient_cases / (options.method == Method::classic ? 8 : 4),
                               std::min<Index>(4096, ceil_div(16384, steps)));
  return std::min(options.curvature_batch.value_or(usual), gradient_cases);
}

// The curvature keeps a few numbers for each unit of each row, so a run stops growing it at a few gigabytes.
bool may_grow(const Layout& layout, Index curvature_rows, const TrainOptions& options) {
  constexpr Index most_units = Index{1} << 28;
  return !options.curvature_batch && options.method != Method::classic &&
         curvature_rows * layout.units() <= most_units;
}

ProblemShape shape_of(const Layout& layout, Index cases, Index steps, Index targets, double mean_weight) {
  ProblemShape shape{{},
                     cases,
                     steps,
                     0,
                     layout.has_memory(),
                     layout.loss().kind == LossKind::squared,
                     targets,
                     mean_weight,
                     layout.loss().is_custom()      ? Likelihood::unknown
                     : layout.loss().takes_logits() ? Likelihood::itself
                                                    : Likelihood::of_errors};
  for (const Term& term : layout.terms()) shape.outputs += layout.width_of(term.node);
  for (const LayerLayout& layer : layout.layers())
    std::ranges::copy(layer.weight_matrices(), std::back_inserter(shape.matrices));
  return shape;
}

/// This rank's part, as `share` takes it.
class NetworkObjective final : public Objective {
 public:
  NetworkObjective(const Layout& layout, const CaseSet& training, const CaseSet* validation,
                   const MemoryPlan& plan, const TrainOptions& options)
      : layout_(layout),
        training_(training),
        validation_(validation),
        plan_(plan),
        options_(options),
        gradient_cases_(training, options.gradient_batch.value_or(training.count()), plan_),
        evaluator_(evaluator_for(layout, training, validation, options)),
        curvature_(std::make_unique<CurvatureBatch>(
            *this, first_curvature_batch(gradient_cases_.count(), training.steps(), options), plan_)) {}

  bool has_validation() const override { return validation_ != nullptr; }
  bool samples_gradient() const override { return !gradient_cases_.is_whole(); }
  Index training_cases() const override { return training_.count(); }

  void choose_batches(std::uint64_t seed, Index update) override {
    gradient_cases_.draw(seed, 2 * update);
    curvature_->cases.draw(seed, 2 * update + 1);
  }

  double loss(Cases cases, const Tensor& parameters) override {
    if (cases == Cases::validation) return evaluator_.loss(parameters, *validation_);
    return evaluator_.loss(parameters, cases == Cases::training ? training_ : gradient_cases_);
  }

  double gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) override {
    return evaluator_.gradient(parameters, gradient_cases_, gradient, squares);
  }

  void linearize(const Tensor& parameters) override { curvature_->matrix.linearize(parameters); }
  LinearOperator& curvature() override { return curvature_->matrix; }

  bool can_grow_curvature_batch() const override {
    return !curvature_->cases.is_whole() &&
           may_grow(layout_, curvature_->cases.count() * training_.steps(), options_);
  }

  void grow_curvature_batch() override {
    const Index cases = 2 * curvature_->cases.count();
    curvature_.reset();
    curvature_ = std::make_unique<CurvatureBatch>(*this, cases, plan_);
  }

  void set_damping(double damping) override {
    if (options_.structural_damping > 0)
      curvature_->matrix.set_structural_damping(options_.structural_damping * damping);
  }

  double own_damping_form(const Tensor& vector) override {
    return options_.structural_damping > 0
               ? options_.structural_damping * curvature_->matrix.structural_form(vector)
               : 0;
  }

  ProblemShape shape() const override {
    const CaseOrigin& all = *training_.origin();
    return shape_of(layout_, curvature_->cases.count(), training_.steps(), all.targets, all.mean_weight);
  }

  std::unique_ptr<CurvatureSampler> make_sampler(Index cases) override {
    return std::make_unique<NetworkSampler>(layout_, curvature_->cases, cases, options_.truncation);
  }

  std::optional<Scatter> scatter(const Tensor& parameters) override {
    if (layout_.loss().takes_logits() || (layout_.terms().size() == 1 && !layout_.loss().is_robust()))
      return std::nullopt;
    return evaluator_.scatter(parameters, gradient_cases_);
  }

  void draw_with_curvature(const Tensor& parameters, std::uint64_t seed, const Tensor& vector) override {
    const CaseSet& cases = curvature_->cases;
    Backend& backend = cases.origin()->backend;
    const std::vector<WeightMatrix> matrices = shape().matrices;
    const double factor = 1 / std::sqrt(static_cast<double>(cases.count()));
    const Index chunk_rows = chunk_rows_for(layout_, cases, options_.chunk_size);
    RandomSweep sweep(backend, layout_, chunk_rows, cases.steps(), options_.truncation);
    cases.for_each_chunk(chunk_rows, [&](const Rows& rows, Index first_row) {
      const std::vector<MatrixSample> sample =
          sweep.run(parameters, rows, first_row, Random(seed, Random::Use::curvature_sample, 1));
      for (std::size_t k = 0; k < sample.size(); ++k) {
        const auto& [inputs, deltas] = sample[k];
        backend.run(sum_outer_products(deltas, inputs, factor, op::add_to(matrices[k].weights(vector))));
        if (matrices[k].bias_first)
          backend.run(op::ColumnSum{deltas, op::add_to(matrices[k].bias(vector)), factor});
      }
    });
  }

  std::unique_ptr<Objective> in_minibatches(Index cases) override {
    const Index chunk_size = std::clamp<Index>(plan_.most_chunk_rows() / training_.steps(), 1, cases);
    return std::make_unique<NetworkObjective>(layout_, training_, nullptr, plan_,
                                              TrainOptions{.gradient_batch = cases,
                                                           .curvature_batch = 1,
                                                           .chunk_size = chunk_size,
                                                           .truncation = options_.truncation});
  }

 private:
  struct CurvatureBatch {
    CurvatureBatch(const NetworkObjective& owner, Index count, MemoryPlan plan)
        : cases(owner.gradient_cases_, count, plan),
          matrix(owner.layout_, cases, plan, owner.options_.chunk_size, owner.options_.truncation) {}

    Sample cases;
    GaussNewton matrix;
  };

  const Layout& layout_;
  const CaseSet& training_;
  const CaseSet* validation_;
  MemoryPlan plan_;
  TrainOptions options_;
  Sample gradient_cases_;
  Evaluator evaluator_;
  std::unique_ptr<CurvatureBatch> curvature_;
};

}  // namespace

std::unique_ptr<Objective> make_objective(const Layout& layout, const CaseSet& training,
                                          const CaseSet* validation, const MemoryPlan& plan,
                                          const TrainOptions& options) {
  return share(std::make_unique<NetworkObjective>(layout, training, validation, plan, options),
               training.origin()->backend, training.team());
}

// The data has yet to be checked, and is taken to have all its targets.
MemoryPlan::Needs solver_needs(const Layout& layout, const Dataset& data, const TrainOptions& options) {
  Team& team = Team::of(data.group);
  const Index steps =
      std::ranges::max(team.gather(std::clamp<Index>(data.steps, 1, std::max<Index>(data.inputs.rows, 1))));
  const auto rows = static_cast<Index>(team.sum(static_cast<double>(data.inputs.rows)));
  const Index cases =
      std::clamp<Index>(options.gradient_batch.value_or(rows / steps), 1, std::max<Index>(rows / steps, 1));
  const Index chunk_cases =
      std::min(options.chunk_size.value_or(1), std::max<Index>(data.inputs.rows / steps, 1));
  if (options.method == Method::adam || options.method == Method::sgd)
    return {.vectors = 10, .steps = steps, .chunk_cases = chunk_cases};
  const ProblemShape shape =
      shape_of(layout, first_curvature_batch(cases, steps, options), steps, rows * layout.outputs(), 1);
  const Recipe recipe = choose_recipe(shape, options);
  const SolverSize size = size_of(recipe, shape, layout.dtype());
  return {size.vectors, size.bytes, recipe.sampled_cases * steps, steps, chunk_cases};
}

}  // namespace hf
