#include "hf/net/batch.hpp"

#include "hf/core/random.hpp"
#include "hf/core/transfer.hpp"

namespace hf {

Sample::Sample(Backend& backend, const Batch& source, Index cases) : backend_(backend), source_(source) {
  if (cases >= source.cases()) return;
  const Index rows = cases * source.steps;
  const auto room_for = [&](const Tensor& all) {
    return all ? Buffer(backend, all.dtype, rows, all.cols) : Buffer();
  };
  chosen_ = {room_for(source.inputs), room_for(source.targets), room_for(source.weights), source.has_gaps,
             source.steps};
  row_numbers_ = Buffer(backend, DType::i32, rows, 1);
}

void Sample::draw(std::uint64_t seed, std::uint64_t stream) {
  if (is_whole()) return;
  std::vector<std::int32_t> rows;
  rows.reserve(row_numbers_.rows);
  for (const Index chosen :
       Random(seed, Random::Use::batches, stream).choose(chosen_.cases(), source_.cases())) {
    for (Index step = 0; step < source_.steps; ++step) {
      rows.push_back(static_cast<std::int32_t>(chosen * source_.steps + step));
    }
  }
  copy_in(backend_, rows, row_numbers_);
  for (const auto part : {&Batch::inputs, &Batch::targets, &Batch::weights}) {
    if (source_.*part) backend_.run(op::Gather{source_.*part, row_numbers_, chosen_.*part});
  }
}

}  // namespace hf
