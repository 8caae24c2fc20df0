// A scan whose weights are spread over the grid: each block keeps those of a few units, reads all units'
// outputs from global memory, and waits for the others at every step. That needs all blocks on the GPU at
// once, so the plan checks that they fit, and the launch is cooperative: it can fail, but never hang.

#include <optional>

#include <cooperative_groups.h>

#include "gpu/kernels.hpp"
#include "gpu/scan.cuh"

namespace hf::gpu {
namespace {

// A tile's sums are as many as a warp has lanes, which makes adding them across the warp cheap.
constexpr int tile_units = 8, tile_cases = warp_size / tile_units;
constexpr int most_tiles = 8;
/// Adding across a warp costs as much as a pack's products, so few threads take several packs each.
constexpr int packs_at_once = 3;

/// In the product, a thread takes packs of the depth, and computes its share of one tile after another.
struct Plan {
  int tiles;  ///< Of cases, for each block.
  int unit_packs;
  int depth;  ///< In packs.
  Shape shape;
};

/// Returns, in lane i, the sum of values[i] over the warp. Each round halves the values that a lane holds.
template <class T, int half = warp_size / 2>
__device__ T sum_across_warp(T (&values)[warp_size]) {
  const bool is_upper = (threadIdx.x & half) != 0;
#pragma unroll
  for (int i = 0; i < half; ++i) {
    const T kept = is_upper ? values[i + half] : values[i], given = is_upper ? values[i] : values[i + half];
    values[i] = kept + __shfl_xor_sync(~0U, given, half);
  }
  if constexpr (half > 1) return sum_across_warp<T, half / 2>(values);
  return values[0];
}

template <class Rule, class T = typename Rule::T>
class GridProduct {
  static constexpr int lanes = pack_size<T>, packs_in_tile = warp_size / lanes,
                       seats_in_case = tile_units / lanes;

 public:
  __device__ GridProduct(const Plan& plan, const Weights<T>& weights, const CellGrids<T>& cells)
      : plan_(plan),
        cells_(cells),
        weights_(shared_packs<T>()),
        partial_(weights_ + Rule::products * tile_units * plan.depth) {
    for (int at = threadIdx.x; at < plan.depth; at += blockDim.x) {
#pragma unroll 8
      for (int row = 0; row < Rule::products * tile_units; ++row) {
        weights_[row * plan.depth + at] = make_pack<T>([&](int k) {
          return weights(at / plan.unit_packs, at % plan.unit_packs * lanes + k, row / tile_units,
                         first_unit() + row % tile_units);
        });
      }
    }
  }

  __device__ Seat seat() const {
    const int in_block = threadIdx.x / seats_in_case,
              unit = first_unit() + threadIdx.x % seats_in_case * lanes;
    const Index index = first_case() + in_block;
    return {in_block < plan_.tiles * tile_cases && index < cells_.state.rows && unit < cells_.width, index,
            unit};
  }

  __device__ void feed(int /*i*/, const Pack<T>& /*pack*/) const {}

  __device__ void wait() const { cooperative_groups::this_grid().sync(); }

  __device__ void multiply(const Source<T>& source) {
    for (int tile = 0; tile < plan_.tiles; ++tile) {
      for (int i = 0; i < Rule::products; ++i) {
        T* partial = reinterpret_cast<T*>(partial_of(tile, i));
        partial[threadIdx.x] =
            multiply_tile(source, first_case() + tile * tile_cases, weights_ + i * tile_units * plan_.depth);
      }
    }
    __syncthreads();
  }

  __device__ Pack<T> result(int i) const {
    return sum_packs(partial_of(threadIdx.x / packs_in_tile, i) + threadIdx.x % packs_in_tile,
                     blockDim.x / warp_size, packs_in_tile);
  }

 private:
  __device__ int first_unit() const { return blockIdx.x * tile_units; }
  __device__ Index first_case() const { return Index{blockIdx.y} * plan_.tiles * tile_cases; }

  /// One tile from each warp.
  __device__ Pack<T>* partial_of(int tile, int product) const {
    return partial_ + (tile * Rule::products + product) * (blockDim.x / lanes);
  }

  /// Returns this warp's share of one element of the tile, which is laid out case by case.
  __device__ T multiply_tile(const Source<T>& source, Index first, const Pack<T>* weights) const {
    const T* rows[tile_cases];
#pragma unroll
    for (int c = 0; c < tile_cases; ++c)
      rows[c] = source.first + min(first + c, cells_.state.rows - 1) * source.stride;

    T sums[warp_size] = {};
    // The first threads have the seats, so packs that are left over go to the last.
    for (int start = blockDim.x - 1 - threadIdx.x; start < plan_.depth; start += packs_at_once * blockDim.x) {
      Pack<T> fed[packs_at_once][tile_cases];
      with_constant(cells_.aligned, [&](auto aligned) {
#pragma unroll
        for (int i = 0; i < packs_at_once; ++i) {
          const int at = start + i * blockDim.x;
          if (at < plan_.depth) load_fed<aligned>(rows, at, fed[i]);
        }
      });
#pragma unroll
      for (int i = 0; i < packs_at_once; ++i) {
        const int at = start + i * blockDim.x;
        if (at < plan_.depth) add_products(fed[i], weights + at, sums);
      }
    }
    return sum_across_warp(sums);
  }

  template <bool aligned>
  __device__ void load_fed(const T* const (&rows)[tile_cases], int at, Pack<T> (&fed)[tile_cases]) const {
    const int number = aligned || Rule::fed == 1 ? 0 : at / plan_.unit_packs;
    const int unit = (at - number * plan_.unit_packs) * lanes;
#pragma unroll
    for (int c = 0; c < tile_cases; ++c)
      fed[c] = load_pack<T, aligned>(rows[c] + (number * cells_.width + unit), cells_.width - unit);
  }

  __device__ void add_products(const Pack<T> (&fed)[tile_cases], const Pack<T>* weights,
                               T (&sums)[warp_size]) const {
#pragma unroll
    for (int u = 0; u < tile_units; ++u) {
      const Pack<T> weight = weights[u * plan_.depth];
#pragma unroll
      for (int i = 0; i < tile_cases * lanes; ++i)
        sums[i % tile_cases * tile_units + u] += fed[i % tile_cases][i / tile_cases] * weight[i / tile_cases];
    }
  }

  const Plan& plan_;
  const CellGrids<T>& cells_;
  Pack<T>*weights_, *partial_;
};

template <class Rule, class T = typename Rule::T>
__global__ void __launch_bounds__(block_size, 1)
    scan_over_grid(Rule rule, const __grid_constant__ CellGrids<T> cells, op::Timeline time,
                   Weights<T> weights, const __grid_constant__ Plan plan) {
  GridProduct<Rule> product(plan, weights, cells);
  scan(rule, cells, time, product);
}

/// With as few tiles in a block as let all blocks be resident. A barrier slows down with more than a few
/// blocks on each multiprocessor, and with many tiles cuBLAS does better.
template <class Rule>
std::optional<Plan> plan_for(const Context& context, const op::Scan& op) {
  constexpr int lanes = pack_size<typename Rule::T>, most_blocks_on_each = 4;
  const Limits& limits = context.limits();
  const Index unit_packs = ceil_div(op.cells.width(), lanes), depth = Rule::fed * unit_packs;
  const int threads = depth <= packs_at_once * block_size / 2 ? block_size / 2 : block_size;
  allow_all_shared_memory(context, scan_over_grid<Rule>);
  for (int tiles = 1; tiles <= most_tiles && limits.can_cooperate; ++tiles) {
    const auto bytes =
        static_cast<std::size_t>(16 * Rule::products * (tile_units * depth + tiles * threads / lanes));
    if (bytes > limits.shared_bytes) break;
    const Index across = ceil_div(op.cells.width(), tile_units),
                down = ceil_div(op.cells.cases(), tiles * tile_cases);
    int resident = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, scan_over_grid<Rule>, threads, bytes),
          "cudaOccupancyMaxActiveBlocksPerMultiprocessor");
    if (across * down > Index{std::min(resident, most_blocks_on_each)} * limits.multiprocessors) continue;
    const Shape shape{{static_cast<unsigned>(across), static_cast<unsigned>(down)},
                      {static_cast<unsigned>(threads)},
                      bytes,
                      true};
    return Plan{tiles, static_cast<int>(unit_packs), static_cast<int>(depth), shape};
  }
  return std::nullopt;
}

}  // namespace

bool fits_in_grid(const Context& context, const op::Scan& op) {
  bool fits = false;
  with_rule(op.cells, [&]<class Rule>(Rule) { fits = plan_for<Rule>(context, op).has_value(); });
  return fits;
}

void run_over_grid(Context& context, const op::Scan& op) {
  with_rule(op.cells, [&]<class Rule>(Rule rule) {
    const Plan plan = plan_for<Rule>(context, op).value();
    launch(context, plan.shape, scan_over_grid<Rule>, rule, op.cells, op.timeline(), op, plan);
  });
}

}  // namespace hf::gpu
