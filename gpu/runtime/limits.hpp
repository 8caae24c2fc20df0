#pragma once

#include <cstddef>
#include <string>

#include <cuda_runtime_api.h>

namespace hf::gpu {

/// What a GPU can do, by which kernels are chosen and sized.
struct Limits {
  int architecture = 0;  ///< Such as 89 for sm_89.
  int multiprocessors = 0;
  int resident_threads = 0;        ///< Of one multiprocessor.
  std::size_t resident_bytes = 0;  ///< The shared memory of one multiprocessor.
  std::size_t shared_bytes = 0;    ///< The most that one block can get.
  bool can_cooperate = false;
  bool has_watchdog = false;      ///< Whether a display limits how long a kernel may run.
  bool can_record_loops = false;  ///< Whether our kernels can run in a graph's WHILE node.
  std::string imitated{};         ///< What HFOPT_GPU_AS names, if it is set.

  /// Whether it runs code for sm_90a.
  bool is_hopper() const { return architecture == 90; }
};

/// For tests, HFOPT_GPU_AS lowers the limits to those of a t4, an a100 or an rtx4090, or to those under mps.
/// Throws InputError if it names anything else, or more than this GPU has.
Limits limits_of(int gpu_index, const cudaDeviceProp& gpu);

/// How many such blocks of a kernel the current GPU holds at once, within the limits.
int resident_blocks(const Limits& limits, const void* kernel, int threads, std::size_t dynamic_bytes);

}  // namespace hf::gpu
