#include "hf/net/network_objective.hpp"

#include <algorithm>

namespace hf {
namespace {

/// The curvature is multiplied a hundred times for each gradient, and tolerates a much smaller sample
/// (Martens 2010, section 4.3).
Index default_curvature_batch(const Batch& gradient_batch) {
  return std::max<Index>(gradient_batch.cases() / 8, 4096);
}

}  // namespace

NetworkObjective::NetworkObjective(Backend& backend, const Layout& layout, const Batch& training,
                                   const Batch* validation, const TrainOptions& options)
    : training_(training),
      validation_(validation),
      gradient_cases_(backend, training, options.gradient_batch.value_or(training.cases())),
      curvature_cases_(backend, gradient_cases_.batch(),
                       options.curvature_batch.value_or(default_curvature_batch(gradient_cases_.batch()))),
      evaluator_(backend, layout, chunk_rows_for(backend, layout, training, options.chunk_size)),
      curvature_(backend, layout, curvature_cases_.batch(),
                 chunk_rows_for(backend, layout, curvature_cases_.batch(), options.chunk_size)) {}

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
