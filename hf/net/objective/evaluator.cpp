#include "hf/net/objective/evaluator.hpp"

#include <algorithm>
#include <bit>

#include "hf/net/sweep/sweeps.hpp"
#include "hf/solver/linear/linear_operator.hpp"

namespace hf {

Index chunk_rows_for(const Layout& layout, const CaseSet& cases, std::optional<Index> chunk_size) {
  if (chunk_size) return std::min(*chunk_size, cases.most_rows() / cases.steps()) * cases.steps();
  const Index together = layout.has_memory() ? cases.steps() : 1;
  const Index pieces = cases.most_rows() / together,
              most_pieces = std::max<Index>(cases.origin()->most_chunk_rows / together, 1);
  return together * ceil_div(pieces, ceil_div(pieces, most_pieces));
}

double loss_on(const Layout& layout, const Tensor& parameters, const CaseSet& cases, const Tensor& gradient) {
  return Evaluator(cases.origin()->backend, layout, chunk_rows_for(layout, cases), cases.steps())
      .gradient(parameters, cases, gradient, {});
}

void sweep_forward(const Layout& layout, const Tensor& parameters, const CaseSet& cases,
                   const std::function<void(const Rows&, Index, const Activations&)>& visit) {
  Backend& backend = cases.origin()->backend;
  const Index chunk_rows = chunk_rows_for(layout, cases);
  const Trace buffers(backend, layout, chunk_rows, cases.steps(), Slopes::dropped);
  cases.for_each_chunk(chunk_rows, [&](const Rows& rows, Index first_row) {
    const TraceView trace = buffers.over(rows.inputs);
    Sweeps{backend, layout, parameters, trace}.forward(Keep::all_outputs);
    visit(rows, first_row, trace.values);
  });
}

void require_same_weights(const CaseSet& cases, const Tensor& parameters) {
  if (cases.ranks().is_alone()) return;
  const double digest = Vectors(cases.origin()->backend).squared_norm(parameters);
  cases.ranks().require_same_digest(
      std::bit_cast<std::uint64_t>(digest), "weights",
      "give all the same first weights and options, and the same kind of processor");
}

Evaluator::Evaluator(Backend& backend, const Layout& layout, Index chunk_rows, Index fewest_steps,
                     Index truncation)
    : backend_(backend),
      layout_(layout),
      chunk_rows_(chunk_rows),
      fewest_steps_(fewest_steps),
      truncation_(truncation),
      head_(backend, layout, chunk_rows),
      total_(backend, DType::f64, 1, 1) {
  if (!layout.has_fused_sweeps()) {
    go_layer_by_layer();
  } else {
    trace_.emplace(backend, layout, chunk_rows, fewest_steps, Slopes::for_fused_sweeps);
    deltas_ = Buffer(backend, layout.dtype(), chunk_rows, layout.outputs());
  }
}

void Evaluator::go_layer_by_layer() {
  trace_.emplace(backend_, layout_, chunk_rows_, fewest_steps_, Slopes::kept);
  derivatives_.emplace(backend_, layout_, chunk_rows_, fewest_steps_);
}

double Evaluator::gradient(const Tensor& parameters, const CaseSet& cases, const Tensor& gradient,
                           const Tensor& squares, const Tensor& jacobian_at) {
  if (squares && !squared_inputs_) {
    // The squares are made of every layer's derivatives, which a fused sweep does not keep.
    if (!derivatives_) go_layer_by_layer();
    squared_inputs_ = Buffer(backend_, layout_.dtype(), chunk_rows_, layout_.widest_matrix());
  }
  if (cases.own().count == 0) {
    for (const Tensor& sum : {Tensor(total_), gradient, squares}) {
      if (sum) backend_.run(op::Fill{sum, 0});
    }
  }
  const double per_case = cases.per_case();
  const Keep keep = gradient && !jacobian_at     ? Keep::everything
                    : layout_.terms().size() > 1 ? Keep::all_outputs
                                                 : Keep::last_outputs;
  cases.for_each_chunk(chunk_rows_of(cases), [&](const Rows& rows, Index first_row) {
    const bool add = first_row > cases.own().first * cases.steps();
    const TraceView trace = trace_->over(rows.inputs);
    Sweeps{backend_, layout_, parameters, trace, truncation_}.forward(keep);
    if (!gradient) return head_.score(trace.values, rows, {total_, add}, {});

    const Activations d = derivatives_ ? derivatives_->like(rows.inputs) : Activations();
    const Tensor deltas = derivatives_ ? head_.derivatives_of(0, d) : deltas_.top(rows.count());
    head_.score(trace.values, rows, {total_, add}, deltas);
    const Sweeps sweeps{backend_, layout_, jacobian_at ? jacobian_at : parameters, trace, truncation_};
    if (jacobian_at) sweeps.forward(Keep::everything);
    if (!derivatives_) return fused_gradient(sweeps.as_mlp(), deltas, per_case, {gradient, add});
    sweeps.adjoint(d, head_.seed(d));
    sweeps.collect(d, per_case, {gradient, add});
    if (squares) sweeps.collect_squares(d, squared_inputs_, per_case, {squares, add});
  });
  for (const Tensor& sum : {gradient, squares}) cases.ranks().sum(backend_, sum);
  return cases.ranks().sum(per_case * backend_.read(total_));
}

Index Evaluator::chunk_rows_of(const CaseSet& cases) const {
  return chunk_rows_ - (layout_.has_memory() ? chunk_rows_ % cases.steps() : 0);
}

// A fit by any loss scatters as a least-squares fit would whose noise is E[loss'^2] / E[loss''], on that
// loss's scale (Huber, "Robust estimation of a location parameter", 1964). Unlike the loss itself, this stays
// bounded however far the outliers lie.
double Evaluator::equivalent_squared_loss(const Tensor& parameters, const CaseSet& cases) {
  const Vectors vectors(backend_);
  const auto like_outputs = [&] { return Buffer(backend_, layout_.dtype(), chunk_rows_, layout_.outputs()); };
  const Buffer weighted = like_outputs(), plain = like_outputs(), curvature = like_outputs();
  double squares = 0, curvatures = 0, weights = 0;
  cases.for_each_chunk(chunk_rows_of(cases), [&](const Rows& rows, Index /*first_row*/) {
    const TraceView trace = trace_->over(rows.inputs);
    Sweeps{backend_, layout_, parameters, trace}.forward(Keep::last_outputs);
    const LossFunction loss = head_.function(0, trace.values, rows);
    const Tensor column = head_.column(rows.count()), second_derivatives = curvature.top(rows.count());
    loss.expand(column, weighted.top(rows.count()), second_derivatives, LossCurvatureKind::bound);
    curvatures += vectors.dot(second_derivatives, {});
    LossFunction{backend_, loss.rule, loss.outputs, {loss.targets.values}}.score(column,
                                                                                 plain.top(rows.count()));
    squares += vectors.dot(weighted.top(rows.count()), plain.top(rows.count()));
    // The curvature of squared error is each target's weight.
    LossFunction{backend_, rule_of(squared_loss()), loss.outputs, loss.targets}.expand(
        column, {}, second_derivatives, LossCurvatureKind::bound);
    weights += vectors.dot(second_derivatives, {});
  });
  for (double* sum : {&squares, &curvatures, &weights}) *sum = cases.ranks().sum(*sum * cases.per_case());
  return squares * weights / curvatures / 2;
}

void Evaluator::fused_gradient(const op::Mlp& net, const Tensor& deltas, double factor,
                               const op::Out& gradient) {
  op::MlpGradient sweep{net, deltas, gradient, factor};
  const Index needed = backend_.workspace_for(sweep);
  if (needed > workspace_.cols) workspace_ = Buffer(backend_, layout_.dtype(), 1, needed);
  sweep.workspace = workspace_;
  backend_.run(sweep);
}

}  // namespace hf
