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
  return ceil_div(batch.inputs.rows, ceil_div(batch.inputs.rows, most_rows));
}

Evaluator::Evaluator(Backend& backend, const Layout& layout, Index chunk_rows)
    : backend_(backend),
      layout_(layout),
      trace_(backend, layout, chunk_rows, Slopes::kept),
      derivatives_(backend, layout, chunk_rows),
      losses_(backend, layout.dtype(), chunk_rows, 1),
      total_(backend, DType::f64, 1, 1) {}

double Evaluator::gradient(const Tensor& parameters, const Batch& batch, const Tensor& gradient,
                           const Tensor& squares) {
  if (squares && !squared_inputs_)
    squared_inputs_ = Buffer(backend_, layout_.dtype(), losses_.rows, layout_.inputs());
  const double per_case = 1 / static_cast<double>(batch.cases());
  for (const Chunk chunk : chunks(batch.inputs.rows, losses_.rows)) {
    const bool add = chunk.first > 0;
    const Rows rows = batch.rows().slice(chunk);
    TraceView trace = trace_.over(rows.inputs);
    if (!gradient) std::ranges::fill(trace.slopes, Tensor{});

    const Tensor outputs = forward(backend_, layout_, parameters, trace);
    const Tensor losses = losses_.top(chunk.rows);
    score(backend_, layout_.loss(), outputs, rows, losses,
          gradient ? derivatives_.at_outputs(chunk.rows) : Tensor{});
    backend_.run(op::Dot{losses, rows.weights, {total_, add}});
    if (gradient) adjoint(backend_, layout_, parameters, trace, derivatives_, per_case, {gradient, add});
    if (squares)
      squared_adjoint(backend_, layout_, trace, derivatives_, squared_inputs_, per_case, {squares, add});
  }
  return per_case * backend_.read(total_);
}

}  // namespace hf
