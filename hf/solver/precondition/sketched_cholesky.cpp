#include "hf/solver/precondition/sketched_cholesky.hpp"

#include "hf/core/backend/lowering.hpp"

namespace hf {
namespace {

/// Twice as many rows as parameters, in whole samples.
Index sketch_rows(const LayerSampling& sampling) {
  return round_up(2 * sampling.parameters.cols, sampling.cases);
}

}  // namespace

SketchedCholesky::SketchedCholesky(Backend& backend, LayerSampling sampling, const Tensor& mask)
    : backend_(backend),
      sampling_(std::move(sampling)),
      mask_(mask),
      sketch_(backend, sampling_.parameters.dtype, sketch_rows(sampling_), sampling_.parameters.cols),
      wide_sketch_(backend, DType::f64, sketch_.rows, sketch_.cols),
      gram_(backend, DType::f64, sketch_.cols, sketch_.cols),
      wide_vector_(backend, DType::f64, 1, sketch_.cols),
      factor_(backend, gram_, {}) {}

void SketchedCholesky::prepare(Index update, double shift) {
  const Index samples = sketch_.rows / sampling_.cases;
  for (Index k = 0; k < samples; ++k)
    write_gradients(sampling_.draw(update * samples + k), k * sampling_.cases);
  backend_.run(op::Copy{sketch_, wide_sketch_});
  backend_.run(
      sum_outer_products(wide_sketch_, wide_sketch_, 1 / static_cast<double>(sketch_.rows), {gram_}));
  factor_.prepare(update, shift);
}

void SketchedCholesky::write_gradients(const std::vector<MatrixSample>& sample, Index first_row) {
  for (Index k = 0; k < sampling_.cases; ++k) {
    const Tensor gradient = sketch_.slice_rows(first_row + k, 1);
    const auto of_case = [&](const Tensor& all) {
      const Index rows = all.rows / sampling_.cases;
      return all.slice_rows(k * rows, rows);
    };
    for (std::size_t m = 0; m < sample.size(); ++m) {
      const WeightMatrix& matrix = sampling_.matrices[m];
      const Tensor deltas = of_case(sample[m].deltas), weights = matrix.weights(gradient);
      backend_.run(sum_outer_products(deltas, of_case(sample[m].inputs), 1, {weights}));
      for (const Block& hole : matrix.holes) backend_.run(op::Fill{hole.of(weights), 0});
      if (matrix.bias_first) backend_.run(op::ColumnSum{deltas, matrix.bias(gradient)});
    }
    if (mask_) backend_.run(op::Multiply{gradient, mask_, gradient});
  }
}

void SketchedCholesky::apply(const Tensor& vector, const Tensor& product) {
  backend_.run(op::Copy{vector, wide_vector_});
  factor_.apply(wide_vector_, wide_vector_);
  backend_.run(op::Copy{wide_vector_, product});
}

}  // namespace hf
