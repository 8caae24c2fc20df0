#include "hf/net/evaluator.hpp"

#include <algorithm>

#include "hf/net/loss_head.hpp"

namespace hf {

Index chunk_rows_for(const Backend& backend, const Layout& layout, const Batch& batch,
                     std::optional<Index> chunk_size) {
  if (chunk_size) return std::min(*chunk_size, batch.cases()) * batch.steps;
  // A GPU needs large products to be busy. On the CPU, smaller chunks stay nearer to the cache.
  const Index elements = backend.info().device == Device::gpu ? Index{1} << 26 : Index{1} << 22;
  const Index most_rows = std::max<Index>(elements / layout.units(), 256);
  const Index together = layout.is_recurrent() ? batch.steps : 1;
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
      fewest_steps_(fewest_steps),
      truncation_(truncation),
      losses_(backend, layout.dtype(), chunk_rows, 1),
      total_(backend, DType::f64, 1, 1) {
  if (layout.is_recurrent()) {
    go_layer_by_layer();
  } else {
    trace_.emplace(backend, layout, chunk_rows, fewest_steps, Slopes::dropped);
    deltas_ = Buffer(backend, layout.dtype(), chunk_rows, layout.outputs());
  }
}

void Evaluator::go_layer_by_layer() {
  trace_.emplace(backend_, layout_, losses_.rows, fewest_steps_, Slopes::kept);
  derivatives_.emplace(backend_, layout_, losses_.rows, fewest_steps_, truncation_);
}

double Evaluator::gradient(const Tensor& parameters, const Batch& batch, const Tensor& gradient,
                           const Tensor& squares) {
  if (squares && !squared_inputs_) {
    // The squares are made of every layer's derivatives, which a whole sweep does not keep.
    if (!derivatives_) go_layer_by_layer();
    squared_inputs_ = Buffer(backend_, layout_.dtype(), losses_.rows, layout_.inputs());
  }
  const double per_case = 1 / static_cast<double>(batch.cases());
  const Index chunk_rows = losses_.rows - (layout_.is_recurrent() ? losses_.rows % batch.steps : 0);
  for (const Chunk chunk : chunks(batch.inputs.rows, chunk_rows)) {
    const bool add = chunk.first > 0;
    const Rows rows = batch.rows().slice(chunk);
    const TraceView trace = trace_->over(rows.inputs);
    const Tensor outputs =
        forward(backend_, layout_, parameters, trace, gradient ? Keep::everything : Keep::last_outputs);
    const Tensor losses = losses_.top(chunk.rows);
    const Tensor deltas = derivatives_ ? derivatives_->at_outputs(trace) : deltas_.top(chunk.rows);
    score(backend_, layout_.loss(), outputs, rows, losses, gradient ? deltas : Tensor{});
    backend_.run(op::Dot{losses, rows.weights, {total_, add}});
    if (!gradient) continue;
    if (derivatives_) {
      adjoint(backend_, layout_, parameters, trace, *derivatives_, per_case, {gradient, add});
    } else {
      whole_adjoint(as_mlp(layout_, parameters, trace), deltas, per_case, {gradient, add});
    }
    if (squares)
      squared_adjoint(backend_, layout_, trace, *derivatives_, squared_inputs_, per_case, {squares, add});
  }
  return per_case * backend_.read(total_);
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
