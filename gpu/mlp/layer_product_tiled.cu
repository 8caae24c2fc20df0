// A layer's products at sizes where large tiles would leave much of the GPU idle. A block's tile is only two
// warp tiles, and four pairs of warps each take a quarter of every slice of the sum.

#include "gpu/device/shared_memory.cuh"
#include "gpu/device/warp_tile.cuh"
#include "gpu/mlp/layer_product.cuh"

namespace hf::gpu::tiled {
namespace {

constexpr int side = 32, tile_rows = side, tile_cols = 2 * side, quarters = 4, stages = 2;

template <class T>
constexpr int slice_depth = 256 / sizeof(T);

/// A slice of an operand in shared memory, stored as it is in global memory. The spare pack staggers the
/// banks.
template <class T, int lines, Sum sum>
struct Slice {
  static constexpr int rows = sum == Sum::along_rows ? lines : slice_depth<T>,
                       cols = lines * slice_depth<T> / rows;
  static constexpr int stride = cols + pack_size<T>, size = rows * stride;

  T* data;

  __device__ Sheet<T> from(int line, int depth) const {
    const Sheet<T> whole{data, stride};
    return sum == Sum::along_rows ? whole.from(line, depth) : whole.from(depth, line);
  }

  template <Owner owner = Owner::library>
  __device__ void fetch(const Grid<T>& source, int first_line, int first_depth) const {
    constexpr int across = cols / pack_size<T>;
    const int own_row = threadIdx.x / across, own_col = threadIdx.x % across * pack_size<T>;
    const int first_row = (sum == Sum::along_rows ? first_line : first_depth) + own_row;
    const int col = (sum == Sum::along_rows ? first_depth : first_line) + own_col;
    const int rows_left = static_cast<int>(source.rows) - first_row,
              cols_left = static_cast<int>(source.cols) - col;
    const T* const first = &source(first_row, col);
    const auto fetch_rows = [&](bool in_packs) {
#pragma unroll
      for (int row = 0; row < rows; row += block_size / across)
        fetch_pack(data + (own_row + row) * stride + own_col, first + row * source.stride,
                   row < rows_left ? cols_left : 0, in_packs);
    };
    may_overhang<T, owner>(cols_left, rows_left <= rows) ? fetch_rows(false) : fetch_rows(true);
  }
};

template <class T, bool on_tensor_cores, Sum sum>
class BlockProduct {
  using Left = Slice<T, tile_rows, sum>;
  using Right = Slice<T, tile_cols, sum>;
  // Prediction multiplies a user's rows in place. A gradient, which sums down the rows, has a copy.
  static constexpr Owner left_owner = sum == Sum::along_rows ? Owner::anyone : Owner::library;
  static constexpr int stage_size = Left::size + Right::size,
                       sums_stride = tile_cols + (sizeof(T) == 4 ? pack_size<T> : 0);

 public:
  static constexpr std::size_t shared_bytes =
      sizeof(T) * std::max(stages * stage_size, quarters* tile_rows* sums_stride);

  static_assert(shared_bytes <= 64 << 10, "sm_75 has no more, so sums in f64 go without the spare pack");

  /// Leaves each quarter's sums in shared memory.
  __device__ BlockProduct(const Grid<T>& a, const Grid<T>& b, int first_row, int first_col, int first_slice,
                          int slices) {
    constexpr int depth = slice_depth<T> / quarters;
    const int quarter = own_warp() / 2, own_col = own_warp() % 2 * side;
    const auto whole_depth = static_cast<int>(sum == Sum::along_rows ? a.cols : a.rows);
    const bool is_needed = first_col + own_col < (sum == Sum::along_rows ? b.rows : b.cols);
    const auto left = [](int slice) { return Left{shared_elements<T>() + slice % stages * stage_size}; };
    const auto right = [&](int slice) { return Right{left(slice).data + Left::size}; };
    const auto start = [&](int slice) { return (first_slice + slice) * slice_depth<T>; };
    WarpTile<T, on_tensor_cores, side, side, sum, sum> tile;
    for (int slice = 1 - stages; slice < slices; ++slice) {
      if (const int ahead = slice + stages - 1; ahead < slices) {
        left(ahead).template fetch<left_owner>(a, first_row, start(ahead));
        right(ahead).fetch(b, first_col, start(ahead));
      }
      commit_fetches();
      if (slice >= 0 && is_needed && start(slice) + quarter * depth < whole_depth)
        tile.add(left(slice).from(0, quarter * depth), right(slice).from(own_col, quarter * depth), depth);
      wait_for_fetches<stages - 2>();
    }
    const Sheet<T> own = sums().from(quarter * tile_rows, own_col);
    for_each_run(tile, [&](int r) { run_in(own, tile, r) = tile.get(r); });
    __syncthreads();
  }

  __device__ Pack<T> operator()(int row, int col) const {
    Pack<T> total{};
#pragma unroll
    for (int quarter = 0; quarter < quarters; ++quarter) {
      const auto more = sums().template run<pack_size<T>>(quarter * tile_rows + row, col);
      total = make_pack<T>([&](int k) { return total[k] + more[k]; });
    }
    return total;
  }

 private:
  __device__ static Sheet<T> sums() { return {shared_elements<T>(), sums_stride}; }
};

template <class T, bool on_tensor_cores>
__global__ void __launch_bounds__(block_size, 2)
    multiply_tile(Grid<T> a, Grid<T> b, const __grid_constant__ ProductOutput<T> output,
                  unsigned tiles_across) {
  const int row = blockIdx.x / tiles_across * tile_rows, col = blockIdx.x % tiles_across * tile_cols;
  const auto slices = static_cast<int>((a.cols + slice_depth<T> - 1) / slice_depth<T>);
  output.template store<tile_rows, tile_cols>(
      row, col, BlockProduct<T, on_tensor_cores, Sum::along_rows>(a, b, row, col, 0, slices));
}

template <class T>
struct GradientOperands {
  Grid<T> deltas[most_gradients], inputs[most_gradients];
};

template <class T, bool on_tensor_cores>
__global__ void __launch_bounds__(block_size, 2)
    sum_gradient_tile(const __grid_constant__ GradientOperands<T> in,
                      const __grid_constant__ GradientOutput<T> output) {
  const auto tile = output.own_tile();
  const Grid<T> deltas = in.deltas[tile.layer], inputs = in.inputs[tile.layer];
  output.template store<tile_rows, tile_cols>(
      tile, BlockProduct<T, on_tensor_cores, Sum::down_columns>(
                deltas, inputs, tile.first_unit, tile.first_input, tile.first_slice, tile.slices));
}

}  // namespace

GradientTiling gradient_tiling(DType dtype) { return {tile_rows, tile_cols, 256 / element_size(dtype)}; }

void multiply(Context& context, const LayerProduct& product) {
  const auto across = static_cast<unsigned>(ceil_div(product.out.cols, tile_cols));
  const auto tiles = static_cast<unsigned>(across * ceil_div(product.out.rows, tile_rows));
  with_warp_tile(context, product.out.dtype, [&]<class T, bool on_tensor_cores>() {
    constexpr std::size_t bytes = BlockProduct<T, on_tensor_cores, Sum::along_rows>::shared_bytes;
    allow_all_shared_memory(context, multiply_tile<T, on_tensor_cores>);
    launch(context, {{tiles}, {block_size}, bytes}, multiply_tile<T, on_tensor_cores>, product.a, product.b,
           product, across);
  });
}

void sum_gradients(Context& context, std::span<const LayerGradient> gradients, const Tensor& sums,
                   double factor) {
  with_warp_tile(context, sums.dtype, [&]<class T, bool on_tensor_cores>() {
    GradientOperands<T> operands;
    for (std::size_t k = 0; k < gradients.size(); ++k) {
      operands.deltas[k] = gradients[k].deltas;
      operands.inputs[k] = gradients[k].inputs;
    }
    const GradientOutput<T> output(gradients, gradient_tiling(sums.dtype), sums, factor);
    constexpr std::size_t bytes = BlockProduct<T, on_tensor_cores, Sum::down_columns>::shared_bytes;
    allow_all_shared_memory(context, sum_gradient_tile<T, on_tensor_cores>);
    launch(context, {output.grid(), {block_size}, bytes}, sum_gradient_tile<T, on_tensor_cores>, operands,
           output);
  });
}

}  // namespace hf::gpu::tiled
