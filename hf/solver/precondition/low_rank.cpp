#include "hf/solver/precondition/low_rank.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/backend/lowering.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/random.hpp"

namespace hf {
namespace {

/// A sample is projected in that many parts, which bounds its memory by a few squares of the rank.
constexpr Index stretches = 4;

}  // namespace

JacobianRows::JacobianRows(Backend& backend, const std::vector<WeightMatrix>& matrices, Index rows)
    : backend_(backend),
      scratch_(backend, DType::f64, rows, std::ranges::max(matrices, {}, &WeightMatrix::rows).rows) {
  for (const WeightMatrix& matrix : matrices)
    parts_.push_back(
        {matrix, {backend, DType::f64, rows, matrix.cols}, {backend, DType::f64, rows, matrix.rows}});
}

void JacobianRows::assign(const std::vector<MatrixSample>& sample) const {
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    const Part& part = parts_[k];
    backend_.run(op::Copy{sample[k].inputs, part.inputs});
    backend_.run(op::Copy{sample[k].deltas, part.deltas});
    backend_.run(op::Scale{part.deltas, part.deltas, 1 / std::sqrt(static_cast<double>(count()))});
  }
}

void JacobianRows::gather(const JacobianRows& source, const Tensor& positions) const {
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    backend_.run(op::Gather{source.parts_[k].inputs, positions, parts_[k].inputs});
    backend_.run(op::Gather{source.parts_[k].deltas, positions, parts_[k].deltas});
  }
}

// With inputs X and Y and deltas D and E, it is the sum over the matrices of (X Y' + 1) * (D E'), element by
// element.
void JacobianRows::multiply_transposed(Interval rows, const JacobianRows& other, const Tensor& out,
                                       const std::array<Tensor, 2>& scratch) const {
  const auto& [of_inputs, of_deltas] = scratch;
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    const Part &own = parts_[k], &theirs = other.parts_[k];
    backend_.run(op::Fill{of_inputs, own.matrix.bias_first ? 1.0 : 0.0});
    backend_.run(op::MatMul{own.inputs.slice_rows(rows.first, rows.count), theirs.inputs,
                            op::add_to(of_inputs), false, true});
    backend_.run(
        op::MatMul{own.deltas.slice_rows(rows.first, rows.count), theirs.deltas, of_deltas, false, true});
    backend_.run(op::Multiply{of_inputs, of_deltas, {out, k > 0}});
  }
}

Tensor JacobianRows::scratch_for(const Part& part) const {
  return scratch_.carve(0, count(), part.deltas.cols, part.deltas.stride);
}

// Row i gives the sum over the matrices of delta_i' (V x_i + b).
void JacobianRows::multiply(const Tensor& vector, const Tensor& column) const {
  for (const Part& part : parts_) {
    const Tensor changes = scratch_for(part);
    backend_.run(apply_weights(part.inputs, part.matrix.weights(vector), changes));
    if (part.matrix.bias_first) backend_.run(op::AddBias{changes, part.matrix.bias(vector)});
    backend_.run(op::JacobianProduct{part.deltas, changes, {column, &part != &parts_.front()}});
  }
}

// J' c is (c * D)' X for each matrix.
void JacobianRows::subtract_combination(const Tensor& column, const Tensor& vector) const {
  for (const Part& part : parts_) {
    const Tensor scaled = scratch_for(part);
    backend_.run(op::JacobianProduct{part.deltas, column, scaled, true});
    backend_.run(sum_outer_products(scaled, part.inputs, -1, op::add_to(part.matrix.weights(vector))));
    if (part.matrix.bias_first) backend_.run(op::ColumnSum{scaled, op::add_to(part.matrix.bias(vector)), -1});
  }
}

LowRankPreconditioner::Projection::Projection(Backend& backend, const LayerSampling& sampling, Index rank)
    : sample(backend, sampling.matrices, sampling.cases),
      positions(backend, DType::i32, rank, 1),
      images(backend, DType::f64, ceil_div(sampling.cases, stretches), rank),
      products(Buffer::like(backend, images)),
      scratch(Buffer::like(backend, images)),
      inverse_root(backend, DType::f64, rank, rank) {}

LowRankPreconditioner::LowRankPreconditioner(Backend& backend, LayerSampling sampling, Index rank)
    : backend_(backend),
      sampling_(std::move(sampling)),
      vectors_(backend),
      basis_(backend, sampling_.matrices, rank),
      inverse_root_(backend, DType::f64, rank, rank),
      square_scratch_{Buffer::like(backend, inverse_root_), Buffer::like(backend, inverse_root_)},
      inverse_shift_(backend, DType::f64, 1, 1),
      vector_(backend, DType::f64, 1, sampling_.parameters.cols),
      coefficients_(backend, DType::f64, rank, 1),
      whitened_(Buffer::like(backend, coefficients_)) {
  if (rank < sampling_.cases) projection_.emplace(backend, sampling_, rank);
}

void LowRankPreconditioner::prepare(Index update, double shift) {
  const std::vector<MatrixSample> sample = sampling_.draw(update);
  shift = projection_ ? factorize_projection(sample, update, shift) : factorize_sample(sample, shift);
  backend_.run(op::Fill{inverse_shift_, 1 / shift});
}

double LowRankPreconditioner::form_gram_matrix() {
  basis_.multiply_transposed({0, basis_.count()}, basis_, inverse_root_,
                             {square_scratch_[0], square_scratch_[1]});
  return vectors_.trace(inverse_root_);
}

// Below this, the rounding of the Gram matrix and of the products would outweigh the shift.
double LowRankPreconditioner::least_shift(double trace) const {
  return 16 * epsilon(sampling_.parameters.dtype) * trace;
}

// Both return the shift that they used.
double LowRankPreconditioner::factorize_sample(const std::vector<MatrixSample>& sample, double shift) {
  basis_.assign(sample);
  shift = std::max(shift, least_shift(form_gram_matrix()));
  backend_.run(op::InverseCholesky{inverse_root_, inverse_root_, shift});
  return shift;
}

double LowRankPreconditioner::factorize_projection(const std::vector<MatrixSample>& sample, Index update,
                                                   double shift) {
  const auto& [all, positions, images, products, scratch, projected_root] = *projection_;
  all.assign(sample);
  copy_in(backend_, Random(sampling_.seed, Random::Use::basis, update).choose(basis_.count(), all.count()),
          positions);
  basis_.gather(all, positions);
  // S S' is singular to working precision. A shift at the level of its rounding shortens the columns of Q
  // that are lost in it, and keeps I - Q Q' positive. Where no derivative arrives, any shift will do.
  const double trace = form_gram_matrix();
  backend_.run(
      op::InverseCholesky{inverse_root_, inverse_root_, trace > 0 ? 4 * epsilon(DType::f64) * trace : 1});

  for (const Interval rows : cut({0, all.count()}, images.rows)) {
    const Tensor projected = images.top(rows.count);
    all.multiply_transposed(rows, basis_, products.top(rows.count), {projected, scratch.top(rows.count)});
    backend_.run(apply_weights(products.top(rows.count), inverse_root_, projected));
    backend_.run(sum_outer_products(projected, projected, 1, {projected_root, rows.first > 0}));
  }
  shift = std::max(shift, least_shift(vectors_.trace(projected_root)));
  backend_.run(op::InverseCholesky{projected_root, projected_root, shift});
  backend_.run(op::Scale{projected_root, projected_root, std::sqrt(shift)});
  return shift;
}

// s M^-1 v = v - S'W' (I - V'V) W S v, which has no V without a projection.
void LowRankPreconditioner::apply(const Tensor& vector, const Tensor& product) {
  backend_.run(op::Copy{vector, vector_});
  basis_.multiply(vector_, coefficients_);
  backend_.run(op::MatMul{inverse_root_, coefficients_, whitened_});
  if (projection_) {
    backend_.run(op::MatMul{projection_->inverse_root, whitened_, coefficients_});
    backend_.run(
        op::MatMul{projection_->inverse_root, coefficients_, op::add_to(whitened_), true, false, -1});
  }
  backend_.run(op::MatMul{inverse_root_, whitened_, coefficients_, true});
  basis_.subtract_combination(coefficients_, vector_);
  backend_.run(op::Scale{vector_, vector_, 1, inverse_shift_});
  backend_.run(op::Copy{vector_, product});
}

}  // namespace hf
