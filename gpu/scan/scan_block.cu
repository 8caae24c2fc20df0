// A scan whose weights fit in one block: each block takes a few cases through time, and waits for no other.

#include <optional>

#include "gpu/runtime/launchers.hpp"
#include "gpu/scan/scan.cuh"

namespace hf::gpu {
namespace {

constexpr int most_cases = 8;

/// Sizes are in packs. In the product, a thread computes one pack of columns for all the block's cases, over
/// one slice of the depth. The seats then add up the slices.
struct Plan {
  int cases;       ///< For each block: 2, 4 or 8.
  int unit_packs;  ///< Of the layer's width.
  int depth;
  int cols;
  int slice_depth;
  int slices;
  std::size_t bytes;
};

std::optional<Plan> plan_for(const Context& context, const op::Scan& op) {
  const op::Cells& cells = op.cells;
  const Index lanes = 16 / element_size(op.weights.dtype), unit_packs = ceil_div(cells.width(), lanes);
  const Index depth = cells.fed_cols() / cells.width() * unit_packs,
              cols = cells.product_cols() / cells.width() * unit_packs;
  if (cols > block_size) return std::nullopt;
  // Each seat reads every slice, so very thin slices cost more than they save.
  const Index slice_depth = ceil_div(depth, std::min<Index>(block_size / cols, 16)),
              slices = ceil_div(depth, slice_depth);

  // As few cases as give every multiprocessor one block, or else as many as fit.
  const Index wanted =
      threads_for(std::max<Index>(ceil_div(cells.cases(), context.limits().multiprocessors), 2), most_cases);
  for (Index cases = wanted; cases >= 2; cases /= 2) {
    const auto bytes =
        static_cast<std::size_t>(16 * (depth * lanes * cols + cases * (depth + slices * cols)));
    if (cases * unit_packs > block_size || bytes > context.limits().shared_bytes) continue;
    const auto narrow = [](Index size) { return static_cast<int>(size); };
    return Plan{narrow(cases),       narrow(unit_packs), narrow(depth), narrow(cols),
                narrow(slice_depth), narrow(slices),     bytes};
  }
  return std::nullopt;
}

template <class T>
class BlockProduct {
  static constexpr int lanes = pack_size<T>;

 public:
  __device__ BlockProduct(const Plan& plan, const Weights<T>& weights, Index all_cases)
      : plan_(plan),
        weights_(shared_packs<T>()),
        fed_(weights_ + plan.depth * lanes * plan.cols),
        partial_(fed_ + plan.cases * plan.depth),
        case_(threadIdx.x / plan.unit_packs),
        pack_(threadIdx.x % plan.unit_packs),
        slice_(threadIdx.x / plan.cols),
        col_(threadIdx.x % plan.cols),
        all_cases_(all_cases) {
    const int padded_width = plan.unit_packs * lanes;
    const int product = col_ / plan.unit_packs, to = col_ % plan.unit_packs * lanes;
    const int rows_at_once = block_size / plan.cols;
#pragma unroll 4
    for (int row = slice_; row < plan.depth * lanes && slice_ < rows_at_once; row += rows_at_once) {
      weights_[row * plan.cols + col_] = make_pack<T>(
          [&](int k) { return weights(row / padded_width, row % padded_width, product, to + k); });
    }
    for (int i = threadIdx.x; i < plan.cases * plan.depth; i += block_size) fed_[i] = {};
    __syncthreads();
  }

  __device__ Seat seat() const {
    const Index index = Index{blockIdx.x} * plan_.cases + case_;
    return {case_ < plan_.cases && index < all_cases_, index, pack_ * lanes};
  }

  __device__ void feed(int i, const Pack<T>& pack) {
    fed_[case_ * plan_.depth + i * plan_.unit_packs + pack_] = pack;
  }

  __device__ void wait() const { __syncthreads(); }

  __device__ void multiply(const Source<T>& /*source*/) {
    if (slice_ < plan_.slices) {
      plan_.cases == 8 ? multiply_slice<8>() : plan_.cases == 4 ? multiply_slice<4>() : multiply_slice<2>();
    }
    __syncthreads();
  }

  __device__ Pack<T> result(int i) const {
    return sum_packs(partial_ + case_ * plan_.cols + i * plan_.unit_packs + pack_, plan_.slices,
                     plan_.cases * plan_.cols);
  }

 private:
  template <int cases>
  __device__ void multiply_slice() {
    Pack<T> sums[cases] = {};
    const int last = min((slice_ + 1) * plan_.slice_depth, plan_.depth);
    for (int at = slice_ * plan_.slice_depth; at < last; ++at) {
      Pack<T> weights[lanes];
#pragma unroll
      for (int i = 0; i < lanes; ++i) weights[i] = weights_[(at * lanes + i) * plan_.cols + col_];
#pragma unroll
      for (int c = 0; c < cases; ++c) {
        const Pack<T> fed = fed_[c * plan_.depth + at];
#pragma unroll
        for (int i = 0; i < lanes; ++i)
          sums[c] = make_pack<T>([&](int k) { return sums[c][k] + fed[i] * weights[i][k]; });
      }
    }
#pragma unroll
    for (int c = 0; c < cases; ++c) partial_[(slice_ * cases + c) * plan_.cols + col_] = sums[c];
  }

  const Plan& plan_;
  Pack<T>*weights_, *fed_, *partial_;
  int case_, pack_;  ///< This thread's seat.
  int slice_, col_;  ///< Its part of the product.
  Index all_cases_;
};

template <class Rule, class T = typename Rule::T>
__global__ void __launch_bounds__(block_size, blocks_to_fit<Rule>)
    scan_in_blocks(Rule rule, const __grid_constant__ CellGrids<T> cells, op::Timeline time,
                   Weights<T> weights, const __grid_constant__ Plan plan) {
  BlockProduct<T> product(plan, weights, cells.state.rows);
  scan(rule, cells, time, product);
}

}  // namespace

bool fits_in_blocks(const Context& context, const op::Scan& op) { return plan_for(context, op).has_value(); }

void run_in_blocks(Context& context, const op::Scan& op) {
  const Plan plan = plan_for(context, op).value();
  const Shape shape{
      {static_cast<unsigned>(ceil_div(op.cells.cases(), plan.cases))}, {block_size}, plan.bytes};
  with_rule(op.cells, [&]<class Rule>(Rule rule) {
    allow_all_shared_memory(context, scan_in_blocks<Rule>);
    launch(context, shape, scan_in_blocks<Rule>, rule, op.cells, op.timeline(), op, plan);
  });
}

}  // namespace hf::gpu
