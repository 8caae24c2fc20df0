#include "hf/solver/precondition/sketched_cholesky.hpp"

#include "hf/core/backend/lowering.hpp"

namespace hf {
namespace {

constexpr Index most_elements_at_once = Index{1} << 23;

}  // namespace

SketchedCholesky::SketchedCholesky(Backend& backend, LayerSampling sampling, const Tensor& mask)
    : backend_(backend),
      sampling_(std::move(sampling)),
      rows_(backend, sampling_.parameters.dtype,
            std::min(sampling_.cases, ceil_div(most_elements_at_once, sampling_.parameters.cols)),
            sampling_.parameters.cols),
      wide_rows_(rows_.dtype == DType::f64 ? Buffer() : Buffer(backend, DType::f64, rows_.rows, rows_.cols)),
      gram_(backend, DType::f64, rows_.cols, rows_.cols),
      wide_vector_(backend, DType::f64, 1, rows_.cols),
      factor_(backend, gram_, {}) {
  if (mask ||
      std::ranges::any_of(sampling_.matrices, [](const auto& matrix) { return !matrix.holes.empty(); }))
    keep_only_free_parameters(mask);
}

void SketchedCholesky::keep_only_free_parameters(const Tensor& mask) {
  const Tensor free = rows_.top(1);
  mask ? backend_.run(op::Copy{mask, free}) : backend_.run(op::Fill{free, 1});
  for (const WeightMatrix& matrix : sampling_.matrices) {
    for (const Block& hole : matrix.holes) backend_.run(op::Fill{hole.of(matrix.weights(free)), 0});
  }
  masks_ = Buffer::like(backend_, rows_);
  backend_.run(op::AddBias{masks_, free});
  backend_.run(op::Fill{free, 0});
}

// A sample of sequences has few cases, so it is drawn until S has twice as many rows as there are parameters.
void SketchedCholesky::prepare(Index update, double shift) {
  const Index draws = sampling_.steps > 1 ? ceil_div(2 * gram_.rows, sampling_.cases) : 1;
  const double factor = 1 / static_cast<double>(draws * sampling_.cases);
  for (Index draw = 0; draw < draws; ++draw) {
    const std::vector<MatrixSample> sample = sampling_.draw(update * draws + draw);
    for (const Interval cases : cut({0, sampling_.cases}, rows_.rows)) {
      const Tensor rows = gradients_of(sample, cases);
      backend_.run(sum_outer_products(rows, rows, factor, {gram_, draw > 0 || cases.first > 0}));
    }
  }
  factor_.prepare(update, shift);
}

Tensor SketchedCholesky::gradients_of(const std::vector<MatrixSample>& sample, Interval cases) const {
  const Tensor rows = rows_.top(cases.count);
  const auto of_cases = [&](const Tensor& all) {
    const Index each = all.rows / sampling_.cases;
    return all.slice_rows(cases.first * each, cases.count * each);
  };
  for (std::size_t k = 0; k < sample.size(); ++k) {
    const WeightMatrix& matrix = sampling_.matrices[k];
    const Tensor deltas = of_cases(sample[k].deltas);
    backend_.run(op::CaseGradients{deltas, of_cases(sample[k].inputs),
                                   rows.slice_cols(matrix.first, matrix.rows * matrix.stride)});
    if (matrix.bias_first) backend_.run(op::CaseGradients{deltas, {}, matrix.bias(rows)});
  }
  if (masks_) backend_.run(op::Multiply{rows, masks_.top(rows.rows), rows});
  if (!wide_rows_) return rows;
  backend_.run(op::Copy{rows, wide_rows_.top(rows.rows)});
  return wide_rows_.top(rows.rows);
}

void SketchedCholesky::apply(const Tensor& vector, const Tensor& product) {
  backend_.run(op::Copy{vector, wide_vector_});
  factor_.apply(wide_vector_, wide_vector_);
  backend_.run(op::Copy{wide_vector_, product});
}

}  // namespace hf
