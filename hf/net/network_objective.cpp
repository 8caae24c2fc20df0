#include "hf/net/network_objective.hpp"

#include <algorithm>

#include "hf/net/network_sampler.hpp"

namespace hf {
namespace {

/// Validation sequences may be longer or shorter than the training ones.
Evaluator evaluator_for(Backend& backend, const Layout& layout, const Batch& training,
                        const Batch* validation, const TrainOptions& options) {
  const Index other_steps = validation != nullptr && layout.has_memory() ? validation->steps : training.steps;
  Index rows = chunk_rows_for(backend, layout, training, options.chunk_size);
  if (other_steps > training.steps)
    rows = std::max(rows, chunk_rows_for(backend, layout, *validation, options.chunk_size));
  return {backend, layout, rows, std::min(training.steps, other_steps), options.truncation};
}

}  // namespace

// The curvature is multiplied ten times for each gradient, or in the classic recipe a hundred, and tolerates
// a smaller sample (Martens 2010, section 4.3).
Index default_curvature_batch(Index gradient_cases, Index steps, Method method) {
  return std::max(gradient_cases / (method == Method::classic ? 8 : 4),
                  std::min<Index>(4096, ceil_div(16384, steps)));
}

NetworkObjective::NetworkObjective(Backend& backend, const Layout& layout, const Batch& training,
                                   const Batch* validation, const TrainOptions& options)
    : backend_(backend),
      layout_(layout),
      training_(training),
      validation_(validation),
      options_(options),
      gradient_cases_(backend, training,
                      std::min(options.gradient_batch.value_or(training.cases()), training.cases())),
      evaluator_(evaluator_for(backend, layout, training, validation, options)),
      curvature_(std::make_unique<CurvatureBatch>(
          *this, options.curvature_batch.value_or(default_curvature_batch(
                     gradient_cases_.batch().cases(), training.steps, options.method)))) {}

NetworkObjective::CurvatureBatch::CurvatureBatch(const NetworkObjective& owner, Index case_count)
    : cases(owner.backend_, owner.gradient_cases_.batch(),
            std::min(case_count, owner.gradient_cases_.batch().cases())),
      matrix(owner.backend_, owner.layout_, cases.batch(), owner.options_.chunk_size,
             owner.options_.truncation) {}

// The curvature keeps a few numbers for each unit of each row, so a run stops growing it at a few gigabytes.
bool NetworkObjective::can_grow_curvature_batch() const {
  constexpr Index most_units = Index{1} << 28;
  return !options_.curvature_batch && options_.method != Method::classic && !curvature_->cases.is_whole() &&
         curvature_->cases.batch().inputs.rows * layout_.units() <= most_units;
}

void NetworkObjective::grow_curvature_batch() {
  const Index cases = 2 * curvature_->cases.batch().cases();
  curvature_.reset();
  curvature_ = std::make_unique<CurvatureBatch>(*this, cases);
}

ProblemShape NetworkObjective::shape() const {
  const Batch& batch = curvature_->cases.batch();
  ProblemShape shape{{},
                     batch.cases(),
                     batch.steps,
                     0,
                     layout_.has_memory(),
                     layout_.loss().kind == LossKind::squared,
                     training_.target_count,
                     training_.mean_weight,
                     layout_.loss().is_custom()      ? Likelihood::unknown
                     : layout_.loss().takes_logits() ? Likelihood::itself
                                                     : Likelihood::of_errors};
  for (const Term& term : layout_.terms()) shape.outputs += layout_.width_of(term.node);
  for (const LayerLayout& layer : layout_.layers())
    std::ranges::copy(layer.weight_matrices(), std::back_inserter(shape.matrices));
  return shape;
}

std::unique_ptr<CurvatureSampler> NetworkObjective::make_sampler(Index cases) {
  return std::make_unique<NetworkSampler>(backend_, layout_, curvature_->cases.batch(), cases,
                                          options_.truncation);
}

std::unique_ptr<Objective> NetworkObjective::in_minibatches(Index cases) {
  return std::make_unique<NetworkObjective>(
      backend_, layout_, training_, nullptr,
      TrainOptions{.gradient_batch = cases, .chunk_size = cases, .truncation = options_.truncation});
}

void NetworkObjective::set_damping(double damping) {
  if (options_.structural_damping > 0)
    curvature_->matrix.set_structural_damping(options_.structural_damping * damping);
}

double NetworkObjective::own_damping_form(const Tensor& vector) {
  return options_.structural_damping > 0
             ? options_.structural_damping * curvature_->matrix.structural_form(vector)
             : 0;
}

double NetworkObjective::equivalent_squared_loss(const Tensor& parameters, double loss) {
  if (layout_.loss().takes_logits() || (layout_.terms().size() == 1 && !layout_.loss().is_robust()))
    return loss;
  return evaluator_.equivalent_squared_loss(parameters, gradient_cases_.batch());
}

void NetworkObjective::choose_batches(std::uint64_t seed, Index update) {
  gradient_cases_.draw(seed, 2 * update);
  curvature_->cases.draw(seed, 2 * update + 1);
}

double NetworkObjective::loss(Cases cases, const Tensor& parameters) {
  if (cases == Cases::validation) return evaluator_.loss(parameters, *validation_);
  return evaluator_.loss(parameters, cases == Cases::training ? training_ : gradient_cases_.batch());
}

double NetworkObjective::gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) {
  return evaluator_.gradient(parameters, gradient_cases_.batch(), gradient, squares);
}

}  // namespace hf
