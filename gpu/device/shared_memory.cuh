#pragma once

// A block's dynamic shared memory, and copies into it that run in the background where the GPU can do that.

#include "gpu/device/launch.cuh"

namespace hf::gpu {

template <class T>
__device__ Pack<T>* shared_packs() {
  extern __shared__ float4 dynamic_memory[];
  return reinterpret_cast<Pack<T>*>(dynamic_memory);
}

template <class T>
__device__ T* shared_elements() {
  return shared_packs<T>()->values;
}

inline constexpr int scratch_packs = 512;

/// Static shared memory, which the stages of a kernel use in turn.
template <class T>
__device__ Pack<T>* block_scratch() {
  __shared__ Pack<T> packs[scratch_packs];
  return packs;
}

/// Lets a kernel have all the shared memory that a block can get, beside what it declares itself.
template <class Kernel>
void allow_all_shared_memory(const Context& context, Kernel kernel, std::size_t static_bytes = 0) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(context.limits().shared_bytes - static_bytes)),
        "cudaFuncSetAttribute");
}

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// Whose memory a kernel fetches. A Buffer owns whole packs, but a user's memory may end inside the last one.
enum class Owner { library, anyone };

/// Whether a pack of `count` elements may reach beyond its allocation. cp.async reads only those elements,
/// but compute-sanitizer reports it as a read of the whole pack.
template <class T, Owner owner>
__device__ bool may_overhang(int count, bool is_in_last_row) {
  return owner == Owner::anyone && is_in_last_row && count > 0 && count < pack_size<T>;
}

/// Starts to fill a pack with `count` elements from the source, and then zeros. A count of 0 or less reads
/// nothing.
template <class T>
__device__ void fetch_pack(T* target, const T* source, int count, bool is_aligned = true) {
#if __CUDA_ARCH__ >= 800
  if (is_aligned) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(target)), "l"(source),
                 "r"(max(0, min(count, pack_size<T>)) * static_cast<int>(sizeof(T)))
                 : "memory");
    return;
  }
#endif
  *reinterpret_cast<Pack<T>*>(target) =
      is_aligned && count >= pack_size<T> ? *reinterpret_cast<const Pack<T>*>(source)
                                          : make_pack<T>([&](int k) { return k < count ? source[k] : T{0}; });
}

/// Ends a group of this thread's copies.
__device__ inline void commit_fetches() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Called by all threads. Afterwards they see every group but the latest `pending`.
template <int pending = 0>
__device__ void wait_for_fetches() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#endif
  __syncthreads();
}

}  // namespace hf::gpu
