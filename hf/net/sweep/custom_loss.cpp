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

}  // namespace

void LossFunction::call_for_each_output(const Tensor& losses, const Tensor& gradient, const Tensor& curvature,
                                        LossCurvatureKind kind) const {
  for (const Interval block : host_blocks(outputs.rows, outputs.cols)) {
    LossBlock host(*this, block);
    Matrix diagonal(block.count, outputs.cols);
    for (Index row = 0; row < block.count; ++row) {
      for (Index col = 0; col < outputs.cols && host.weight(row) > 0; ++col) {
        if (std::isnan(host.targets(row, col))) continue;
        const LossValue terms = rule.of_output(host.outputs(row, col), host.targets(row, col));
        const double factor = host.weight(row) * host.scale(row, col);
        host.losses(row, 0) += host.scale(row, col) * terms.value;
        host.gradient(row, col) = factor * terms.gradient;
        diagonal(row, col) =
            kind == LossCurvatureKind::bound && terms.curvature < 0 ? 0 : factor * terms.curvature;
      }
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
    MatrixStack matrices(block.count, width, width, fmt::format("the curvature of the loss '{}'", rule.name));
    for (Index row = 0; row < block.count; ++row) {
      if (host.weight(row) == 0) continue;
      host.losses(row, 0) = rule.of_row(row_of(host.outputs, row), row_of(host.targets, row),
                                        row_of(host.gradient, row), matrices.blank());
      for (double& element : row_of(host.gradient, row)) element *= host.weight(row);
      Matrix& hessian = matrices.written();
      if (!curvature) continue;
      for (double& element : hessian) element *= host.weight(row);
      if (kind == LossCurvatureKind::bound) hessian = semidefinite_root(hessian);
      matrices.keep_as(row);
    }
    write_block(backend, host.losses, losses, block);
    write_block(backend, host.gradient, gradient, block);
    write_block(backend, matrices.all(), curvature, block);
  }
}

}  // namespace hf
