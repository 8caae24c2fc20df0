#include "hf/net/network_objective.hpp"

#include <algorithm>

namespace hf {
namespace {

/// The curvature is multiplied a hundred times for each gradient, and tolerates a much smaller sample
/// (Martens 2010, section 4.3).
Index default_curvature_batch(const Batch& gradient_batch) {
  return std::max(gradient_batch.cases() / 8, std::min<Index>(4096, ceil_div(16384, gradient_batch.steps)));
}

/// The curvature keeps every row's trace anyway, and a feed-forward product cuts its rows up by itself.
/// Chunks would each need their own copy of the weights.
Index curvature_chunk_rows(const Backend& backend, const Layout& layout, const Batch& batch,
                           const TrainOptions& options) {
  if (!layout.is_recurrent()) return batch.inputs.rows;
  return chunk_rows_for(backend, layout, batch, options.chunk_size);
}

/// Validation sequences may be longer or shorter than the training ones.
Evaluator evaluator_for(Backend& backend, const Layout& layout, const Batch& training,
                        const Batch* validation, const TrainOptions& options) {
  const Index other_steps =
      validation != nullptr && layout.is_recurrent() ? validation->steps : training.steps;
  Index rows = chunk_rows_for(backend, layout, training, options.chunk_size);
  if (other_steps > training.steps)
    rows = std::max(rows, chunk_rows_for(backend, layout, *validation, options.chunk_size));
  return {backend, layout, rows, std::min(training.steps, other_steps), options.truncation};
}

}  // namespace

NetworkObjective::NetworkObjective(Backend& backend, const Layout& layout, const Batch& training,
                                   const Batch* validation, const TrainOptions& options)
    : training_(training),
      validation_(validation),
      gradient_cases_(backend, training, options.gradient_batch.value_or(training.cases())),
      curvature_cases_(backend, gradient_cases_.batch(),
                       options.curvature_batch.value_or(default_curvature_batch(gradient_cases_.batch()))),
      evaluator_(evaluator_for(backend, layout, training, validation, options)),
      curvature_(backend, layout, curvature_cases_.batch(),
                 curvature_chunk_rows(backend, layout, curvature_cases_.batch(), options),
                 options.truncation),
      structural_damping_(options.structural_damping) {}

void NetworkObjective::set_damping(double damping) {
  if (structural_damping_ > 0) curvature_.set_structural_damping(structural_damping_ * damping);
}

double NetworkObjective::own_damping_form(const Tensor& vector) {
  return structural_damping_ > 0 ? structural_damping_ * curvature_.structural_form(vector) : 0;
}

void NetworkObjective::choose_batches(std::uint64_t seed, Index update) {
  gradient_cases_.draw(seed, 2 * update);
  curvature_cases_.draw(seed, 2 * update + 1);
}

double NetworkObjective::loss(Cases cases, const Tensor& parameters) {
  if (cases == Cases::validation) return evaluator_.loss(parameters, *validation_);
  return evaluator_.loss(parameters, cases == Cases::training ? training_ : gradient_cases_.batch());
}

double NetworkObjective::gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) {
  return evaluator_.gradient(parameters, gradient_cases_.batch(), gradient, squares);
}

}  // namespace hf
