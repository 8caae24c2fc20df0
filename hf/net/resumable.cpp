#include "hf/net/resumable.hpp"

#include <bit>

#include "hf/net/host_rows.hpp"
#include "hf/solver/journal.hpp"

namespace hf {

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
            "max_updates counts the whole run, which has had {} updates, so it cannot be {}",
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

double fingerprint_of(Backend& backend, const Batch& training, const Batch* validation) {
  std::uint64_t hash = 0;
  const auto mix = [&](std::uint64_t bits) {
    hash = (hash ^ bits) * 0x9E37'79B9'7F4A'7C15;
    hash ^= hash >> 32;
  };
  const auto add = [&](const Tensor& tensor) {
    mix(tensor.rows);
    for (const Chunk block : host_blocks(tensor.rows, tensor.cols)) {
      for (const double value : read_block(backend, tensor, block))
        mix(std::isnan(value) ? 1 : std::bit_cast<std::uint64_t>(value));
    }
  };
  for (const Batch* batch : {&training, validation}) {
    if (batch == nullptr) continue;
    mix(batch->steps);
    for (const Buffer* part : {&batch->inputs, &batch->lengths, &batch->states}) add(*part);
    for (const TargetBatch& term : batch->targets) {
      for (const Buffer* part : {&term.values, &term.weights, &term.scales}) add(*part);
    }
  }
  return static_cast<double>(hash >> 11);
}

Checkpoint checkpoint_of(const Network& network) {
  const NetworkState& net = state_of(network);
  if (net.journal != nullptr)
    return {net.layout.read(net.backend, net.journal->best_parameters()), net.journal->snapshot()};
  return {network.parameters(), net.saved_run ? *net.saved_run : SavedState()};
}

}  // namespace hf
