// The methods of LossFunction that call a user's function on the host.

#include <cmath>

#include "hf/core/base/host_algebra.hpp"
#include "hf/net/layer/host_rows.hpp"
#include "hf/net/sweep/loss_head.hpp"

namespace hf {
namespace {

/// One block of a loss's operands. The results start as zeros, which a row without weight keeps.
struct LossBlock {
  LossBlock(const LossFunction& loss, Interval block)
      : outputs(read_block(loss.backend, loss.outputs, block)),
        targets(read_block(loss.backend, loss.targets.values, block)),
        weights(read_block(loss.backend, loss.targets.weights, block)),
        scales(read_block(loss.backend, loss.targets.scales, block)),
        losses(block.count, 1),
        gradient(block.count, outputs.cols()) {}

  double weight(Index row) const { return weights.cols() > 0 ? weights(row, 0) : 1; }
  double scale(Index row, Index col) const { return scales.cols() > 0 ? scales(row, col) : 1; }

  Matrix outputs, targets, weights, scales, losses, gradient;
};

/// A column of the elements at those positions, which count row after row.
Matrix elements_at(const Matrix& matrix, const std::vector<Index>& positions) {
  Matrix column(std::ssize(positions), 1);
  std::ranges::transform(positions, column.begin(), [&](Index position) { return matrix.data()[position]; });
  return column;
}

}  // namespace

void LossFunction::call_for_each_output(const Tensor& losses, const Tensor& gradient, const Tensor& curvature,
                                        LossCurvatureKind kind) const {
  for (const Interval block : host_blocks(outputs.rows, outputs.cols)) {
    LossBlock host(*this, block);
    Matrix diagonal(block.count, outputs.cols);
    std::vector<Index> scored;
    for (Index position = 0; position < block.count * outputs.cols; ++position) {
      if (host.weight(position / outputs.cols) > 0 && !std::isnan(host.targets.data()[position]))
        scored.push_back(position);
    }
    const LossValues all = rule.call(elements_at(host.outputs, scored), elements_at(host.targets, scored));
    for (Index k = 0; k < std::ssize(scored); ++k) {
      const Index row = scored[k] / outputs.cols, col = scored[k] % outputs.cols;
      const double factor = host.weight(row) * host.scale(row, col), second = all.curvatures(k, 0);
      host.losses(row, 0) += host.scale(row, col) * all.values(k, 0);
      host.gradient(row, col) = factor * all.gradients(k, 0);
      diagonal(row, col) = kind == LossCurvatureKind::bound && second < 0 ? 0 : factor * second;
    }
    write_block(backend, host.losses, losses, block);
    write_block(backend, host.gradient, gradient, block);
    write_block(backend, diagonal, curvature, block);
  }
}

void LossFunction::call_for_each_row(const Tensor& losses, const Tensor& gradient, const Tensor& curvature,
                                     LossCurvatureKind kind) const {
  const Index width = outputs.cols;
  for (const Interval block : host_blocks(outputs.rows, width * width)) {
    LossBlock host(*this, block);
    Matrix matrices(curvature ? block.count * width : 0, width), hessian(width, width);
    std::vector<Index> scored;
    for (Index row = 0; row < block.count; ++row) {
      if (host.weight(row) > 0) scored.push_back(row);
    }
    const LossValues all =
        rule.call(read_rows(backend, host.outputs, scored), read_rows(backend, host.targets, scored));
    for (Index k = 0; k < std::ssize(scored); ++k) {
      const Index row = scored[k];
      const auto weighted = [&](double element) { return host.weight(row) * element; };
      host.losses(row, 0) = all.values(k, 0);
      std::ranges::transform(row_of(all.gradients, k), &host.gradient(row, 0), weighted);
      if (!curvature) continue;
      const double* first = row_of(all.curvatures, k * width).data();
      std::transform(first, first + width * width, hessian.begin(), weighted);
      std::ranges::copy(kind == LossCurvatureKind::bound ? semidefinite_root(hessian) : hessian,
                        &matrices(row * width, 0));
    }
    write_block(backend, host.losses, losses, block);
    write_block(backend, host.gradient, gradient, block);
    write_block(backend, matrices, curvature, block);
  }
}

}  // namespace hf
