#include <bit>
#include <numeric>

#include "hf/net/layer/host_rows.hpp"
#include "hf/net/training_run.hpp"
#include "hf/solver/run/journal.hpp"

namespace hf {
namespace {

std::uint64_t mix(std::uint64_t hash, std::uint64_t bits) {
  hash = (hash ^ bits) * 0x9E37'79B9'7F4A'7C15;
  return hash ^ hash >> 32;
}

}  // namespace

void train_resumably(NetworkState& net, TrainOptions options,
                     const std::function<void(const TrainOptions&)>& train) {
  if (net.journal != nullptr) return train(options);
  require(
      !options.resumes || net.saved_run,
      "there is no run to resume: the net's last training was not resumable, or its weights were set since");
  if (!options.resumes && !options.is_resumable) {
    net.saved_run.reset();
    return train(options);
  }
  const Buffer before = Buffer::like(net.backend, net.parameters);
  net.backend.run(op::Copy{net.parameters, before});
  Journal journal(net.backend, net.parameters, options.resumes ? net.saved_run.get() : nullptr);
  net.journal = &journal;
  try {
    require(options.max_updates >= journal.earlier_updates(),
            "`max_updates` counts the whole run, which has had {} updates, so it cannot be {}",
            journal.earlier_updates(), options.max_updates);
    if (options.max_seconds >= 0) *options.max_seconds += journal.earlier_seconds();
    train(options);
    require(journal.has_replayed_all(), "the run to resume had more stages, so its options were not these");
  } catch (...) {
    net.journal = nullptr;
    journal.has_advanced() ? net.saved_run.reset() : net.backend.run(op::Copy{before, net.parameters});
    throw;
  }
  net.journal = nullptr;
  net.saved_run = std::make_shared<const SavedState>(journal.snapshot());
}

// The sum of a hash of each row, whose number goes into it, so that chunks and ranks can add theirs in any
// order.
double fingerprint_of(const CaseSet& training, const CaseSet* validation) {
  Backend& backend = training.origin()->backend;
  std::uint64_t own = 0, part = 0;
  const auto add = [&](const Tensor& tensor, Index first_row) {
    ++part;
    for (const Interval block : host_blocks(tensor.rows, tensor.cols)) {
      Matrix values = read_block(backend, tensor, block);
      for (Index row = 0; row < block.count; ++row) {
        std::uint64_t hash = mix(mix(0, part), first_row + block.first + row);
        for (const double value : row_of(values, row))
          hash = mix(hash, std::isnan(value) ? 1 : std::bit_cast<std::uint64_t>(value));
        own += mix(hash, 0);
      }
    }
  };
  for (const CaseSet* cases : {&training, validation}) {
    if (cases == nullptr) continue;
    const Index steps = cases->steps();
    cases->for_each_chunk(cases->origin()->cases_at_once() * steps, [&](const Rows& rows, Index first_row) {
      part = mix(mix(0, steps), cases == validation ? 1 : 0);
      add(rows.inputs.rows, first_row);
      for (const Tensor& of_cases : {rows.inputs.lengths, rows.inputs.states})
        add(of_cases, first_row / steps);
      for (const TargetRows& term : rows.targets) {
        for (const Tensor& of_rows : {term.values, term.weights, term.scales}) add(of_rows, first_row);
      }
    });
  }
  const std::vector<std::uint64_t> all = training.ranks().gather(own);
  return static_cast<double>(std::accumulate(all.begin(), all.end(), std::uint64_t{0}) >> 11);
}

Checkpoint checkpoint_of(const Network& network) {
  const NetworkState& net = state_of(network);
  if (net.journal != nullptr)
    return {net.layout.read(net.backend, net.journal->best_parameters()), net.journal->snapshot()};
  return {network.parameters(), net.saved_run ? *net.saved_run : SavedState()};
}

}  // namespace hf
