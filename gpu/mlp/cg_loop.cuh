#pragma once

// All of a CgLoop but its product, for the threads of the cooperative kernel that makes the products.

#include "gpu/kernels/cg_orthogonalize.cuh"
#include "gpu/kernels/kronecker.cuh"
#include "gpu/mlp/cg_loop.hpp"

namespace hf::gpu {

template <class T>
class LoopStages {
 public:
  LoopStages(const CgLoop& loop)
      : scales_(loop.scales),
        direction_(loop.product.direction),
        step_(loop.step),
        solve_count_(static_cast<int>(loop.solves.size())),
        orthogonalize_(loop.orthogonalize) {
    std::copy(loop.solves.begin(), loop.solves.end(), solves_);
  }

  /// A single product has none.
  __device__ explicit operator bool() const { return step_.scalars != nullptr; }

  /// Returns whether CG takes any step.
  __device__ bool begin(Barrier& barrier) const {
    if (reinterpret_cast<const cg::Scalars*>(step_.scalars)->running == 0) return false;
    if (scales_) publish_direction(barrier);
    return true;
  }

  /// Comes when this block's stretch of the product is written. Returns whether CG goes on.
  __device__ bool follow_product(Shared* shared, Barrier& barrier) const {
    using Part = op::CgStep::Part;
    if (scales_) scale(step_.ap, step_.ap);
    if (step_.z) barrier = precondition(shared, barrier);
    if (!take_step(step_, step_.z ? Part::after_preconditioner : Part::whole, shared, barrier)) return false;
    publish_direction(barrier);
    return true;
  }

 private:
  __device__ void scale(const WholePacks<T>& from, const WholePacks<T>& to) const {
    for_own_packs(from, [&](unsigned at) {
      to.store(at, [x = from.load(at), by = scales_.load(at)](int k) { return x[k] * by[k]; });
    });
  }

  __device__ void publish_direction(Barrier& barrier) const {
    if (scales_) scale(step_.p, direction_);
    barrier.wait();
  }

  /// The step's last total has made all of r visible. The blocks take the packs of rows in turn. Inlined, it
  /// would make the product's inner loops spill registers. A reference would keep the caller's barrier in
  /// memory.
  __device__ __noinline__ Barrier precondition(Shared* shared, Barrier barrier) const {
    take_step(step_, op::CgStep::Part::before_preconditioner, shared, barrier);
    int pack = blockIdx.x;
#pragma unroll 1
    for (int k = 0; k < solve_count_; pack -= solves_[k++].row_packs()) {
#pragma unroll 1
      for (; pack < solves_[k].row_packs(); pack += gridDim.x) solve_row_pack(solves_[k], pack);
    }
    barrier.wait();
    if (orthogonalize_.z) orthogonalize(orthogonalize_, shared, barrier);
    return barrier;
  }

  WholePacks<T> scales_, direction_;
  StepOperands<T> step_;
  int solve_count_;
  KroneckerOperands<T> solves_[CgLoop::most_solves];
  OrthogonalizeOperands<T> orthogonalize_;
};

}  // namespace hf::gpu
