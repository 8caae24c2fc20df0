#include "gpu/device/any_activation.cuh"
#include "gpu/device/bf16.cuh"
#include "gpu/device/launch.cuh"
#include "gpu/device/run.cuh"
#include "gpu/mlp/repack.hpp"

namespace hf::gpu {
namespace {

template <class T>
struct Source {
  Grid<T> grid;
  bool appends_ones, takes_slopes;
  ActivationKind activation;

  __device__ T operator()(Index row, Index col) const {
    if (row >= grid.rows) return 0;
    if (col >= grid.cols) return appends_ones && col == grid.cols ? 1 : 0;
    return takes_slopes ? AnyActivation<T>{activation}.slope(grid(row, col)) : grid(row, col);
  }
};

constexpr int side = 64;

/// A block takes a square through shared memory, so that both its reads and its writes run along rows.
template <class Stored, class T = Arithmetic<Stored>>
__global__ void repack_square(Source<T> source, Grid<Stored> target, bool transposes,
                              unsigned squares_across) {
  __shared__ T square[side][side + 1];
  const Index first_row = Index{blockIdx.x / squares_across} * side,
              first_col = Index{blockIdx.x % squares_across} * side;
#pragma unroll
  for (int first = 0; first < side; first += block_size / side) {
    const int i = first + threadIdx.x / side, j = threadIdx.x % side;
    const T value =
        source((transposes ? first_col : first_row) + i, (transposes ? first_row : first_col) + j);
    (transposes ? square[j][i] : square[i][j]) = value;
  }
  __syncthreads();
  constexpr int across = side / pack_size<Stored>;
  const int col = threadIdx.x % across * pack_size<Stored>;
  for (int row = threadIdx.x / across; row < side && first_row + row < target.rows;
       row += block_size / across) {
    target.store(target.place(first_row + row, first_col + col),
                 [&](int k) { return static_cast<Stored>(square[row][col + k]); });
  }
}

template <class Stored>
struct Unflattening {
  static constexpr int most_layers = 32;

  struct Layer {
    Index first;
    unsigned inputs, width, stride;
    Stored* target;
    Index target_stride;
  };

  Layer layers[most_layers];
  int count;
};

/// A thread takes a pack of the vector. Most lie inside one row of weights, and are one store.
template <class Stored, class T = Arithmetic<Stored>>
__global__ void unflatten_packs(Grid<T> vector, const __grid_constant__ Unflattening<Stored> to) {
  for_each_pack(vector, [&](Place at) {
    const Pack<T> pack = vector.load(at);
    int k = to.count - 1;
    while (to.layers[k].first > at.col) --k;
    const auto& layer = to.layers[k];
    const auto within = static_cast<unsigned>(at.col - layer.first);
    const auto slot = [&](unsigned row, unsigned col) {
      return layer.target + row * layer.target_stride + col;
    };
    if (const unsigned row = within / layer.stride, col = within % layer.stride;
        row < layer.width && col + pack_size<T> <= layer.inputs) {
      return store_run<pack_size<T>>(slot(row, col), false, [&](int i) { return pack[i]; });
    }
#pragma unroll
    for (int i = 0; i < pack_size<T>; ++i) {
      const unsigned row = (within + i) / layer.stride, col = (within + i) % layer.stride;
      const unsigned unit = within + i - layer.width * layer.stride;
      if (row < layer.width ? col < layer.inputs : unit < layer.width)
        *(row < layer.width ? slot(row, col) : slot(unit, layer.inputs)) = static_cast<Stored>(pack[i]);
    }
  });
}

}  // namespace

void repack(Context& context, const Repack& copy) {
  const auto across = static_cast<unsigned>(ceil_div(copy.target.cols, side));
  const auto squares = static_cast<unsigned>(across * ceil_div(copy.target.rows, side));
  with_product_operand(copy.target.dtype, [&]<class Stored>() {
    launch(context, {{squares}, {block_size}}, repack_square<Stored>,
           {copy.source, copy.appends_ones, copy.slopes_of.has_value(),
            copy.slopes_of.value_or(ActivationKind::linear)},
           copy.target, copy.transposes, across);
  });
}

void unflatten(Context& context, const Tensor& vector, std::span<const op::MlpLayer> layers,
               std::span<const Tensor> targets) {
  with_product_operand(targets.front().dtype, [&]<class Stored>() {
    for (std::size_t k = 0; k < layers.size();) {
      Unflattening<Stored> to{};
      const Index start = layers[k].first;
      for (; k < layers.size() && to.count < to.most_layers; ++k) {
        const op::MlpLayer& layer = layers[k];
        to.layers[to.count++] = {layer.first - start,
                                 static_cast<unsigned>(layer.inputs),
                                 static_cast<unsigned>(layer.width),
                                 static_cast<unsigned>(layer.stride),
                                 targets[k].row<Stored>(0),
                                 targets[k].stride};
      }
      const Tensor part = vector.slice_cols(start, layers[k - 1].end - start);
      launch(context, over_packs<Arithmetic<Stored>>(part), unflatten_packs<Stored>, part, to);
    }
  });
}

}  // namespace hf::gpu
