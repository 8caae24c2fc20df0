#pragma once

// The instructions that only sm_90a has: copies of whole tiles by the tensor memory accelerator, and products
// by a warp group of four warps (PTX manual, "Tensors" and "Asynchronous Warpgroup Level Matrix
// Multiply-Accumulate"). A tile in shared memory has rows of 128 bytes, starts on 1,024, and has its packs
// swizzled by the row's number.

#include <cstdint>

#include <cuda.h>

#include "gpu/device/shared_memory.cuh"

namespace hf::gpu::hopper {

inline constexpr int row_bytes = 128, group_size = 128;

/// Where that byte of that row lies in a tile.
__device__ inline int swizzled(int row, int byte) { return row * row_bytes + (byte ^ (row % 8 * 16)); }

/// Counts the bytes of tiles as they arrive.
class Arrival {
 public:
  __device__ void initialize() {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(shared_address(this)) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }

  __device__ void expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
                 "r"(bytes)
                 : "memory");
  }

  /// Starts to copy the map's tile at (row, col). What lies outside the matrix arrives as zeros.
  __device__ void fetch(void* target, const CUtensorMap& map, int row, int col) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], "
        "[%4];" ::"r"(shared_address(target)),
        "l"(&map), "r"(col), "r"(row), "r"(shared_address(this))
        : "memory");
  }

  /// For the bytes of the `round`th call of `expect`, from 0.
  __device__ void wait(int round) const {
    for (unsigned has_arrived = 0; has_arrived == 0;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
          : "=r"(has_arrived)
          : "r"(shared_address(this)), "r"(round % 2)
          : "memory");
    }
  }

 private:
  std::uint64_t state_;
};

/// An operand that starts in a tile: its address, 1,024 bytes from one group of eight rows to the next, and
/// the swizzle.
__device__ inline std::uint64_t describe(const void* start) {
  return (shared_address(start) & 0x3FFFF) >> 4 | 1ULL << 16 | (1024ULL >> 4) << 32 | 1ULL << 62;
}

// An asm statement cannot take an array.
#define HF_FOUR(i) "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3])
#define HF_SIXTEEN(i) HF_FOUR(i), HF_FOUR((i) + 4), HF_FOUR((i) + 8), HF_FOUR((i) + 12)
#define HF_SUMS HF_SIXTEEN(0), HF_SIXTEEN(16), HF_SIXTEEN(32), HF_SIXTEEN(48)
#define HF_WGMMA(shape, operands)                                                                          \
  "wgmma.mma_async.sync.aligned.m64n128" shape                                                             \
  " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, " \
  "%22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, "   \
  "%42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, "   \
  "%62, %63}, " operands ";"

/// A warp group's 64 x 128 sums. Each `add` takes 32 bytes of depth, along the rows of b.
struct GroupTile {
  float sums[64] = {};

  __device__ void begin() { asm volatile("wgmma.fence.sync.aligned;" : HF_SUMS::"memory"); }

  __device__ void commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

  /// Returns once all committed batches of additions but the latest `pending` are done.
  template <int pending>
  __device__ void wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
    if constexpr (pending == 0) asm volatile("" : HF_SUMS::"memory");
  }

  template <bool transposes_a>
  __device__ void add_bf16(std::uint64_t a, std::uint64_t b) {
    asm volatile(HF_WGMMA("k16.f32.bf16.bf16", "%64, %65, 1, 1, 1, %66, 0")
                 : HF_SUMS
                 : "l"(a), "l"(b), "n"(int{transposes_a}));
  }

  __device__ void add_tf32(std::uint64_t a, std::uint64_t b) {
    asm volatile(HF_WGMMA("k8.f32.tf32.tf32", "%64, %65, 1, 1, 1") : HF_SUMS : "l"(a), "l"(b));
  }

  /// With a's rows `row()` and 8 further at depth `lane % 4`, and then both 4 deeper.
  __device__ void add_tf32(const unsigned (&a)[4], std::uint64_t b) {
    asm volatile(HF_WGMMA("k8.f32.tf32.tf32", "{%64, %65, %66, %67}, %68, 1, 1, 1")
                 : HF_SUMS
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
  }

  /// This thread's first row, counting through the block's groups.
  __device__ static int row() { return threadIdx.x / warp_size * 16 + threadIdx.x % warp_size / 4; }

  /// Calls `visit(row, col, the two sums from there on)`.
  template <class Visit>
  __device__ void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < 64; i += 2)
      visit(row() + i % 4 * 4, i / 4 * 8 + threadIdx.x % 4 * 2, float2{sums[i], sums[i + 1]});
  }
};

#undef HF_WGMMA
#undef HF_SUMS
#undef HF_SIXTEEN
#undef HF_FOUR

}  // namespace hf::gpu::hopper
