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

Evaluator::Evaluator(Backend& backend, const Layout& layout, Index chunk_rows, Index fewest_steps,
                     Index truncation)
    : backend_(backend),
      layout_(layout),
      trace_(backend, layout, chunk_rows, fewest_steps, Slopes::kept),
      derivatives_(backend, layout, chunk_rows, fewest_steps, truncation),
      losses_(backend, layout.dtype(), chunk_rows, 1),
      total_(backend, DType::f64, 1, 1) {}

double Evaluator::gradient(const Tensor& parameters, const Batch& batch, const Tensor& gradient,
                           const Tensor& squares) {
  if (squares && !squared_inputs_)
    squared_inputs_ = Buffer(backend_, layout_.dtype(), losses_.rows, layout_.inputs());
  const double per_case = 1 / static_cast<double>(batch.cases());
  const Index chunk_rows = losses_.rows - (layout_.is_recurrent() ? losses_.rows % batch.steps : 0);
  for (const Chunk chunk : chunks(batch.inputs.rows, chunk_rows)) {
    const bool add = chunk.first > 0;
    const Rows rows = batch.rows().slice(chunk);
    TraceView trace = trace_.over(rows.inputs);
    for (LayerTrace& layer : trace) layer.slopes = gradient ? layer.slopes : Tensor{};

    const Tensor outputs = forward(backend_, layout_, parameters, trace);
    const Tensor losses = losses_.top(chunk.rows);
    score(backend_, layout_.loss(), outputs, rows, losses,
          gradient ? derivatives_.at_outputs(trace) : Tensor{});
    backend_.run(op::Dot{losses, rows.weights, {total_, add}});
    if (gradient) adjoint(backend_, layout_, parameters, trace, derivatives_, per_case, {gradient, add});
    if (squares)
      squared_adjoint(backend_, layout_, trace, derivatives_, squared_inputs_, per_case, {squares, add});
  }
  return per_case * backend_.read(total_);
}

}  // namespace hf
