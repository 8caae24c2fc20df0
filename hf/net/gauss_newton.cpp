#include "hf/net/gauss_newton.hpp"

#include <algorithm>

#include "hf/net/loss_head.hpp"

namespace hf {

GaussNewton::GaussNewton(Backend& backend, const Layout& layout, const Batch& batch, Index chunk_rows,
                         Index truncation)
    : backend_(backend),
      layout_(layout),
      per_case_(1 / static_cast<double>(batch.cases())),
      trace_(backend, layout, batch.inputs.rows, batch.steps, Slopes::kept),
      losses_(backend, layout.dtype(), std::min(chunk_rows, batch.inputs.rows), 1),
      derivatives_(backend, layout, losses_.rows, batch.steps, truncation),
      total_(backend, DType::f64, 1, 1) {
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

void GaussNewton::set_structural_damping(double multiple) {
  if (!structural_) structural_ = Buffer(backend_, DType::f64, 1, 1);
  backend_.run(op::Fill{structural_, multiple});
}

double GaussNewton::structural_form(const Tensor& vector) {
  backend_.run(op::Fill{total_, 0});
  for (const auto& [rows, trace] : parts_) {
    tangent(backend_, layout_, parameters_, trace, vector, derivatives_);
    for (std::size_t k = 0; k < trace.size(); ++k) {
      const Tensor change = derivatives_.at(k, trace).outputs;
      if (is_hidden_state(layout_, k)) backend_.run(op::Dot{change, change, op::add_to(total_)});
    }
  }
  return per_case_ * backend_.read(total_);
}

void GaussNewton::apply(const Tensor& vector, const Tensor& product) {
  op::Out result = product;
  for (const auto& [rows, trace] : parts_) {
    tangent(backend_, layout_, parameters_, trace, vector, derivatives_);
    apply_loss_curvature(backend_, layout_.loss(), trace.back().room.outputs, rows,
                         derivatives_.at_outputs(trace));
    adjoint(backend_, layout_, parameters_, trace, derivatives_, per_case_, result, structural_);
    result.accumulate = true;
  }
}

}  // namespace hf
