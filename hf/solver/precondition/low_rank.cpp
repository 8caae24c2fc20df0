#include "hf/solver/precondition/low_rank.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/backend/lowering.hpp"

namespace hf {

LowRankPreconditioner::LowRankPreconditioner(Backend& backend, LayerSampling sampling)
    : backend_(backend),
      sampling_(std::move(sampling)),
      vectors_(backend),
      gram_(backend, DType::f64, sampling_.cases, sampling_.cases),
      inverse_root_(Buffer::like(backend, gram_)),
      inverse_shift_(backend, DType::f64, 1, 1),
      vector_(backend, DType::f64, 1, sampling_.parameters.cols),
      coefficients_(backend, DType::f64, sampling_.cases, 1),
      whitened_(Buffer::like(backend, coefficients_)),
      square_scratch_(Buffer::like(backend, gram_)) {
  const Index rank = sampling_.cases;
  Index widest = 0;
  for (const WeightMatrix& matrix : sampling_.matrices) {
    parts_.push_back(
        {matrix, {backend, DType::f64, rank, matrix.cols}, {backend, DType::f64, rank, matrix.rows}});
    widest = std::max(widest, matrix.rows);
  }
  scratch_ = Buffer(backend, DType::f64, rank, widest);
}

void LowRankPreconditioner::prepare(Index update, double shift) {
  const std::vector<MatrixSample> sample = sampling_.draw(update);
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    const Part& part = parts_[k];
    backend_.run(op::Copy{sample[k].inputs, part.inputs});
    backend_.run(op::Copy{sample[k].deltas, part.deltas});
    backend_.run(op::Scale{part.deltas, part.deltas, 1 / std::sqrt(static_cast<double>(gram_.rows))});
  }
  const double trace = sum_gram_matrix();
  // Below the floor, the rounding of J J' and of the products would outweigh the shift.
  shift = std::max(shift, 16 * epsilon(sampling_.parameters.dtype) * trace);
  backend_.run(op::InverseCholesky{gram_, inverse_root_, shift});
  backend_.run(op::Fill{inverse_shift_, 1 / shift});
}

// J J' is the sum over the matrices of (X X' + 1) * (D D'), element by element. Returns its trace.
double LowRankPreconditioner::sum_gram_matrix() {
  backend_.run(op::Fill{gram_, 0});
  for (const auto& [matrix, inputs, deltas] : parts_) {
    backend_.run(op::Fill{square_scratch_, matrix.bias_first ? 1.0 : 0.0});
    backend_.run(op::MatMul{inputs, inputs, op::add_to(square_scratch_), false, true});
    backend_.run(op::MatMul{deltas, deltas, inverse_root_, false, true});
    backend_.run(op::Multiply{square_scratch_, inverse_root_, op::add_to(gram_)});
  }
  return vectors_.trace(gram_);
}

Tensor LowRankPreconditioner::scratch_for(const Part& part) const {
  return scratch_.carve(0, scratch_.rows, part.deltas.cols, part.deltas.stride);
}

void LowRankPreconditioner::apply(const Tensor& vector, const Tensor& product) {
  backend_.run(op::Copy{vector, vector_});
  // (J v)_i = the sum over the matrices of delta_i' (V x_i + b)
  for (const Part& part : parts_) {
    const Tensor changes = scratch_for(part);
    backend_.run(apply_weights(part.inputs, part.matrix.weights(vector_), changes));
    if (part.matrix.bias_first) backend_.run(op::AddBias{changes, part.matrix.bias(vector_)});
    backend_.run(op::JacobianProduct{part.deltas, changes, {coefficients_, &part != &parts_.front()}});
  }
  backend_.run(op::MatMul{inverse_root_, coefficients_, whitened_});
  backend_.run(op::MatMul{inverse_root_, whitened_, coefficients_, true});
  // v -= J' c, which is (c * D)' X for each matrix
  for (const Part& part : parts_) {
    const Tensor scaled = scratch_for(part);
    backend_.run(op::JacobianProduct{part.deltas, coefficients_, scaled, true});
    backend_.run(sum_outer_products(scaled, part.inputs, -1, op::add_to(part.matrix.weights(vector_))));
    if (part.matrix.bias_first)
      backend_.run(op::ColumnSum{scaled, op::add_to(part.matrix.bias(vector_)), -1});
  }
  backend_.run(op::Scale{vector_, vector_, 1, inverse_shift_});
  backend_.run(op::Copy{vector_, product});
}

}  // namespace hf
