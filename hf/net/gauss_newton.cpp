#include "hf/net/gauss_newton.hpp"

#include "hf/net/evaluator.hpp"

namespace hf {

GaussNewton::GaussNewton(Backend& backend, const Layout& layout, const Batch& batch,
                         std::optional<Index> chunk_size, Index truncation, LossCurvatureKind kind)
    : backend_(backend),
      layout_(layout),
      per_case_(1 / static_cast<double>(batch.cases())),
      chunk_rows_(layout.has_whole_sweeps() ? batch.inputs.rows
                                            : chunk_rows_for(backend, layout, batch, chunk_size)),
      truncation_(truncation),
      kind_(kind),
      trace_(backend, layout, batch.inputs.rows, batch.steps,
             layout.has_whole_sweeps() ? Slopes::dropped : Slopes::kept),
      head_(backend, layout, chunk_rows_),
      total_(backend, DType::f64, 1, 1) {
  if (!layout.has_whole_sweeps()) derivatives_.emplace(backend, layout, chunk_rows_, batch.steps);
  for (const Chunk chunk : chunks(batch.inputs.rows, chunk_rows_)) {
    const Rows rows = batch.rows().slice(chunk);
    parts_.push_back({rows,
                      trace_.over(rows.inputs, chunk.first),
                      {},
                      derivatives_ ? derivatives_->like(rows.inputs) : NetRoom{}});
  }
}

void GaussNewton::linearize(const Tensor& parameters) {
  parameters_ = parameters;
  for (Part& part : parts_) {
    sweeps_of(part).forward(Keep::everything);
    head_.linearize(part.trace.values, part.rows, kind_, part.hessians);
  }
  if (!derivatives_) prepare_whole_product(parts_.front());
}

void GaussNewton::prepare_whole_product(const Part& part) {
  auto& product = whole_product_.emplace<op::MlpProduct>(
      op::MlpProduct{sweeps_of(part).as_mlp(), part.hessians.front().operands(), {}, {}, per_case_});
  if (!room_) room_ = Buffer(backend_, layout_.dtype(), 1, backend_.room_for(whole_product_));
  product.room = room_;
  backend_.prepare(product);
}

void GaussNewton::set_structural_damping(double multiple) {
  if (!structural_) structural_ = Buffer(backend_, DType::f64, 1, 1);
  backend_.run(op::Fill{structural_, multiple});
}

double GaussNewton::structural_form(const Tensor& vector) {
  backend_.run(op::Fill{total_, 0});
  for (const Part& part : parts_) {
    const NetRoom& d = part.derivatives;
    sweeps_of(part).tangent(vector, d);
    for (const Node k : layout_.graph().order()) {
      if (is_hidden_state(layout_, k)) backend_.run(op::Dot{d[k], d[k], op::add_to(total_)});
    }
  }
  return per_case_ * backend_.read(total_);
}

void GaussNewton::apply(const Tensor& vector, const Tensor& product) {
  if (auto* whole = std::get_if<op::MlpProduct>(&whole_product_)) {
    whole->direction = vector;
    whole->result = product;
    return backend_.run(whole_product_);
  }
  for (const Part& part : parts_) sweep(part, vector, {product, &part != &parts_.front()});
}

void GaussNewton::sweep(const Part& part, const Tensor& vector, const op::Out& result) {
  const Sweeps sweeps = sweeps_of(part);
  const NetRoom& d = part.derivatives;
  sweeps.tangent(vector, d);
  head_.multiply(part.hessians, d, d);
  Reached damped(d);
  for (const Node k : layout_.graph().order()) {
    if (structural_ && is_hidden_state(layout_, k))
      backend_.run(op::Scale{d[k], damped.write(k, d[k]), 1, structural_});
  }
  sweeps.adjoint(d, head_.seed(d, damped));
  sweeps.collect(d, per_case_, result);
}

}  // namespace hf
