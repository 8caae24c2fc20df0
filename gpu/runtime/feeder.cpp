#include "gpu/runtime/feeder.hpp"

#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

Index packed_bytes(const Tensor& target) {
  return target ? round_up(target.size() * element_size(target.dtype), 256) : 0;
}

/// Tensors like the targets but without padding, one after another.
std::vector<Tensor> packed_in(void* memory, std::vector<Tensor> targets) {
  auto* next = static_cast<std::byte*>(memory);
  for (Tensor& target : targets) {
    if (!target) continue;
    target.data = next;
    target.stride = target.cols;
    next += packed_bytes(target);
  }
  return targets;
}

}  // namespace

void Feeder::Slot::reserve(std::size_t needed) {
  if (needed <= bytes) return;
  bytes = 0;
  host.reset();
  device.reset();
  void* memory = nullptr;
  check(cudaMallocHost(&memory, needed), "cudaMallocHost");
  host.reset(memory);
  device = allocate(needed);
  bytes = needed;
}

void Feeder::feed(Context& context, const std::vector<Tensor>& targets, const Filler& fill) {
  std::size_t bytes = 0;
  for (const Tensor& target : targets) bytes += packed_bytes(target);
  Slot& slot = slots_.at(turn_++ % slots_.size());
  check(cudaEventSynchronize(slot.used.get()), "queued GPU work");
  slot.reserve(bytes);
  fill(packed_in(slot.host.get(), targets));
  check(cudaMemcpyAsync(slot.device.get(), slot.host.get(), bytes, cudaMemcpyHostToDevice, stream_.get()),
        "cudaMemcpyAsync");
  check(cudaEventRecord(slot.arrived.get(), stream_.get()), "cudaEventRecord");
  check(cudaStreamWaitEvent(context.stream(), slot.arrived.get()), "cudaStreamWaitEvent");
  const std::vector<Tensor> arrived = packed_in(slot.device.get(), targets);
  for (std::size_t k = 0; k < targets.size(); ++k) {
    if (targets[k]) run(context, op::Copy{arrived[k], targets[k]});
  }
  check(cudaEventRecord(slot.used.get(), context.stream()), "cudaEventRecord");
}

}  // namespace hf::gpu
