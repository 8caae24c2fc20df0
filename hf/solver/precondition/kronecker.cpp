#include "hf/solver/precondition/kronecker.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hf {
namespace {

constexpr Index padding = 4;

Index even_block_order(Index order, Index budget) {
  const Index blocks = ceil_div(order, std::max(budget / order, padding));
  return round_up(ceil_div(order, blocks), padding);
}

std::vector<double> mean_diagonals(const std::vector<KroneckerFactor*>& factors, const Vectors& vectors) {
  std::vector<Vectors::Pair> diagonals;
  for (const KroneckerFactor* factor : factors) {
    for (const Block& block : factor->blocks())
      diagonals.emplace_back(block.of(factor->moments()).diagonal(), Tensor{});
  }
  const std::vector<double> traces = vectors.dots(diagonals);
  std::vector<double> means;
  for (auto next = traces.begin(); const KroneckerFactor* factor : factors) {
    const auto first = std::exchange(next, next + std::ssize(factor->blocks()));
    means.push_back(std::accumulate(first, next, 0.0) / static_cast<double>(factor->order()));
  }
  return means;
}

// A failure leaves NaN in all of its block.
bool are_inverted(const std::vector<KroneckerFactor*>& factors, const Vectors& vectors) {
  std::vector<Vectors::Pair> columns(factors.size());
  for (std::size_t k = 0; k < factors.size(); ++k)
    columns[k].first = factors[k]->inverse_roots().slice_cols(0, 1);
  return std::ranges::all_of(vectors.dots(columns), [](double sum) { return std::isfinite(sum); });
}

}  // namespace

KroneckerFactor::KroneckerFactor(Backend& backend, DType dtype, Index order, Index budget)
    : backend_(backend),
      order_(order),
      moments_(backend, dtype, round_up(order, padding), even_block_order(order, budget)),
      inverse_roots_(Buffer::like(backend, moments_)) {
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

void KroneckerFactor::invert(double shift) {
  for (const Block& block : blocks_)
    backend_.run(op::InverseCholesky{block.of(moments_), block.of(inverse_roots_), shift});
}

KroneckerPreconditioner::KroneckerPreconditioner(Backend& backend, LayerSampling sampling, Index period,
                                                 const Tensor& sampled_diagonal)
    : backend_(backend),
      sampling_(std::move(sampling)),
      period_(period),
      vectors_(backend),
      sampled_diagonal_(sampled_diagonal) {
  // Beyond this many moments, a factor is no larger than its matrix, so memory is linear in the parameters.
  constexpr Index least_budget = Index{1} << 21;
  const DType dtype = sampling_.parameters.dtype;
  Index widest = 0;
  for (const WeightMatrix& matrix : sampling_.matrices) {
    const Index cols = matrix.cols + (matrix.bias_first ? 1 : 0),
                budget = std::max(matrix.rows * cols, least_budget);
    KroneckerFactor inputs(backend, dtype, cols, budget), deltas(backend, dtype, matrix.rows, budget);
    widest = std::max({widest, deltas.padded_order(), inputs.padded_order()});
    Buffer scratch(backend, dtype, 2 * deltas.moments().cols, inputs.moments().cols);
    parts_.push_back({matrix, std::move(inputs), std::move(deltas), std::move(scratch)});
  }
  sample_scratch_ = Buffer(backend, dtype, sampling_.cases * sampling_.steps, widest);
  if (!sampled_diagonal) return;
  diagonal_ = Buffer::like(backend, sampled_diagonal);
  inverse_diagonal_ = Buffer::like(backend, sampled_diagonal);
}

void KroneckerPreconditioner::prepare(Index update, double shift) {
  // A refresh comes sooner if the shift has moved by that factor.
  constexpr double drift = 10, weight_of_past = 0.7;
  // The factors are least reliable where they are small. Shifting them further than the system is shifted
  // costs few products, and lowers the error on unseen cases.
  shift *= 4;
  if (refreshed_ && update < refreshed_->update + period_ && shift < drift * refreshed_->shift &&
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
  state.tensor("diagonal", diagonal_);
  if (state.reads()) invert(refreshed_->shift);
}

void KroneckerPreconditioner::invert(double shift) {
  // Rounding leaves the moments slightly indefinite, by an amount that depends on the math and the sizes.
  double least_share = 1000 * epsilon(sampling_.parameters.dtype);
  while (!try_to_invert(shift, least_share) && least_share < 1) least_share *= 30;
  if (diagonal_) backend_.run(op::Power{diagonal_, inverse_diagonal_, shift, -1});
}

void KroneckerPreconditioner::blend_sample(Index update, double kept) {
  const std::vector<MatrixSample> sample = sampling_.draw(update);
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    auto& [matrix, inputs, deltas, scratch] = parts_[k];
    inputs.blend(padded(sample[k].inputs, inputs, matrix.bias_first.has_value()),
                 1 / static_cast<double>(sample[k].inputs.rows), kept);
    deltas.blend(padded(sample[k].deltas, deltas, false), 1 / static_cast<double>(sampling_.cases), kept);
  }
  if (!diagonal_) return;
  if (kept > 0) backend_.run(op::Scale{diagonal_, diagonal_, kept});
  backend_.run(op::Scale{sampled_diagonal_, {diagonal_, kept > 0}, 1 - kept});
}

Tensor KroneckerPreconditioner::padded(const Tensor& rows, const KroneckerFactor& factor, bool append_ones) {
  const Index order = factor.padded_order();
  if (order == rows.cols) return rows;
  // A user's sampler does not say in advance how many rows it has.
  if (rows.rows * order > sample_scratch_.size())
    sample_scratch_ = Buffer(backend_, rows.dtype, rows.rows, order);
  const Tensor all = sample_scratch_.carve(0, rows.rows, order, order);
  backend_.run(op::Copy{rows, all.slice_cols(0, rows.cols)});
  backend_.run(op::Fill{all.slice_cols(rows.cols, order - rows.cols), 0});
  if (append_ones) backend_.run(op::Fill{all.slice_cols(rows.cols, 1), 1});
  return all;
}

// Both factors are shifted by the same share of their mean diagonals, which is at least `least_share`.
bool KroneckerPreconditioner::try_to_invert(double shift, double least_share) {
  std::vector<KroneckerFactor*> factors;
  for (Part& part : parts_) factors.insert(factors.end(), {&part.inputs, &part.deltas});
  std::vector<double> shifts = mean_diagonals(factors, vectors_);
  for (std::size_t k = 0; k < shifts.size(); k += 2) {
    const double of_inputs = shifts[k], of_deltas = shifts[k + 1];
    // Where no derivative arrives, the curvature is the shift alone.
    const double product = std::max(of_inputs * of_deltas, epsilon(DType::f64) * shift);
    const double share = std::max(std::sqrt(shift / product), least_share);
    shifts[k] = share * of_inputs;
    shifts[k + 1] = share * product / of_inputs;
  }
  backend_.run_side_by_side(std::ssize(factors), [&](Index k) { factors[k]->invert(shifts[k]); });
  return are_inverted(factors, vectors_);
}

void KroneckerPreconditioner::apply(const Tensor& vector, const Tensor& product) {
  if (diagonal_) backend_.run(op::Multiply{vector, inverse_diagonal_, product});
  backend_.run_side_by_side(std::ssize(parts_), [&](Index k) { apply_to(parts_[k], vector, product); });
}

void KroneckerPreconditioner::apply_to(const Part& part, const Tensor& vector, const Tensor& product) {
  const auto& [matrix, inputs, deltas, scratch] = part;
  for (const Block& left : deltas.blocks()) {
    for (const Block& right : inputs.blocks()) {
      const Block own{left.first_row, std::min(left.rows, matrix.rows - left.first_row), right.first_row,
                      std::min(right.rows, matrix.cols - right.first_row)};
      const auto bias_in = [&, has_bias = own.cols < right.rows](const Tensor& all) {
        return has_bias ? matrix.bias(all).slice_cols(own.first_row, own.rows) : Tensor{};
      };
      backend_.run(op::KroneckerSolve{left.of(deltas.inverse_roots()), right.of(inputs.inverse_roots()),
                                      own.of(matrix.weights(vector)), bias_in(vector),
                                      own.of(matrix.weights(product)), bias_in(product),
                                      scratch.top(2 * left.rows).slice_cols(0, right.rows)});
    }
  }
  for (const Block& hole : matrix.holes) backend_.run(op::Fill{hole.of(matrix.weights(product)), 0});
}

}  // namespace hf
