#include "hf/net/evaluator.hpp"

#include <algorithm>

#include "hf/net/sweeps.hpp"
#include "hf/solver/vectors.hpp"

namespace hf {

Index chunk_rows_for(const Backend& backend, const Layout& layout, const Batch& batch,
                     std::optional<Index> chunk_size) {
  if (chunk_size) return std::min(*chunk_size, batch.cases()) * batch.steps;
  // A GPU needs large products to be busy. On the CPU, smaller chunks stay nearer to the cache.
  const Index elements = backend.info().device == Device::gpu ? Index{1} << 26 : Index{1} << 22;
  const Index most_rows = std::max<Index>(elements / layout.units(), 256);
  const Index together = layout.has_memory() ? batch.steps : 1;
  // A scan needs several cases for each thread, however long they are.
  const Index pieces = batch.inputs.rows / together, most_pieces = std::max<Index>(most_rows / together, 64);
  return together * ceil_div(pieces, ceil_div(pieces, most_pieces));
}

double loss_on(Backend& backend, const Layout& layout, const Tensor& parameters, const Batch& batch) {
  return Evaluator(backend, layout, chunk_rows_for(backend, layout, batch, {}), batch.steps)
      .loss(parameters, batch);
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

double Evaluator::gradient(const Tensor& parameters, const Batch& batch, const Tensor& gradient,
                           const Tensor& squares) {
  if (squares && !squared_inputs_) {
    // The squares are made of every layer's derivatives, which a whole sweep does not keep.
    if (!derivatives_) go_layer_by_layer();
    const Index widest = std::ranges::max(layout_.layers(), {}, &LayerLayout::matrix_cols).matrix_cols();
    squared_inputs_ = Buffer(backend_, layout_.dtype(), chunk_rows_, widest);
  }
  const double per_case = 1 / static_cast<double>(batch.cases());
  const Keep keep = gradient                     ? Keep::everything
                    : layout_.terms().size() > 1 ? Keep::all_outputs
                                                 : Keep::last_outputs;
  for (const Chunk chunk : chunks_of(batch)) {
    const bool add = chunk.first > 0;
    const Rows rows = batch.rows().slice(chunk);
    const TraceView trace = trace_->over(rows.inputs);
    const Sweeps sweeps{backend_, layout_, parameters, trace, truncation_};
    sweeps.forward(keep);
    if (!gradient) {
      head_.score(trace.values, rows, {total_, add}, {});
    } else if (!derivatives_) {
      head_.score(trace.values, rows, {total_, add}, deltas_.top(chunk.rows));
      whole_adjoint(sweeps.as_mlp(), deltas_.top(chunk.rows), per_case, {gradient, add});
    } else {
      const NetRoom d = derivatives_->like(rows.inputs);
      head_.score(trace.values, rows, {total_, add}, head_.room(0, d));
      sweeps.adjoint(d, head_.seed(d));
      sweeps.collect(d, per_case, {gradient, add});
      if (squares) sweeps.collect_squares(d, squared_inputs_, per_case, {squares, add});
    }
  }
  return per_case * backend_.read(total_);
}

std::vector<Chunk> Evaluator::chunks_of(const Batch& batch) const {
  return chunks(batch.inputs.rows, chunk_rows_ - (layout_.has_memory() ? chunk_rows_ % batch.steps : 0));
}

// A fit by any loss scatters as a least-squares fit would with a noise of E[loss'^2] / E[loss''], on that
// loss's scale. Unlike the loss itself, that stays bounded however far the outliers lie.
double Evaluator::equivalent_squared_loss(const Tensor& parameters, const Batch& batch) {
  const Vectors vectors(backend_);
  const auto room = [&] { return Buffer(backend_, layout_.dtype(), chunk_rows_, layout_.outputs()); };
  const Buffer weighted = room(), plain = room(), curvature = room();
  double squares = 0, curvatures = 0, weights = 0;
  for (const Chunk chunk : chunks_of(batch)) {
    const Rows rows = batch.rows().slice(chunk);
    const TraceView trace = trace_->over(rows.inputs);
    Sweeps{backend_, layout_, parameters, trace}.forward(Keep::last_outputs);
    const LossFunction loss = head_.function(0, trace.values, rows);
    const Tensor column = head_.column(chunk.rows), bends = curvature.top(chunk.rows);
    loss.expand(column, weighted.top(chunk.rows), bends, LossCurvatureKind::bound);
    curvatures += vectors.dot(bends, {});
    LossFunction{backend_, loss.rule, loss.outputs, {loss.targets.values}}.score(column,
                                                                                 plain.top(chunk.rows));
    squares += vectors.dot(weighted.top(chunk.rows), plain.top(chunk.rows));
    // The curvature of squared error is each target's weight.
    LossFunction{backend_, rule_of(squared_loss()), loss.outputs, loss.targets}.expand(
        column, {}, bends, LossCurvatureKind::bound);
    weights += vectors.dot(bends, {});
  }
  return squares * weights / curvatures / (2 * static_cast<double>(batch.cases()));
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
