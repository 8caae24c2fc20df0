#include "hf/net/gauss_newton.hpp"

#include <algorithm>

#include "hf/core/mlp_lowering.hpp"
#include "hf/net/loss_head.hpp"

namespace hf {

GaussNewton::GaussNewton(Backend& backend, const Layout& layout, const Batch& batch, Index chunk_rows,
                         Index truncation)
    : backend_(backend),
      layout_(layout),
      per_case_(1 / static_cast<double>(batch.cases())),
      trace_(backend, layout, batch.inputs.rows, batch.steps,
             layout.is_recurrent() ? Slopes::kept : Slopes::dropped),
      losses_(backend, layout.dtype(), std::min(chunk_rows, batch.inputs.rows), 1),
      total_(backend, DType::f64, 1, 1) {
  if (layout.is_recurrent()) {
    derivatives_.emplace(backend, layout, losses_.rows, batch.steps, truncation);
  } else if (layout.layers().back().has_slopes()) {
    linearized_ = Buffer(backend, layout.dtype(), batch.inputs.rows, layout.outputs());
  }
  for (const Chunk chunk : chunks(batch.inputs.rows, chunk_rows)) {
    const Rows rows = batch.rows().slice(chunk);
    const TraceView trace = trace_.over(rows.inputs, chunk.first);
    parts_.push_back(
        {rows, trace,
         linearized_ ? linearized_.slice_rows(chunk.first, chunk.rows) : trace.back().room.outputs});
  }
}

void GaussNewton::linearize(const Tensor& parameters) {
  parameters_ = parameters;
  for (Part& part : parts_) {
    const Tensor outputs = forward(backend_, layout_, parameters, part.trace, Keep::everything);
    linearize_loss(backend_, layout_.loss(), outputs, part.rows, losses_.top(outputs.rows), part.linearized);
    if (!layout_.is_recurrent()) prepare_product(part);
  }
}

void GaussNewton::prepare_product(Part& part) {
  auto& product = part.product.emplace<op::MlpProduct>(
      op::MlpProduct{as_mlp(layout_, parameters_, part.trace),
                     loss_curvature(layout_.loss(), part.linearized, part.rows),
                     {},
                     {},
                     per_case_});
  if (!part.room) part.room = Buffer(backend_, layout_.dtype(), 1, backend_.room_for(part.product));
  product.room = part.room;
  backend_.prepare(product);
}

void GaussNewton::set_structural_damping(double multiple) {
  if (!structural_) structural_ = Buffer(backend_, DType::f64, 1, 1);
  backend_.run(op::Fill{structural_, multiple});
}

double GaussNewton::structural_form(const Tensor& vector) {
  backend_.run(op::Fill{total_, 0});
  for (const Part& part : parts_) {
    tangent(backend_, layout_, parameters_, part.trace, vector, derivatives_.value());
    for (std::size_t k = 0; k < part.trace.size(); ++k) {
      const Tensor change = derivatives_->at(k, part.trace).outputs;
      if (is_hidden_state(layout_, k)) backend_.run(op::Dot{change, change, op::add_to(total_)});
    }
  }
  return per_case_ * backend_.read(total_);
}

void GaussNewton::apply(const Tensor& vector, const Tensor& product) {
  op::Out result = product;
  for (Part& part : parts_) {
    if (auto* whole = std::get_if<op::MlpProduct>(&part.product)) {
      whole->direction = vector;
      whole->result = result;
      backend_.run(part.product);
    } else {
      sweep(part, vector, result);
    }
    result.accumulate = true;
  }
}

void GaussNewton::sweep(const Part& part, const Tensor& vector, const op::Out& result) {
  const Derivatives& derivatives = derivatives_.value();
  tangent(backend_, layout_, parameters_, part.trace, vector, derivatives);
  apply_curvature(backend_, loss_curvature(layout_.loss(), part.linearized, part.rows),
                  derivatives.at_outputs(part.trace));
  adjoint(backend_, layout_, parameters_, part.trace, derivatives, per_case_, result, structural_);
}

}  // namespace hf
