#include "hf/solver/kronecker_preconditioner.hpp"

#include <algorithm>
#include <cmath>

namespace hf {

KroneckerPreconditioner::KroneckerPreconditioner(Backend& backend, Objective& objective,
                                                 const Tensor& parameters, Index cases, std::uint64_t seed)
    : backend_(backend),
      parameters_(parameters),
      cases_(cases),
      seed_(seed),
      sampler_(objective.make_sampler(cases)),
      vectors_(backend) {
  const DType dtype = parameters.dtype;
  const ProblemShape shape = objective.shape();
  Index widest = 0;
  for (const WeightMatrix& matrix : shape.matrices) {
    const Index cols = matrix.cols + (matrix.bias_first ? 1 : 0),
                budget = std::max(matrix.rows * cols, least_budget);
    KroneckerFactor inputs(backend, dtype, cols, budget), deltas(backend, dtype, matrix.rows, budget);
    Buffer joined(backend, dtype, deltas.padded_order(), inputs.padded_order());
    widest = std::max({widest, joined.rows, joined.cols});
    Buffer room = Buffer::like(backend, joined);
    parts_.push_back({matrix, std::move(inputs), std::move(deltas), std::move(joined), std::move(room)});
  }
  sample_room_ = Buffer(backend, dtype, cases * shape.steps, widest);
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
  double least_share = 1000 * epsilon(parameters_.dtype);
  while (!try_to_invert(shift, least_share) && least_share < 1) least_share *= 30;
}

void KroneckerPreconditioner::blend_sample(Index update, double kept) {
  const std::vector<MatrixSample> sample = sampler_->draw(parameters_, seed_, update);
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    auto& [matrix, inputs, deltas, joined, room] = parts_[k];
    inputs.blend(padded(sample[k].inputs, inputs, matrix.bias_first.has_value()),
                 1 / static_cast<double>(sample[k].inputs.rows), kept);
    deltas.blend(padded(sample[k].deltas, deltas, false), 1 / static_cast<double>(cases_), kept);
    backend_.run(op::Fill{joined, 0});  // An overflow may have spread to its padding.
  }
}

Tensor KroneckerPreconditioner::padded(const Tensor& rows, const KroneckerFactor& factor, bool append_ones) {
  const Index order = factor.padded_order();
  if (order == rows.cols) return rows;
  const Tensor all = sample_room_.carve(0, rows.rows, order, order);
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
  const auto& [matrix, inputs, deltas, joined, room] = part;
  const Tensor weights = Block{0, matrix.rows, 0, matrix.cols}.of(joined);
  const Tensor bias = Block{0, matrix.rows, matrix.cols, 1}.of(joined);
  backend_.run(op::Copy{matrix.weights(vector), weights});
  if (matrix.bias_first) backend_.run(op::Copy{matrix.bias(vector), bias, true});
  deltas.solve_from_left(joined, room);
  inputs.solve_from_right(joined, room);
  backend_.run(op::Copy{weights, matrix.weights(product)});
  if (matrix.bias_first) backend_.run(op::Copy{bias, matrix.bias(product), true});
  for (const Block& hole : matrix.holes) backend_.run(op::Fill{hole.of(matrix.weights(product)), 0});
}

}  // namespace hf
