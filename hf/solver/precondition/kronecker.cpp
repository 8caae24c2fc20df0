#include "hf/solver/precondition/kronecker.hpp"

#include <algorithm>
#include <cmath>

namespace hf {
namespace {

constexpr Index padding = 4;

Index even_block_order(Index order, Index budget) {
  const Index blocks = ceil_div(order, std::max(budget / order, padding));
  return round_up(ceil_div(order, blocks), padding);
}

}  // namespace

KroneckerFactor::KroneckerFactor(Backend& backend, DType dtype, Index order, Index budget)
    : backend_(backend),
      order_(order),
      moments_(backend, dtype, round_up(order, padding), even_block_order(order, budget)),
      inverse_root_(Buffer::like(backend, moments_)),
      scratch_(backend, DType::f64, moments_.cols, moments_.cols) {
  for (Index first = 0; first < padded_order(); first += moments_.cols) {
    const Index size = std::min(moments_.cols, padded_order() - first);
    blocks_.push_back({first, size, 0, size});
  }
}

void KroneckerFactor::blend(const Tensor& rows, double factor, double kept) {
  if (kept > 0) backend_.run(op::Scale{moments_, moments_, kept});
  for (const Block& block : blocks_) {
    const Tensor part = rows.slice_cols(block.first_row, block.rows);
    backend_.run(op::MatMul{part, part, {block.of(moments_), kept > 0}, true, false, (1 - kept) * factor});
  }
}

double KroneckerFactor::mean_diagonal(const Vectors& vectors) const {
  double trace = 0;
  for (const Block& block : blocks_) trace += vectors.trace(block.of(moments_));
  return trace / static_cast<double>(order_);
}

void KroneckerFactor::invert(double shift) {
  for (const Block& block : blocks_) {
    const Tensor square = scratch_.top(block.rows).slice_cols(0, block.rows);
    backend_.run(op::Copy{block.of(moments_), square});
    backend_.run(op::InverseCholesky{square, square, shift});
    backend_.run(op::Copy{square, block.of(inverse_root_)});
  }
}

// A failure leaves NaN in all of its block.
bool KroneckerFactor::is_inverted(const Vectors& vectors) const {
  return std::isfinite(vectors.dot(inverse_root_.slice_cols(0, 1), {}));
}

void KroneckerFactor::solve_from_left(const Tensor& matrix, const Tensor& scratch) const {
  for (const Block& block : blocks_) {
    const Tensor part = matrix.slice_rows(block.first_row, block.rows), half_way = scratch.top(block.rows);
    backend_.run(op::MatMul{block.of(inverse_root_), part, half_way});
    backend_.run(op::MatMul{block.of(inverse_root_), half_way, part, true});
  }
}

void KroneckerFactor::solve_from_right(const Tensor& matrix, const Tensor& scratch) const {
  for (const Block& block : blocks_) {
    const Tensor part = matrix.slice_cols(block.first_row, block.rows),
                 half_way = scratch.slice_cols(0, block.rows);
    backend_.run(op::MatMul{part, block.of(inverse_root_), half_way, false, true});
    backend_.run(op::MatMul{half_way, block.of(inverse_root_), part});
  }
}

KroneckerPreconditioner::KroneckerPreconditioner(Backend& backend, LayerSampling sampling)
    : backend_(backend), sampling_(std::move(sampling)), vectors_(backend) {
  // Beyond this many moments, a factor is no larger than its matrix, so memory is linear in the parameters.
  constexpr Index least_budget = Index{1} << 21;
  const DType dtype = sampling_.parameters.dtype;
  Index widest = 0;
  for (const WeightMatrix& matrix : sampling_.matrices) {
    const Index cols = matrix.cols + (matrix.bias_first ? 1 : 0),
                budget = std::max(matrix.rows * cols, least_budget);
    KroneckerFactor inputs(backend, dtype, cols, budget), deltas(backend, dtype, matrix.rows, budget);
    Buffer joined(backend, dtype, deltas.padded_order(), inputs.padded_order());
    widest = std::max({widest, joined.rows, joined.cols});
    Buffer scratch = Buffer::like(backend, joined);
    parts_.push_back({matrix, std::move(inputs), std::move(deltas), std::move(joined), std::move(scratch)});
  }
  sample_scratch_ = Buffer(backend, dtype, sampling_.cases * sampling_.steps, widest);
}

void KroneckerPreconditioner::prepare(Index update, double shift) {
  // A refresh costs about half an update. It comes sooner if the shift has moved by that factor.
  constexpr Index period = 5;
  constexpr double drift = 10, weight_of_past = 0.7;
  // The factors are least reliable where they are small. Shifting them further than the system is shifted
  // costs few products, and lowers the error on unseen cases.
  shift *= 4;
  if (refreshed_ && update < refreshed_->update + period && shift < drift * refreshed_->shift &&
      refreshed_->shift < drift * shift)
    return;
  blend_sample(update, refreshed_ ? weight_of_past : 0);
  refreshed_ = {update, shift};
  invert(shift);
}

// The inverses follow from the moments.
void KroneckerPreconditioner::archive(const Archive& state) {
  if (!state.presence("moments", refreshed_)) return;
  state("refreshed_update", refreshed_->update);
  state("refreshed_shift", refreshed_->shift);
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    state.tensor("inputs." + std::to_string(k), parts_[k].inputs.moments());
    state.tensor("deltas." + std::to_string(k), parts_[k].deltas.moments());
  }
  if (state.reads()) invert(refreshed_->shift);
}

void KroneckerPreconditioner::invert(double shift) {
  // Rounding leaves the moments slightly indefinite, by an amount that depends on the math and the sizes.
  double least_share = 1000 * epsilon(sampling_.parameters.dtype);
  while (!try_to_invert(shift, least_share) && least_share < 1) least_share *= 30;
}

void KroneckerPreconditioner::blend_sample(Index update, double kept) {
  const std::vector<MatrixSample> sample = sampling_.draw(update);
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    auto& [matrix, inputs, deltas, joined, scratch] = parts_[k];
    inputs.blend(padded(sample[k].inputs, inputs, matrix.bias_first.has_value()),
                 1 / static_cast<double>(sample[k].inputs.rows), kept);
    deltas.blend(padded(sample[k].deltas, deltas, false), 1 / static_cast<double>(sampling_.cases), kept);
    backend_.run(op::Fill{joined, 0});  // An overflow may have spread to its padding.
  }
}

Tensor KroneckerPreconditioner::padded(const Tensor& rows, const KroneckerFactor& factor, bool append_ones) {
  const Index order = factor.padded_order();
  if (order == rows.cols) return rows;
  const Tensor all = sample_scratch_.carve(0, rows.rows, order, order);
  backend_.run(op::Copy{rows, all.slice_cols(0, rows.cols)});
  backend_.run(op::Fill{all.slice_cols(rows.cols, order - rows.cols), 0});
  if (append_ones) backend_.run(op::Fill{all.slice_cols(rows.cols, 1), 1});
  return all;
}

// Both factors are shifted by the same share of their mean diagonals, which is at least `least_share`.
bool KroneckerPreconditioner::try_to_invert(double shift, double least_share) {
  std::vector<std::pair<KroneckerFactor*, double>> shifts;
  for (Part& part : parts_) {
    const double of_inputs = part.inputs.mean_diagonal(vectors_),
                 of_deltas = part.deltas.mean_diagonal(vectors_);
    // Where no derivative arrives, the curvature is the shift alone.
    const double product = std::max(of_inputs * of_deltas, epsilon(DType::f64) * shift);
    const double share = std::max(std::sqrt(shift / product), least_share);
    shifts.insert(shifts.end(),
                  {{&part.inputs, share * of_inputs}, {&part.deltas, share * product / of_inputs}});
  }
  backend_.run_side_by_side(std::ssize(shifts), [&](Index k) { shifts[k].first->invert(shifts[k].second); });
  return std::ranges::all_of(shifts, [&](const auto& each) { return each.first->is_inverted(vectors_); });
}

void KroneckerPreconditioner::apply(const Tensor& vector, const Tensor& product) {
  backend_.run_side_by_side(std::ssize(parts_), [&](Index k) { apply_to(parts_[k], vector, product); });
}

void KroneckerPreconditioner::apply_to(const Part& part, const Tensor& vector, const Tensor& product) {
  const auto& [matrix, inputs, deltas, joined, scratch] = part;
  const Tensor weights = Block{0, matrix.rows, 0, matrix.cols}.of(joined);
  const Tensor bias = Block{0, matrix.rows, matrix.cols, 1}.of(joined);
  backend_.run(op::Copy{matrix.weights(vector), weights});
  if (matrix.bias_first) backend_.run(op::Copy{matrix.bias(vector), bias, true});
  deltas.solve_from_left(joined, scratch);
  inputs.solve_from_right(joined, scratch);
  backend_.run(op::Copy{weights, matrix.weights(product)});
  if (matrix.bias_first) backend_.run(op::Copy{bias, matrix.bias(product), true});
  for (const Block& hole : matrix.holes) backend_.run(op::Fill{hole.of(matrix.weights(product)), 0});
}

}  // namespace hf
