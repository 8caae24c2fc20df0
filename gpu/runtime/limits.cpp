#include "gpu/runtime/limits.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "gpu/runtime/status.hpp"
#include "hf/core/base/require.hpp"

namespace hf::gpu {
namespace {

int attribute(cudaDeviceAttr which, int gpu_index) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, gpu_index), "cudaDeviceGetAttribute");
  return value;
}

/// A WHILE node may hold a cooperative kernel from the driver for CUDA 12.6 on, but not under the
/// Multi-Process Service (CUDA C++ Programming Guide, "Conditional Node Body Graph Requirements").
bool can_record_loops([[maybe_unused]] int gpu_index) {
#if HF_GRAPH_LOOPS
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  return driver >= 12060 && attribute(cudaDevAttrMpsEnabled, gpu_index) == 0;
#else
  return false;
#endif
}

/// The figures are from that guide's table of technical specifications, and from the cards' data sheets.
struct Card {
  std::string_view name;
  int architecture, multiprocessors, resident_threads;
  std::size_t resident_kib, shared_kib;
};
constexpr std::array<Card, 3> cards{
    {{"t4", 75, 40, 1024, 64, 64}, {"a100", 80, 108, 2048, 164, 163}, {"rtx4090", 89, 128, 1536, 100, 99}}};

void imitate(Limits& limits) {
  if (limits.imitated == "mps") {
    limits.can_record_loops = false;
    return;
  }
  const auto* card = std::ranges::find(cards, limits.imitated, &Card::name);
  require(card != cards.end(), "HFOPT_GPU_AS must be t4, a100, rtx4090 or mps, not '{}'", limits.imitated);
  require(card->architecture <= limits.architecture && card->multiprocessors <= limits.multiprocessors &&
              card->resident_threads <= limits.resident_threads &&
              card->shared_kib << 10 <= limits.shared_bytes,
          "HFOPT_GPU_AS: this GPU has less than a {}", card->name);
  limits.architecture = card->architecture;
  limits.multiprocessors = card->multiprocessors;
  limits.resident_threads = card->resident_threads;
  limits.resident_bytes = card->resident_kib << 10;
  limits.shared_bytes = card->shared_kib << 10;
}

}  // namespace

Limits limits_of(int gpu_index, const cudaDeviceProp& gpu) {
  const char* imitated = std::getenv("HFOPT_GPU_AS");
  Limits limits{.architecture = 10 * gpu.major + gpu.minor,
                .multiprocessors = gpu.multiProcessorCount,
                .resident_threads = gpu.maxThreadsPerMultiProcessor,
                .resident_bytes = gpu.sharedMemPerMultiprocessor,
                .shared_bytes = gpu.sharedMemPerBlockOptin,
                .can_cooperate = gpu.cooperativeLaunch != 0,
                .has_watchdog = attribute(cudaDevAttrKernelExecTimeout, gpu_index) != 0,
                .can_record_loops = can_record_loops(gpu_index),
                .imitated = imitated == nullptr ? "" : imitated};
  if (!limits.imitated.empty()) imitate(limits);
  return limits;
}

int resident_blocks(const Limits& limits, const void* kernel, int threads, std::size_t dynamic_bytes) {
  int blocks = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, dynamic_bytes),
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor");
  if (!limits.imitated.empty()) {
    cudaFuncAttributes built{};
    check(cudaFuncGetAttributes(&built, kernel), "cudaFuncGetAttributes");
    // The system keeps for each block what a single block cannot get.
    const std::size_t bytes =
        built.sharedSizeBytes + dynamic_bytes + limits.resident_bytes - limits.shared_bytes;
    blocks = std::min({blocks, limits.resident_threads / threads,
                       static_cast<int>(limits.resident_bytes / std::max<std::size_t>(bytes, 1))});
  }
  return blocks * limits.multiprocessors;
}

}  // namespace hf::gpu
