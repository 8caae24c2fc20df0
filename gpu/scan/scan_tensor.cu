// As scan_block.cu, for the linear sweeps in TF32 math: a block takes eight cases, and each warp multiplies
// for sixteen units on tensor cores. The forward sweep stays exact, so that the loss is smooth in the
// weights.
//
// In an m16n8k8 product, lane 4 g + t gives A[g][t] and A[g][t + 4], B[t][g] and B[t + 4][g], and gets C[g][2
// t] and C[g][2 t + 1] (PTX manual, "Matrix fragments for mma.m16n8k8"). The rows are the cases. The depth
// and the columns are renumbered so that the lane gives and gets units 4 t to 4 t + 3, which are those of its
// seat.

#include "gpu/runtime/launchers.hpp"
#include "gpu/scan/scan.cuh"

namespace hf::gpu {
namespace {

constexpr int block_cases = 8, warp_units = 16;

#if __CUDA_ARCH__ >= 800
/// To the nearest. Tensor cores would truncate, which over hundreds of steps shrinks a signal.
__device__ float round_to_tf32(float value) {
  unsigned bits = 0;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return __uint_as_float(bits);
}

/// The lower eight rows of A are zeros.
__device__ void multiply_add(Pack<float>& c, float a0, float a1, float b0, float b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %6, %5, %6}, {%7, %8}, {%0, "
      "%1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(__float_as_uint(a0)), "r"(__float_as_uint(a1)), "r"(0), "r"(__float_as_uint(b0)),
        "r"(__float_as_uint(b1)));
}

/// Shared memory holds rows of one pack for each thread. A thread reads only its own weights.
template <class Rule>
class TensorProduct {
 public:
  __device__ TensorProduct(const Weights<float>& weights, Index all_cases)
      : width_(weights.width),
        all_cases_(all_cases),
        warps_(blockDim.x / warp_size),
        weights_(shared_packs<float>() + threadIdx.x),
        feeding_(shared_packs<float>() + 2 * Rule::products * Rule::fed * warps_ * blockDim.x),
        fed_(feeding_ + Rule::fed * blockDim.x) {
    const int g = lane() / 4, t = lane() % 4;
    Pack<float>* next = weights_;
    for (int group = 0; group < Rule::fed * warps_; ++group) {
#pragma unroll
      for (int tile = 0; tile < 2 * Rule::products; ++tile, next += blockDim.x) {
        const int from = group % warps_ * warp_units + 4 * t,
                  to = first_unit_of_warp() + g / 2 * 4 + tile % 2 * 2 + g % 2;
        *next = make_pack<float>(
            [&](int k) { return round_to_tf32(weights(group / warps_, from + k, tile / 2, to)); });
      }
    }
    for (int i = 0; i < 2 * Rule::fed; ++i) feeding_[i * blockDim.x + threadIdx.x] = {};
  }

  __device__ Seat seat() const {
    const Index index = Index{blockIdx.x} * block_cases + lane() / 4;
    const int unit = first_unit_of_warp() + lane() % 4 * 4;
    return {index < all_cases_ && unit < width_, index, unit};
  }

  __device__ void feed(int i, const Pack<float>& pack) {
    feeding_[i * blockDim.x + threadIdx.x] = make_pack<float>([&](int k) { return round_to_tf32(pack[k]); });
  }

  /// With two buffers, a warp can feed the next step while another still reads this one.
  __device__ void wait() {
    __syncthreads();
    Pack<float>* const other = fed_;
    fed_ = feeding_;
    feeding_ = other;
  }

  /// With the number of warps as a constant, all loads are issued before the first product needs one.
  template <int warps = block_size / warp_size>
  __device__ void multiply(const Source<float>& source) {
    if constexpr (warps > 1) {
      if (warps_ < warps) return multiply<warps - 1>(source);
    }
    Pack<float> sums[2 * Rule::products][2] = {};  // Two for each tile, so that neither waits for the other.
    const Pack<float>* next = weights_;
#pragma unroll
    for (int group = 0; group < Rule::fed * warps; ++group) {
      const Pack<float> a = fed_[group * warp_size + lane()];
#pragma unroll
      for (int tile = 0; tile < 2 * Rule::products; ++tile, next += warps * warp_size) {
        const Pack<float> b = *next;
        multiply_add(sums[tile][0], a[0], a[1], b[0], b[1]);
        multiply_add(sums[tile][1], a[2], a[3], b[2], b[3]);
      }
    }
#pragma unroll
    for (int i = 0; i < Rule::products; ++i) {
      results_[i] = make_pack<float>(
          [&](int k) { return sums[2 * i + k / 2][0][k % 2] + sums[2 * i + k / 2][1][k % 2]; });
    }
  }

  __device__ Pack<float> result(int i) const { return results_[i]; }

 private:
  __device__ static int lane() { return threadIdx.x % warp_size; }
  __device__ static int first_unit_of_warp() { return threadIdx.x / warp_size * warp_units; }

  int width_;
  Index all_cases_;
  int warps_;
  Pack<float>*weights_, *feeding_, *fed_;
  Pack<float> results_[Rule::products];
};
#endif

template <class Rule>
__global__ void __launch_bounds__(block_size, blocks_to_fit<Rule>)
    scan_on_tensor_cores(Rule rule, const __grid_constant__ CellGrids<float> cells, op::Timeline time,
                         Weights<float> weights) {
#if __CUDA_ARCH__ >= 800
  TensorProduct<Rule> product(weights, cells.state.rows);
  scan(rule, cells, time, product);
#endif
}

template <class Function>
void with_linear_rule(const op::Cells& cells, Function&& function) {
  if (cells.sweep == Sweep::tangent)
    return formula::with_linear_rule<float, Sweep::tangent>(cells.cell, function);
  formula::with_linear_rule<float, Sweep::adjoint>(cells.cell, function);
}

Shape shape_for(const op::Cells& cells) {
  const Index warps = ceil_div(cells.width(), warp_units), threads = warps * warp_size;
  const Index packs = 2 * threads * (shape_of(cells.cell).gates * warps + cells.fed_cols() / cells.width());
  return {{static_cast<unsigned>(ceil_div(cells.cases(), block_cases))},
          {static_cast<unsigned>(threads)},
          static_cast<std::size_t>(16 * packs)};
}

}  // namespace

bool fits_tensor_cores(const Context& context, const op::Scan& op) {
  if (context.math() == Math::exact || op.weights.dtype != DType::f32 || op.cells.sweep == Sweep::forward)
    return false;
  const Shape shape = shape_for(op.cells);
  return shape.block.x <= block_size && shape.shared_bytes <= context.limits().shared_bytes;
}

void run_on_tensor_cores(Context& context, const op::Scan& op) {
  with_linear_rule(op.cells, [&]<class Rule>(Rule rule) {
    allow_all_shared_memory(context, scan_on_tensor_cores<Rule>);
    launch(context, shape_for(op.cells), scan_on_tensor_cores<Rule>, rule, op.cells, op.timeline(), op);
  });
}

}  // namespace hf::gpu
