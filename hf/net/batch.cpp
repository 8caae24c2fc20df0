#include "hf/net/batch.hpp"

#include "hf/core/transfer.hpp"

namespace hf {
namespace {

/// The buffer with each case's rows, padding included, as one row.
Tensor by_case(const Tensor& rows, Index cases) {
  const Index length = rows.rows / cases * rows.stride;
  return rows.carve(0, cases, length, length);
}

}  // namespace

Rows Rows::slice(Chunk chunk) const {
  Rows part{inputs.slice(chunk), targets};
  for (TargetRows& term : part.targets) {
    for (Tensor* all : {&term.values, &term.weights, &term.scales})
      *all = all->slice_rows(chunk.first, chunk.rows);
  }
  return part;
}

Rows Batch::rows() const {
  Rows all{{inputs, steps, lengths, states, plant.get()}, {}};
  for (const TargetBatch& term : targets)
    all.targets.push_back({term.values, term.weights, term.scales, term.has_gaps});
  return all;
}

Sample::Sample(Backend& backend, const Batch& source, Index cases, Random::Use use)
    : backend_(backend), source_(source), use_(use) {
  if (cases == source.cases()) return;
  const Index rows = cases * source.steps;
  const auto room_for = [&](const Tensor& all, Index count) {
    return all ? Buffer(backend, all.dtype, count, all.cols) : Buffer();
  };
  chosen_ = {room_for(source.inputs, rows),  {},          source.steps, room_for(source.lengths, cases),
             room_for(source.states, cases), source.plant};
  for (const TargetBatch& term : source.targets) {
    chosen_.targets.push_back({room_for(term.values, rows), room_for(term.weights, rows),
                               room_for(term.scales, rows), term.has_gaps});
  }
  case_numbers_ = Buffer(backend, DType::i32, cases, 1);
}

void Sample::draw(std::uint64_t seed, std::uint64_t stream) {
  if (is_whole()) return;
  const Index available = source_.cases();
  std::vector<Index> numbers = Random(seed, use_, stream).choose(chosen_.cases() % available, available);
  for (Index k = 0; std::ssize(numbers) < chosen_.cases(); ++k) numbers.push_back(k % available);
  take(numbers);
}

void Sample::take(const std::vector<Index>& numbers) {
  copy_in(backend_, numbers, case_numbers_);
  const auto gather = [&](const Tensor& all, const Tensor& some) {
    if (all)
      backend_.run(op::Gather{by_case(all, source_.cases()), case_numbers_, by_case(some, chosen_.cases())});
  };
  gather(source_.inputs, chosen_.inputs);
  for (std::size_t k = 0; k < chosen_.targets.size(); ++k) {
    for (const auto part : {&TargetBatch::values, &TargetBatch::weights, &TargetBatch::scales})
      gather(source_.targets[k].*part, chosen_.targets[k].*part);
  }
  gather(source_.lengths, chosen_.lengths);
  gather(source_.states, chosen_.states);
}

}  // namespace hf
