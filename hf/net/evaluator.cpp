#include "hf/net/evaluator.hpp"

#include <algorithm>

#include "hf/net/sweeps.hpp"
#include "hf/solver/vectors.hpp"

namespace hf {

Index chunk_rows_for(const Layout& layout, const CaseSet& cases, std::optional<Index> chunk_size) {
  if (chunk_size) return std::min(*chunk_size, cases.most_rows() / cases.steps()) * cases.steps();
  const Index together = layout.has_memory() ? cases.steps() : 1;
  const Index pieces = cases.most_rows() / together,
              most_pieces = std::max<Index>(cases.origin()->most_chunk_rows / together, 1);
  return together * ceil_div(pieces, ceil_div(pieces, most_pieces));
}

double loss_on(const Layout& layout, const Tensor& parameters, const CaseSet& cases, const Tensor& gradient) {
  Backend& backend = cases.origin()->backend;
  const double part = Evaluator(backend, layout, chunk_rows_for(layout, cases), cases.steps())
                          .gradient(parameters, cases, gradient, {});
  cases.team().sum(backend, gradient);
  return cases.team().sum(part);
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
  if (!layout.has_whole_sweeps()) {
    go_layer_by_layer();
  } else {
    trace_.emplace(backend, layout, chunk_rows, fewest_steps, Slopes::dropped);
    deltas_ = Buffer(backend, layout.dtype(), chunk_rows, layout.outputs());
  }
}

void Evaluator::go_layer_by_layer() {
  trace_.emplace(backend_, layout_, chunk_rows_, fewest_steps_, Slopes::kept);
  derivatives_.emplace(backend_, layout_, chunk_rows_, fewest_steps_);
}

double Evaluator::gradient(const Tensor& parameters, const CaseSet& cases, const Tensor& gradient,
                           const Tensor& squares) {
  if (squares && !squared_inputs_) {
    // The squares are made of every layer's derivatives, which a whole sweep does not keep.
    if (!derivatives_) go_layer_by_layer();
    const Index widest = std::ranges::max(layout_.layers(), {}, &LayerLayout::matrix_cols).matrix_cols();
    squared_inputs_ = Buffer(backend_, layout_.dtype(), chunk_rows_, widest);
  }
  if (cases.own().count == 0) {
    for (const Tensor& sum : {gradient, squares}) {
      if (sum) backend_.run(op::Fill{sum, 0});
    }
    return 0;
  }
  const double per_case = cases.per_case();
  const Keep keep = gradient                     ? Keep::everything
                    : layout_.terms().size() > 1 ? Keep::all_outputs
                                                 : Keep::last_outputs;
  cases.for_each_chunk(chunk_rows_of(cases), [&](const Rows& rows, Index first_row) {
    const bool add = first_row > cases.own().first * cases.steps();
    const TraceView trace = trace_->over(rows.inputs);
    const Sweeps sweeps{backend_, layout_, parameters, trace, truncation_};
    sweeps.forward(keep);
    if (!gradient) {
      head_.score(trace.values, rows, {total_, add}, {});
    } else if (!derivatives_) {
      head_.score(trace.values, rows, {total_, add}, deltas_.top(rows.count()));
      whole_adjoint(sweeps.as_mlp(), deltas_.top(rows.count()), per_case, {gradient, add});
    } else {
      const NetRoom d = derivatives_->like(rows.inputs);
      head_.score(trace.values, rows, {total_, add}, head_.room(0, d));
      sweeps.adjoint(d, head_.seed(d));
      sweeps.collect(d, per_case, {gradient, add});
      if (squares) sweeps.collect_squares(d, squared_inputs_, per_case, {squares, add});
    }
  });
  return per_case * backend_.read(total_);
}

Index Evaluator::chunk_rows_of(const CaseSet& cases) const {
  return chunk_rows_ - (layout_.has_memory() ? chunk_rows_ % cases.steps() : 0);
}

Scatter Evaluator::scatter(const Tensor& parameters, const CaseSet& cases) {
  const Vectors vectors(backend_);
  const auto room = [&] { return Buffer(backend_, layout_.dtype(), chunk_rows_, layout_.outputs()); };
  const Buffer weighted = room(), plain = room(), curvature = room();
  double squares = 0, curvatures = 0, weights = 0;
  cases.for_each_chunk(chunk_rows_of(cases), [&](const Rows& rows, Index /*first_row*/) {
    const TraceView trace = trace_->over(rows.inputs);
    Sweeps{backend_, layout_, parameters, trace}.forward(Keep::last_outputs);
    const LossFunction loss = head_.function(0, trace.values, rows);
    const Tensor column = head_.column(rows.count()), bends = curvature.top(rows.count());
    loss.expand(column, weighted.top(rows.count()), bends, LossCurvatureKind::bound);
    curvatures += vectors.dot(bends, {});
    LossFunction{backend_, loss.rule, loss.outputs, {loss.targets.values}}.score(column,
                                                                                 plain.top(rows.count()));
    squares += vectors.dot(weighted.top(rows.count()), plain.top(rows.count()));
    // The curvature of squared error is each target's weight.
    LossFunction{backend_, rule_of(squared_loss()), loss.outputs, loss.targets}.expand(
        column, {}, bends, LossCurvatureKind::bound);
    weights += vectors.dot(bends, {});
  });
  return {squares * cases.per_case(), curvatures * cases.per_case(), weights * cases.per_case()};
}

void Evaluator::whole_adjoint(const op::Mlp& net, const Tensor& deltas, double factor,
                              const op::Out& gradient) {
  op::MlpGradient sweep{net, deltas, gradient, factor};
  const Index needed = backend_.room_for(sweep);
  if (needed > room_.cols) room_ = Buffer(backend_, layout_.dtype(), 1, needed);
  sweep.room = room_;
  backend_.run(sweep);
}

}  // namespace hf
