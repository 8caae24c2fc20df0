#include "hf/net/gauss_newton.hpp"

#include <algorithm>

#include "hf/net/loss_head.hpp"

namespace hf {

GaussNewton::GaussNewton(Backend& backend, const Layout& layout, const Batch& batch, Index chunk_rows)
    : backend_(backend),
      layout_(layout),
      per_case_(1 / static_cast<double>(batch.cases())),
      trace_(backend, layout, batch.inputs.rows, Slopes::kept),
      losses_(backend, layout.dtype(), std::min(chunk_rows, batch.inputs.rows), 1),
      derivatives_(backend, layout, losses_.rows) {
  for (const Chunk chunk : chunks(batch.inputs.rows, chunk_rows)) {
    const Rows rows = batch.rows().slice(chunk);
    parts_.push_back({rows, trace_.over(rows.inputs, chunk.first)});
  }
}

void GaussNewton::linearize(const Tensor& parameters) {
  parameters_ = parameters;
  for (const auto& [rows, trace] : parts_) {
    const Tensor outputs = forward(backend_, layout_, parameters, trace);
    linearize_loss(backend_, layout_.loss(), outputs, rows, losses_.top(rows.count()));
  }
}

void GaussNewton::apply(const Tensor& vector, const Tensor& product) {
  op::Out result = product;
  for (const auto& [rows, trace] : parts_) {
    tangent(backend_, layout_, parameters_, trace, vector, derivatives_);
    apply_loss_curvature(backend_, layout_.loss(), trace.outputs.back(), rows,
                         derivatives_.at_outputs(rows.count()));
    adjoint(backend_, layout_, parameters_, trace, derivatives_, per_case_, result);
    result.accumulate = true;
  }
}

}  // namespace hf
