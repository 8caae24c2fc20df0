#pragma once

// A whole sweep as one kernel. Each pack of units has a thread, its seat, which keeps their state in
// registers. Between two steps all threads multiply by the recurrent weights, which stay in shared memory. A
// `Product` says how: scan_block.cu for weights that fit one block, and scan_grid.cu for weights spread over
// the grid. It has:
//
//   seat()              this thread's Seat
//   feed(i, pack)       called by each seat with its `i`th fed number
//   multiply(source)    called by all threads: multiplies what was fed, which also lies in `source`
//   result(i)           a seat's `i`th product
//   finish()            called by all threads: returns once none of them reads the initial state any more

#include "gpu/cells.cuh"

namespace hf::gpu {

struct Seat {
  bool is_taken;
  Index index;  ///< Of the case.
  int first_unit;
};

/// Where in global memory each case's fed numbers are: in row `case * steps + step`.
template <class T>
struct Source {
  const Grid<T>& grid;
  Index steps, step;
};

/// The recurrent weights as the matrix that fed numbers are multiplied by, with zeros beyond the layer's
/// width.
template <class T>
struct Weights {
  Grid<T> grid;
  int width;
  bool transposed;

  Weights(const op::Scan& op)
      : grid(op.weights), width(static_cast<int>(op.cells.width())), transposed(op.transposes()) {}

  /// From one unit's `fed`th fed number to another's `product`th product.
  __device__ T operator()(int fed, int from, int product, int to) const {
    if (from >= width || to >= width) return 0;
    const int row = fed * width + from, col = product * width + to;
    return transposed ? grid(col, row) : grid(row, col);
  }
};

template <class T>
__device__ Pack<T>* shared_packs() {
  extern __shared__ float4 dynamic_memory[];
  return reinterpret_cast<Pack<T>*>(dynamic_memory);
}

/// The sum of `count` packs that lie `stride` apart.
template <class T>
__device__ Pack<T> sum_packs(const Pack<T>* first, int count, int stride) {
  Pack<T> sum = *first;
#pragma unroll 4
  for (int i = 1; i < count; ++i) {
    const Pack<T> more = first[i * stride];
    sum = make_pack<T>([&](int k) { return sum[k] + more[k]; });
  }
  return sum;
}

template <class Rule, class Product, class T = typename Rule::T>
__device__ void scan(const Rule& rule, const CellGrids<T>& cells, const op::Timeline& time,
                     Product& product) {
  constexpr Index look_ahead = 4;  // Device memory takes longer to answer than a step takes.
  const Seat seat = product.seat();
  const Index first_row = seat.index * time.steps;
  UnitPack<Rule> units(cells, seat.index, seat.first_unit);
  if (seat.is_taken) {
    units.load_state();
    if (!Rule::is_adjoint) product.feed(0, units.state());
  }
  for (Index turn = 0; turn < time.steps; ++turn) {
    const Index step = time.step_at(turn);
    if (seat.is_taken) {
      units.load(first_row + step);
      if (turn + look_ahead < time.steps) units.prefetch(first_row + time.step_at(turn + look_ahead));
    }
    const bool has_products = turn > 0 || !Rule::is_adjoint;
    if (has_products) {
      product.multiply(turn == 0 ? Source<T>{cells.state, 1, 0}
                                 : Source<T>{cells.out, time.steps, time.step_at(turn - 1)});
    }
    if (!seat.is_taken) continue;
    if (time.forgets_at(turn)) {
      units.forget_state();
    } else if (has_products) {
      units.add_products([&](int i) { return product.result(i); });
    }
    units.advance(rule, step);
    units.store(first_row + step);
#pragma unroll
    for (int i = 0; i < Rule::fed; ++i) product.feed(i, units.out(i));
  }
  if constexpr (Rule::is_adjoint) {
    product.multiply(Source<T>{cells.out, time.steps, 0});
    if (seat.is_taken) units.add_to_state(product.result(0));
  } else {
    product.finish();
  }
  if (seat.is_taken) units.store_state();
}

/// Simple cells in f32 can keep to few enough registers for two blocks on a multiprocessor.
template <class Rule>
inline constexpr int blocks_to_fit = sizeof(typename Rule::T) == 4 && Rule::slopes <= 2 ? 2 : 1;

/// Lets a kernel have all the shared memory that a block can get.
template <class Kernel>
void allow_all_shared_memory(const Context& context, Kernel kernel) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(context.limits().shared_bytes)),
        "cudaFuncSetAttribute");
}

}  // namespace hf::gpu
