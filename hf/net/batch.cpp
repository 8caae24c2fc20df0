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

Sample::Sample(Backend& backend, const Batch& source, Index cases, Random::Use use)
    : backend_(backend), source_(source), use_(use) {
  if (cases == source.cases()) return;
  const Index rows = cases * source.steps;
  const auto room_for = [&](const Tensor& all, Index count) {
    return all ? Buffer(backend, all.dtype, count, all.cols) : Buffer();
  };
  chosen_ = {room_for(source.inputs, rows),
             room_for(source.targets, rows),
             room_for(source.weights, rows),
             source.has_gaps,
             source.steps,
             room_for(source.lengths, cases),
             room_for(source.states, cases)};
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
  for (const auto part :
       {&Batch::inputs, &Batch::targets, &Batch::weights, &Batch::lengths, &Batch::states}) {
    if (!(source_.*part)) continue;
    backend_.run(op::Gather{by_case(source_.*part, source_.cases()), case_numbers_,
                            by_case(chosen_.*part, chosen_.cases())});
  }
}

}  // namespace hf
