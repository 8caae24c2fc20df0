#pragma once

// How the kernels of layer_product.hpp store a tile. Each gives `sums(row, col)`, the Pack of sums that
// starts there.

#include "gpu/device/any_activation.cuh"
#include "gpu/device/launch.cuh"
#include "gpu/device/run.cuh"
#include "gpu/mlp/layer_product.hpp"

namespace hf::gpu {

template <class Stored>
struct ProductOutput {
  using T = Arithmetic<Stored>;

  Grid<Stored> out, operand;
  Finish::Kind kind;
  ActivationKind activation;

  ProductOutput(const LayerProduct& product)
      : out(product.out),
        operand(product.finish.operand),
        kind(product.finish.kind),
        activation(product.finish.activation) {}

  /// Called by a block of that many threads.
  template <int rows, int cols, int threads = block_size, class Sums>
  __device__ void store(int first_row, int first_col, Sums sums) const {
    constexpr int n = pack_size<Stored>, across = cols / n, down = threads / across, packs = rows / down;
    const int own_row = threadIdx.x / across, col = threadIdx.x % across * n;
    const Place first = out.place(first_row + own_row, first_col + col);
    const int rows_left = first.count == 0 ? 0 : static_cast<int>(out.rows - first.row);

    // Only linear sweeps are stored in less than their arithmetic.
    if constexpr (std::is_same_v<Stored, T>) {
      if (kind == Finish::Kind::activate) {
        const Pack<T> bias = operand.load(first.in_row(0));
#pragma unroll 1
        for (int row = 0; row < min(rows, rows_left); row += down) {
          const Pack<T> z = sums(own_row + row, col);
          const Pack<T> y = AnyActivation<T>{activation}.apply(
              [&](auto f) { return make_pack<T>([&](int k) { return f.value(z[k] + bias[k]); }); });
          out.store(first.in_row(first.row + row), [&](int k) { return y[k]; });
        }
        return;
      }
    }
    // Whole packs and no branches, so that all are asked for before the first is needed.
    uint4 bytes[packs] = {};
    const Stored* const own = &operand(first.row, first.col);
#pragma unroll
    for (int i = 0; i < packs; ++i) {
      if (operand && i * down < rows_left)
        bytes[i] = *reinterpret_cast<const uint4*>(own + i * down * operand.stride);
    }
    auto& gains = reinterpret_cast<Run<Stored, n>(&)[packs]>(bytes);
    if constexpr (std::is_same_v<Stored, T>) {
      if (kind == Finish::Kind::apply_slopes) {
        AnyActivation<T>{activation}.apply([&](auto f) {
#pragma unroll
          for (int i = 0; i < packs * n; ++i) gains[i / n].values[i % n] = f.slope(gains[i / n][i % n]);
        });
      }
    }
    Stored* const target = &out(first.row, first.col);
#pragma unroll
    for (int i = 0; i < packs; ++i) {
      const auto value = [&](int k) {
        return sums(own_row + i * down, col + k / pack_size<T> * pack_size<T>)[k % pack_size<T>] *
               (operand ? gains[i][k] : T{1});
      };
      if (i * down < rows_left) store_run<n>(target + i * down * out.stride, false, value);
    }
  }
};

/// The gradients of several layers, as one launch: x counts through their tiles, and y through the stretches.
template <class T>
struct GradientOutput {
  struct Layer {
    Index first, stride, end;
    int inputs, width;
    int first_tile, tiles_across;
  };

  /// A block's work.
  struct Tile {
    int layer, first_unit, first_input;
    int first_slice, slices;
  };

  Layer layers[most_gradients] = {};
  int layer_count = 0, tiles = 0;
  int tile_rows, tile_cols, slices;
  Grid<T> stretches;
  T factor;

  GradientOutput(std::span<const LayerGradient> gradients, const GradientTiling& tiling, const Tensor& sums,
                 double scale)
      : tile_rows(static_cast<int>(tiling.tile_rows)),
        tile_cols(static_cast<int>(tiling.tile_cols)),
        slices(static_cast<int>(ceil_div(gradients.front().deltas.rows, tiling.slice_depth))),
        stretches(sums),
        factor(static_cast<T>(scale)) {
    for (const LayerGradient& gradient : gradients) {
      const op::MlpLayer& layer = gradient.layer;
      layers[layer_count++] = {layer.first,
                               layer.stride,
                               layer.end,
                               static_cast<int>(layer.inputs),
                               static_cast<int>(layer.width),
                               tiles,
                               static_cast<int>(tiling.tiles_across(layer))};
      tiles += static_cast<int>(tiling.tiles(layer));
    }
  }

  dim3 grid() const { return {static_cast<unsigned>(tiles), static_cast<unsigned>(stretches.rows)}; }

  __device__ Tile own_tile() const {
    int k = layer_count - 1;
    while (layers[k].first_tile > static_cast<int>(blockIdx.x)) --k;
    const int within = blockIdx.x - layers[k].first_tile, across = layers[k].tiles_across;
    const auto boundary = [&](Index stretch) { return static_cast<int>(slices * stretch / gridDim.y); };
    return {k, within / across * tile_rows, within % across * tile_cols, boundary(blockIdx.y),
            boundary(blockIdx.y + 1) - boundary(blockIdx.y)};
  }

  /// The column after the inputs is the bias's. The padding gets its zeros.
  template <int rows, int cols, class Sums>
  __device__ void store(const Tile& tile, Sums sums) const {
    constexpr int n = pack_size<T>, across = cols / n;
    const Layer& layer = layers[tile.layer];
    T* const weights = &stretches(blockIdx.y, layer.first);
    T* const biases = weights + layer.width * layer.stride;
    const int col = threadIdx.x % across * n, input = tile.first_input + col;
#pragma unroll 4
    for (int row = threadIdx.x / across; row < min(rows, layer.width - tile.first_unit);
         row += block_size / across) {
      const int unit = tile.first_unit + row;
      Pack<T> pack = sums(row, col);
#pragma unroll
      for (int k = 0; k < n; ++k) {
        if (input + k == layer.inputs) biases[unit] = factor * pack[k];
        pack[k] = input + k < layer.inputs ? factor * pack[k] : T{0};
      }
      if (input >= layer.stride) continue;
      if (layer.stride == 1) {
        weights[unit] = pack[0];
      } else {
        reinterpret_cast<Pack<T>&>(weights[unit * layer.stride + input]) = pack;
      }
    }
    T* const padding = biases + layer.width + threadIdx.x;
    if (tile.first_unit == 0 && tile.first_input == 0 && padding < weights + (layer.end - layer.first))
      *padding = 0;
  }
};

}  // namespace hf::gpu
