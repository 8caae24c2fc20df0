#include "hf/net/batch.hpp"

#include "hf/core/random.hpp"
#include "hf/core/transfer.hpp"

namespace hf {
namespace {

/// The buffer with each case's rows, padding included, as one row.
Tensor by_case(const Tensor& rows, Index cases) {
  const Index length = rows.rows / cases * rows.stride;
  return rows.carve(0, cases, length, length);
}

}  // namespace

Sample::Sample(Backend& backend, const Batch& source, Index cases) : backend_(backend), source_(source) {
  if (cases >= source.cases()) return;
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
  copy_in(backend_, Random(seed, Random::Use::batches, stream).choose(chosen_.cases(), source_.cases()),
          case_numbers_);
  for (const auto part :
       {&Batch::inputs, &Batch::targets, &Batch::weights, &Batch::lengths, &Batch::states}) {
    if (!(source_.*part)) continue;
    backend_.run(op::Gather{by_case(source_.*part, source_.cases()), case_numbers_,
                            by_case(chosen_.*part, chosen_.cases())});
  }
}

}  // namespace hf
