// A layer's products on Hopper's tensor cores. This file is compiled for sm_90a alone.
//
// A warp group computes 64 rows of a tile, while the copy engine fetches the next slices of the sum. With
// tiles of 128 x 128, two blocks share a multiprocessor, so that one multiplies while the other stores.

#include "gpu/device/bf16.cuh"
#include "gpu/device/hopper.cuh"
#include "gpu/mlp/layer_product.cuh"
#include "gpu/runtime/tensor_map.hpp"

namespace hf::gpu::hopper {
namespace {

constexpr int side = 128, group_rows = 64;

template <class Stored>
constexpr int slice_depth = row_bytes / sizeof(Stored);

template <int rows>
struct Memory {
  static constexpr int threads = rows / group_rows * group_size, stages = rows == side ? 3 : 4;

  struct Stage {
    char a[rows * row_bytes], b[side * row_bytes];
  };
  union {
    Stage stage[stages];
    Pack<float> sums[rows][side / 4 + 2];  // The spare packs stagger the banks.
  };
  Arrival arrivals[stages];
};

template <int rows>
constexpr std::size_t shared_bytes = sizeof(Memory<rows>) + 1024;

/// The tile of a b', or of a' b' if `transposes_a`. Then `a` arrives as square tiles side by side.
template <class Stored, int rows, bool transposes_a>
class BlockProduct {
  using Memory = hopper::Memory<rows>;
  static constexpr int depth = slice_depth<Stored>, stages = Memory::stages;
  /// Tensor cores transpose only 16-bit operands, so this one is turned on its way through the registers.
  static constexpr bool loads_a = transposes_a && sizeof(Stored) == 4;

 public:
  /// Leaves the sums in shared memory.
  __device__ BlockProduct(const CUtensorMap& a, const CUtensorMap& b, int first_row, int first_col,
                          int first_slice, int slices)
      : memory_(*reinterpret_cast<Memory*>(shared_elements<char>() +
                                           -shared_address(shared_elements<char>()) % 1024)) {
    const auto fetch = [&](int slice) {
      if (threadIdx.x != 0 || slice >= slices) return;
      auto& stage = memory_.stage[slice % stages];
      Arrival& arrival = memory_.arrivals[slice % stages];
      const int start = (first_slice + slice) * depth;
      arrival.expect(sizeof stage);
      if constexpr (transposes_a) {
        for (int line = 0; line < rows; line += depth)
          arrival.fetch(stage.a + line * row_bytes, a, start, first_row + line);
      } else {
        arrival.fetch(stage.a, a, first_row, start);
      }
      arrival.fetch(stage.b, b, first_col, start);
    };
    for (int slice = 0; slice < stages; ++slice) {
      if (threadIdx.x == 0) memory_.arrivals[slice].initialize();
      fetch(slice);
    }
    __syncthreads();

    // One slice's products run on behind the barrier, unless the next needs their registers.
    constexpr int pending = loads_a ? 0 : 1;
    GroupTile tile;
    for (int slice = 0; slice < slices; ++slice) {
      memory_.arrivals[slice % stages].wait(slice / stages);
      add(tile, memory_.stage[slice % stages]);
      tile.commit();
      tile.wait<pending>();
      __syncthreads();
      if (slice >= pending) fetch(slice - pending + stages);
    }
    tile.wait<0>();
    __syncthreads();
    tile.for_each([&](int row, int col, float2 two) {
      reinterpret_cast<float2&>(memory_.sums[row][col / 4][col % 4]) = two;
    });
    __syncthreads();
  }

  __device__ Pack<float> operator()(int row, int col) const { return memory_.sums[row][col / 4]; }

 private:
  __device__ static void add(GroupTile& tile, const typename Memory::Stage& stage) {
    constexpr int steps = 4, step_bytes = row_bytes / steps;
    [[maybe_unused]] unsigned loaded[steps][4];
    if constexpr (loads_a) {
#pragma unroll
      for (int i = 0; i < 4 * steps; ++i) {
        const int line = tile.row() + i % 2 * 8, k = i / 2 * 4 + threadIdx.x % 4;
        loaded[i / 4][i % 4] = *reinterpret_cast<const unsigned*>(
            stage.a + swizzled(line / depth * depth + k, line % depth * 4));
      }
    }
    [[maybe_unused]] const char* const own_a = stage.a + threadIdx.x / group_size * (group_rows * row_bytes);
    tile.begin();
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      const std::uint64_t b = describe(stage.b + step * step_bytes);
      if constexpr (loads_a) {
        tile.add_tf32(loaded[step], b);
      } else if constexpr (sizeof(Stored) == 4) {
        tile.add_tf32(describe(own_a + step * step_bytes), b);
      } else {
        tile.add_bf16<transposes_a>(
            describe(own_a + step * (transposes_a ? depth / steps * row_bytes : step_bytes)), b);
      }
    }
  }

  Memory& memory_;
};

/// Blocks that start together go along the output's shorter side, so that the operand they all share stays in
/// cache.
template <class Stored, int rows>
__global__ void __launch_bounds__(Memory<rows>::threads, 2 * side / rows)
    multiply_tile(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                  const __grid_constant__ ProductOutput<Stored> output, unsigned shorter_side, int slices) {
  const int along = blockIdx.x % shorter_side, other = blockIdx.x / shorter_side;
  const bool is_tall = output.out.rows >= output.out.cols;
  const int row = rows * (is_tall ? other : along), col = side * (is_tall ? along : other);
  output.template store<rows, side, Memory<rows>::threads>(
      row, col, BlockProduct<Stored, rows, false>(a, b, row, col, 0, slices));
}

struct GradientMaps {
  CUtensorMap deltas[most_gradients], inputs[most_gradients];
};

template <class Stored>
__global__ void __launch_bounds__(block_size, 2)
    sum_gradient_tile(const __grid_constant__ GradientMaps maps,
                      const __grid_constant__ GradientOutput<float> output) {
  const auto tile = output.own_tile();
  output.template store<side, side>(
      tile,
      BlockProduct<Stored, side, true>(maps.deltas[tile.layer], maps.inputs[tile.layer], tile.first_unit,
                                       tile.first_input, tile.first_slice, tile.slices));
}

template <class Stored, int rows>
void multiply_in_tiles(Context& context, const LayerProduct& product) {
  const auto down = static_cast<unsigned>(ceil_div(product.out.rows, rows)),
             across = static_cast<unsigned>(ceil_div(product.out.cols, side));
  allow_all_shared_memory(context, multiply_tile<Stored, rows>);
  launch(context, {{down * across}, {Memory<rows>::threads}, shared_bytes<rows>}, multiply_tile<Stored, rows>,
         map_tiles(product.a, rows), map_tiles(product.b, side), product,
         product.out.rows >= product.out.cols ? across : down,
         static_cast<int>(ceil_div(product.a.cols, slice_depth<Stored>)));
}

template <class Function>
void with_stored(DType dtype, Function function) {
  dtype == DType::bf16 ? function.template operator()<Bf16>() : function.template operator()<float>();
}

}  // namespace

GradientTiling gradient_tiling(DType dtype) { return {side, side, row_bytes / element_size(dtype)}; }

// A tile of twice the height fetches a quarter less. It has a multiprocessor to itself, so nothing hides its
// start and its stores, and it only pays for a long sum with enough tiles to go round.
void multiply(Context& context, const LayerProduct& product) {
  constexpr Index long_sum = 900;
  const bool is_large = product.a.cols >= long_sum && product.out.cols > 2 * side &&
                        product.side_by_side * product.out.size() >=
                            2 * side * side * (context.limits().multiprocessors * 3 / 4);
  with_stored(product.out.dtype, [&]<class Stored>() {
    (is_large ? multiply_in_tiles<Stored, 2 * side> : multiply_in_tiles<Stored, side>)(context, product);
  });
}

void sum_gradients(Context& context, std::span<const LayerGradient> gradients, const Tensor& sums,
                   double factor) {
  const DType dtype = gradients.front().deltas.dtype;
  with_stored(dtype, [&]<class Stored>() {
    GradientMaps maps{};
    for (std::size_t k = 0; k < gradients.size(); ++k) {
      maps.deltas[k] = map_tiles(gradients[k].deltas, slice_depth<Stored>);
      maps.inputs[k] = map_tiles(gradients[k].inputs, side);
    }
    const GradientOutput<float> output(gradients, gradient_tiling(dtype), sums, factor);
    allow_all_shared_memory(context, sum_gradient_tile<Stored>);
    launch(context, {output.grid(), {block_size}, shared_bytes<side>}, sum_gradient_tile<Stored>, maps,
           output);
  });
}

}  // namespace hf::gpu::hopper
