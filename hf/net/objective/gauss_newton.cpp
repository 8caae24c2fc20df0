#include "hf/net/objective/gauss_newton.hpp"

#include "hf/net/objective/evaluator.hpp"

namespace hf {

GaussNewton::GaussNewton(const Layout& layout, const CaseSet& cases, MemoryPlan& plan,
                         const TrainOptions& options, LossCurvatureKind kind)
    : backend_(cases.origin()->backend),
      layout_(layout),
      cases_(cases),
      chunk_rows_(chunk_rows_for(layout, cases, options.chunk_size)),
      trace_rows_(cases.can_keep() && plan.take_for_traces(cases.most_rows()) ? cases.most_rows()
                                                                              : chunk_rows_),
      truncation_(options.truncation),
      structural_share_(options.structural_damping),
      kind_(kind),
      trace_(backend_, layout, trace_rows_, cases.steps(),
             layout.has_fused_sweeps() ? Slopes::for_fused_sweeps : Slopes::kept),
      head_(backend_, layout, layout.has_fused_sweeps() ? trace_rows_ : chunk_rows_),
      structural_(structural_share_ > 0 ? Buffer(backend_, DType::f64, 1, 1) : Buffer()),
      total_(backend_, DType::f64, 1, 1) {
  if (layout.has_fused_sweeps()) {
    chunk_rows_ = trace_rows_;  // A fused sweep cuts up a kept trace by itself.
  } else {
    derivatives_.emplace(backend_, layout, chunk_rows_, cases.steps());
  }
}

void GaussNewton::linearize(const Tensor& parameters) {
  parameters_ = parameters;
  parts_.resize(keeps_trace() ? ceil_div(cases_.own().count * cases_.steps(), chunk_rows_) : 1);
  if (!keeps_trace()) return;
  Index chunk = 0;
  cases_.for_each_chunk(chunk_rows_, [&](const Rows& rows, Index /*first_row*/) {
    linearize(parts_[chunk], rows, chunk * chunk_rows_);
    ++chunk;
  });
}

void GaussNewton::linearize(Part& part, const Rows& rows, Index first_row) {
  part.trace = trace_.over(rows.inputs, first_row);
  sweeps_of(part).forward(Keep::everything);
  head_.linearize(part.trace.values, rows, kind_, part.hessians);
  if (derivatives_) {
    part.derivatives = derivatives_->like(rows.inputs);
  } else {
    prepare_fused_product(part);
  }
}

void GaussNewton::prepare_fused_product(Part& part) {
  auto& product = part.fused_product.emplace<op::MlpProduct>(
      op::MlpProduct{sweeps_of(part).as_mlp(), part.hessians.front().operands(), {}, {}, cases_.per_case()});
  if (const Index needed = backend_.workspace_for(part.fused_product);
      !workspace_ || needed > workspace_.cols) {
    workspace_ = {};
    workspace_ = Buffer(backend_, layout_.dtype(), 1, needed);
  } else if (product.net.rows() != rows_in_workspace_) {
    backend_.run(op::Fill{workspace_, 0});  // Its padding lies elsewhere now.
  }
  rows_in_workspace_ = product.net.rows();
  product.workspace = workspace_;
  backend_.prepare(product);
}

template <class Visit>
void GaussNewton::for_each_part(const Visit& visit) {
  if (keeps_trace()) {
    for (Part& part : parts_) visit(part);
    return;
  }
  cases_.for_each_chunk(chunk_rows_, [&](const Rows& rows, Index /*first_row*/) {
    linearize(parts_.front(), rows, 0);
    visit(parts_.front());
  });
}

double GaussNewton::squared_length(const Tensor& vector) {
  backend_.run(op::Fill{total_, 0});
  for_each_part([&](const Part& part) {
    const Activations& d = part.derivatives;
    sweeps_of(part).tangent(vector, d);
    for (const Node k : layout_.graph().order()) {
      if (is_hidden_state(layout_, k)) backend_.run(op::Dot{d[k], d[k], op::add_to(total_)});
    }
  });
  return cases_.ranks().sum(structural_share_ * (cases_.per_case() * backend_.read(total_)));
}

void GaussNewton::apply(const Tensor& vector, const Tensor& product) {
  bool is_begun = false;
  for_each_part([&](Part& part) { multiply(part, vector, {product, std::exchange(is_begun, true)}); });
  if (!is_begun) backend_.run(op::Fill{product, 0});
  cases_.ranks().sum(backend_, product);
}

void GaussNewton::multiply(Part& part, const Tensor& vector, const op::Out& result) {
  if (auto* fused = std::get_if<op::MlpProduct>(&part.fused_product)) {
    fused->direction = vector;
    fused->result = result;
    return backend_.run(part.fused_product);
  }
  const Sweeps sweeps = sweeps_of(part);
  const Activations& d = part.derivatives;
  sweeps.tangent(vector, d);
  head_.multiply(part.hessians, d, d);
  WrittenNodes damped(d);
  for (const Node k : layout_.graph().order()) {
    if (structural_ && is_hidden_state(layout_, k))
      backend_.run(op::Scale{d[k], damped.write(k, d[k]), 1, structural_});
  }
  sweeps.adjoint(d, head_.seed(d, damped));
  sweeps.collect(d, cases_.per_case(), result);
}

}  // namespace hf
