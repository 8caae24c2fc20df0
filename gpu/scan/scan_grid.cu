// A scan whose weights are spread over the grid: each block keeps those of a few units, reads all units'
// outputs from global memory, and waits for the others at every step. That needs all blocks on the GPU at
// once, so the plan checks that they fit, and the launch is cooperative: it can fail, but never hang.

#include <optional>

#include "gpu/device/barrier.cuh"
#include "gpu/runtime/launchers.hpp"
#include "gpu/scan/scan.cuh"

namespace hf::gpu {
namespace {

// A tile's sums are as many as a warp has lanes, which makes adding them across the warp cheap.
constexpr int tile_units = 8, tile_cases = warp_size / tile_units;
constexpr int most_tiles = 8;
/// Adding across a warp costs as much as a pack's products, so few threads take several packs each.
constexpr int workers = 128;

/// A block's first warps have the seats. Each thread of the others, a worker, takes some packs of the depth,
/// and computes its share of one tile after another.
struct Plan {
  int tiles;  ///< Of cases, for each block.
  int unit_packs;
  int depth;  ///< In packs.
  int seats;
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
  static constexpr int packs_at_once = Rule::fed == 1 ? 3 : 4;
  using Fed = Pack<T>[packs_at_once][tile_cases];

 public:
  __device__ GridProduct(const Plan& plan, const Weights<T>& weights, const CellGrids<T>& cells,
                         unsigned* arrivals)
      : plan_(plan),
        cells_(cells),
        barrier_(arrivals, gridDim.x),
        weights_(shared_packs<T>()),
        partial_(weights_ + Rule::products * tile_units * plan.depth) {
    // Adjacent threads take adjacent units, which reads whole sectors whichever way the weights lie.
    const int unit = threadIdx.x % tile_units;
#pragma unroll 4
    for (int at = threadIdx.x / tile_units; at < plan.depth; at += blockDim.x / tile_units) {
      const int number = Rule::fed == 1 ? 0 : at / plan.unit_packs,
                from = (at - number * plan.unit_packs) * lanes;
      for (int i = 0; i < Rule::products; ++i) {
        weights_[(i * tile_units + unit) * plan.depth + at] =
            make_pack<T>([&](int k) { return weights(number, from + k, i, first_unit() + unit); });
      }
    }
  }

  __device__ Seat seat() const {
    const int in_block = threadIdx.x / seats_in_case, index = first_case() + in_block;
    const int unit = first_unit() + threadIdx.x % seats_in_case * lanes;
    return {in_block < plan_.tiles * tile_cases && index < cases() && unit < cells_.width, index, unit};
  }

  __device__ void feed(int /*i*/, const Pack<T>& /*pack*/) const {}

  __device__ void wait() { barrier_.wait(); }

  __device__ void multiply(const Source<T>& source) {
    for (int tile = 0; tile < plan_.tiles && worker() >= 0; ++tile) {
      for (int start = 0; start < plan_.depth; start += packs_at_once * workers) {
        Fed fed;
        with_constant(cells_.aligned, [&](auto aligned) {
          load<aligned>(source, first_case() + tile * tile_cases, start + worker(), fed);
        });
        for (int i = 0; i < Rule::products; ++i) {
          T& share = reinterpret_cast<T*>(partial_of(tile, i))[worker()];
          share = multiply_tile(fed, start + worker(), weights_ + i * tile_units * plan_.depth) +
                  (start > 0 ? share : 0);
        }
      }
    }
    __syncthreads();
  }

  __device__ Pack<T> result(int i) const {
    return sum_packs(partial_of(threadIdx.x / packs_in_tile, i) + threadIdx.x % packs_in_tile,
                     workers / warp_size, packs_in_tile);
  }

 private:
  __device__ int worker() const { return static_cast<int>(threadIdx.x) - plan_.seats; }
  __device__ int cases() const { return static_cast<int>(cells_.state.rows); }
  __device__ int first_unit() const { return blockIdx.x * tile_units; }
  __device__ int first_case() const { return blockIdx.y * plan_.tiles * tile_cases; }

  /// One tile from each warp of workers.
  __device__ Pack<T>* partial_of(int tile, int product) const {
    return partial_ + (tile * Rule::products + product) * (workers / lanes);
  }

  /// This worker's packs of a tile's cases. Cases beyond the batch get zeros.
  template <bool aligned>
  __device__ void load(const Source<T>& source, int first, int start, Fed& fed) const {
    const T* row = source.first + first * source.stride + start * lanes;
#pragma unroll
    for (int c = 0; c < tile_cases; ++c, row += source.stride) {
#pragma unroll
      for (int i = 0; i < packs_at_once; ++i) {
        const int at = start + i * workers, number = aligned || Rule::fed == 1 ? 0 : at / plan_.unit_packs;
        const int padding = plan_.unit_packs * lanes - cells_.width,
                  left = (number + 1) * plan_.unit_packs * lanes - padding - at * lanes;
        fed[i][c] = at < plan_.depth && first + c < cases()
                        ? load_pack<T, aligned>(row + i * workers * lanes - number * padding, left)
                        : Pack<T>{};
      }
    }
  }

  /// Returns this warp's share of one element of the tile, which is laid out case by case.
  __device__ T multiply_tile(const Fed& fed, int start, const Pack<T>* weights) const {
    T sums[warp_size] = {};
#pragma unroll
    for (int i = 0; i < packs_at_once; ++i) {
      const int at = start + i * workers;
      if (at >= plan_.depth) break;
#pragma unroll
      for (int u = 0; u < tile_units; ++u) {
        const Pack<T> weight = weights[u * plan_.depth + at];
#pragma unroll
        for (int n = 0; n < lanes * tile_cases; ++n) {
          sums[n % tile_cases * tile_units + u] +=
              fed[i][n % tile_cases][n / tile_cases] * weight[n / tile_cases];
        }
      }
    }
    return sum_across_warp(sums);
  }

  const Plan& plan_;
  const CellGrids<T>& cells_;
  Barrier barrier_;
  Pack<T>*weights_, *partial_;
};

/// Only blocks with the same cases wait for one another. The first bound leaves few enough registers for two
/// small blocks on a multiprocessor.
template <class Rule, class T = typename Rule::T>
__global__ void __launch_bounds__(blocks_to_fit<Rule> == 2 ? 384 : block_size, 1)
    scan_over_grid(Rule rule, const __grid_constant__ CellGrids<T> cells, op::Timeline time,
                   Weights<T> weights, const __grid_constant__ Plan plan, Grid<unsigned> arrivals) {
  GridProduct<Rule> product(plan, weights, cells, &arrivals(blockIdx.y, 0));
  scan(rule, cells, time, product);
}

/// With as few tiles in a block as let all blocks be resident. With many tiles, cuBLAS does better.
template <class Rule>
std::optional<Plan> plan_for(const Context& context, const op::Scan& op) {
  constexpr int lanes = pack_size<typename Rule::T>;
  const Limits& limits = context.limits();
  const Index unit_packs = ceil_div(op.cells.width(), lanes), depth = Rule::fed * unit_packs;
  allow_all_shared_memory(context, scan_over_grid<Rule>);
  for (int tiles = 1; tiles <= most_tiles && limits.can_cooperate; ++tiles) {
    const auto seats = static_cast<int>(round_up(tiles * warp_size / lanes, warp_size));
    const auto bytes =
        static_cast<std::size_t>(16 * Rule::products * (tile_units * depth + tiles * workers / lanes));
    if (bytes > limits.shared_bytes) break;
    const Index across = ceil_div(op.cells.width(), tile_units),
                down = ceil_div(op.cells.cases(), tiles * tile_cases);
    const auto* kernel = reinterpret_cast<const void*>(scan_over_grid<Rule>);
    if (across * down > resident_blocks(limits, kernel, seats + workers, bytes)) continue;
    const Shape shape{{static_cast<unsigned>(across), static_cast<unsigned>(down)},
                      {static_cast<unsigned>(seats + workers)},
                      bytes,
                      true};
    return Plan{tiles, static_cast<int>(unit_packs), static_cast<int>(depth), seats, shape};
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
    const Tensor arrivals = context.scratch(DType::f32, plan.shape.grid.y, 32);  // A cache line each.
    run(context, op::Fill{arrivals, 0});
    launch(context, plan.shape, scan_over_grid<Rule>, rule, op.cells, op.timeline(), op, plan, arrivals);
  });
}

}  // namespace hf::gpu
