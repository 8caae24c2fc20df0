#pragma once

// A whole sweep through time as one kernel. Each pack of units has a thread, its seat, which keeps their
// state in registers. Between two steps all threads multiply by the recurrent weights, which stay in shared
// memory. A `Product` says how: scan_block.cu and scan_tensor.cu for weights that fit one block, scan_grid.cu
// for those that do not.
//
//   seat()            this thread's Seat
//   feed(i, pack)     called by each seat with its `i`th fed number
//   wait()            called by all threads: returns once every seat has fed and stored its step
//   multiply(source)  called by all threads: multiplies what was fed, which also lies in `source`
//   result(i)         a seat's `i`th product

#include "gpu/device/shared_memory.cuh"
#include "gpu/scan/cells.cuh"

namespace hf::gpu {

struct Seat {
  bool is_taken;
  Index index;  ///< Of the case.
  int first_unit;
};

/// Where in global memory the fed numbers are: the first case's, and how far it is to the next's.
template <class T>
struct Source {
  const T* first;
  Index stride;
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
  constexpr int look_ahead = 4;  // Device memory takes longer to answer than a step takes.
  const Seat seat = product.seat();
  UnitPack<Rule> units(cells, seat.index, seat.index * time.steps + time.step_at(0), seat.first_unit);
  if (seat.is_taken) {
    units.load_state();
    if (!Rule::is_adjoint) product.feed(0, units.state());
  }
  Source<T> source{cells.state.data, cells.state.stride};
  for (int turn = 0; turn < time.steps; ++turn) {
    product.wait();
    if (seat.is_taken) {
      units.load();
      if (turn + look_ahead < time.steps) units.prefetch(look_ahead);
    }
    const bool has_products = turn > 0 || !Rule::is_adjoint;
    if (has_products) product.multiply(source);
    source = {&cells.out(time.step_at(turn), 0), time.steps * cells.out.stride};
    if (!seat.is_taken) continue;
    if (!Rule::is_forward && time.forgets_at(turn)) {
      units.forget_state();
    } else if (has_products) {
      units.add_products([&](int i) { return product.result(i); });
    }
    units.advance(rule, turn);
#pragma unroll
    for (int i = 0; i < Rule::fed; ++i) product.feed(i, units.out(i));
    units.store_and_move_on();
  }
  // After this, nothing reads the initial state any more.
  product.wait();
  if constexpr (Rule::is_adjoint) {
    product.multiply(source);
    if (seat.is_taken) units.add_to_state(product.result(0));
  }
  if (seat.is_taken) units.store_state();
}

/// Simple cells in f32 can keep to few enough registers for two blocks on a multiprocessor.
template <class Rule>
inline constexpr int blocks_to_fit = sizeof(typename Rule::T) == 4 && Rule::slopes <= 2 ? 2 : 1;

}  // namespace hf::gpu
