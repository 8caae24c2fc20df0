#pragma once

namespace hf::gpu {

/// A barrier among some blocks of a cooperative launch, on a counter that starts at 0. Unlike a grid group's,
/// it does not wait for its own addition to come back before it starts to poll, which saves a trip to the L2
/// cache. Polling the data itself, with no barrier, is twice as slow: each reader holds up the writers of its
/// line.
class Barrier {
 public:
  __device__ Barrier(unsigned* arrivals, unsigned blocks) : arrivals_(arrivals), blocks_(blocks) {}

  /// Called by all threads. Afterwards they see all that the blocks wrote before.
  __device__ void wait() {
    __syncthreads();
    expected_ += blocks_;
    if (threadIdx.x == 0) {
      asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(arrivals_) : "memory");
      unsigned seen = 0;
      do {
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(arrivals_) : "memory");
      } while (static_cast<int>(seen - expected_) < 0);
    }
    __syncthreads();
  }

 private:
  unsigned* arrivals_;
  unsigned blocks_;
  unsigned expected_ = 0;
};

}  // namespace hf::gpu
