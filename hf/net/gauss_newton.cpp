#include "hf/net/gauss_newton.hpp"

#include "hf/net/evaluator.hpp"

namespace hf {

GaussNewton::GaussNewton(const Layout& layout, const CaseSet& cases, MemoryPlan plan,
                         std::optional<Index> chunk_size, Index truncation, LossCurvatureKind kind)
    : backend_(cases.origin()->backend),
      layout_(layout),
      cases_(cases),
      chunk_rows_(chunk_rows_for(layout, cases, chunk_size)),
      trace_rows_(cases.has_room() && plan.take_for_traces(cases.most_rows()) ? cases.most_rows()
                                                                              : chunk_rows_),
      truncation_(truncation),
      kind_(kind),
      trace_(backend_, layout, trace_rows_, cases.steps(),
             layout.has_whole_sweeps() ? Slopes::dropped : Slopes::kept),
      head_(backend_, layout, layout.has_whole_sweeps() ? trace_rows_ : chunk_rows_),
      total_(backend_, DType::f64, 1, 1) {
  if (layout.has_whole_sweeps()) {
    chunk_rows_ = trace_rows_;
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
    prepare_whole_product(part);
  }
}

void GaussNewton::prepare_whole_product(Part& part) {
  auto& product = part.whole_product.emplace<op::MlpProduct>(
      op::MlpProduct{sweeps_of(part).as_mlp(), part.hessians.front().operands(), {}, {}, cases_.per_case()});
  if (const Index needed = backend_.room_for(part.whole_product); !room_ || needed > room_.cols) {
    room_ = {};
    room_ = Buffer(backend_, layout_.dtype(), 1, needed);
  } else if (product.net.rows() != rows_in_room_) {
    backend_.run(op::Fill{room_, 0});  // Its padding lies elsewhere now.
  }
  rows_in_room_ = product.net.rows();
  product.room = room_;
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

void GaussNewton::set_structural_damping(double multiple) {
  if (!structural_) structural_ = Buffer(backend_, DType::f64, 1, 1);
  backend_.run(op::Fill{structural_, multiple});
}

double GaussNewton::structural_form(const Tensor& vector) {
  backend_.run(op::Fill{total_, 0});
  for_each_part([&](const Part& part) {
    const NetRoom& d = part.derivatives;
    sweeps_of(part).tangent(vector, d);
    for (const Node k : layout_.graph().order()) {
      if (is_hidden_state(layout_, k)) backend_.run(op::Dot{d[k], d[k], op::add_to(total_)});
    }
  });
  return cases_.per_case() * backend_.read(total_);
}

void GaussNewton::apply(const Tensor& vector, const Tensor& product) {
  bool is_begun = false;
  for_each_part([&](Part& part) { multiply(part, vector, {product, std::exchange(is_begun, true)}); });
  if (!is_begun) backend_.run(op::Fill{product, 0});
}

void GaussNewton::multiply(Part& part, const Tensor& vector, const op::Out& result) {
  if (auto* whole = std::get_if<op::MlpProduct>(&part.whole_product)) {
    whole->direction = vector;
    whole->result = result;
    return backend_.run(part.whole_product);
  }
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
  sweeps.collect(d, cases_.per_case(), result);
}

}  // namespace hf
