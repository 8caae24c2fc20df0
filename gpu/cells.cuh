#pragma once

// What every recurrent kernel does with a pack of adjacent units of one case.

#include "gpu/launch.cuh"
#include "hf/core/recurrent_ops.hpp"

namespace hf::gpu {

/// Chooses its formula while it runs. That costs little beside a step's product, and saves a kernel for each.
template <class T>
struct AnyActivation {
  ActivationKind kind;

  template <class Use>
  __device__ T apply(Use use) const {
    switch (kind) {
      case ActivationKind::linear: return use(formula::Linear<T>{});
      case ActivationKind::tanh: return use(formula::Tanh<T>{});
      case ActivationKind::logistic: return use(formula::Logistic<T>{});
      case ActivationKind::relu: return use(formula::Relu<T>{});
      case ActivationKind::exponential: return use(formula::Exponential<T>{});
    }
    __builtin_unreachable();
  }

  __device__ T value(T x) const {
    return apply([=](auto f) { return f.value(x); });
  }
  __device__ T slope(T y) const {
    return apply([=](auto f) { return f.slope(y); });
  }
};

/// Calls `function(rule)` with the cells' formula::StepRule.
template <class Function>
void with_rule(const op::Cells& cells, Function&& function) {
  with_real(cells.out.dtype, [&]<class T>() {
    formula::with_rule<T>(
        cells.sweep, cells.cell, [&](auto use) { use(AnyActivation<T>{cells.activation}); }, function);
  });
}

/// A tensor whose rows hold one or more numbers for each of `width` units.
template <class T>
Grid<T> by_units(const Tensor& tensor, Index width) {
  Grid<T> grid = tensor;
  if (tensor.cols > width && width % pack_size<T> != 0) grid.aligned = false;
  return grid;
}

template <class T>
struct CellGrids {
  int width;
  Grid<T> in, out, state, slopes, rates;
  Grid<std::int32_t> lengths;

  CellGrids(const op::Cells& cells)
      : width(static_cast<int>(cells.width())),
        in(by_units<T>(cells.in, width)),
        out(by_units<T>(cells.out, width)),
        state(by_units<T>(cells.state, width)),
        slopes(by_units<T>(cells.slopes ? Tensor(cells.slopes) : Tensor(cells.new_slopes), width)),
        rates(cells.rates),
        lengths(cells.lengths) {}

  /// Where a row has its `number`th number of the pack of units from `unit` on.
  __device__ Place place(Index row, int number, int unit) const {
    return {row, number * width + unit, min(pack_size<T>, width - unit)};
  }
};

/// Keeps the units' state in registers for as long as it lives.
template <class Rule>
class UnitPack {
  using T = typename Rule::T;

 public:
  __device__ UnitPack(const CellGrids<T>& grids, Index index, int first_unit)
      : grids_(grids), index_(index), first_(first_unit) {}

  __device__ void load_state() {
    const Pack<T> h = read(grids_.state, index_, 0);
    const Pack<T> c = Rule::states == 2 ? read(grids_.state, index_, 1) : Pack<T>{};
    const Pack<T> rates = grids_.rates ? read(grids_.rates, 0, 0) : Pack<T>{};
    each([&](auto& unit, int k) { unit.state = {h[k], c[k]}, unit.rate = rates[k]; });
    if (Rule::is_forward && grids_.lengths) length_ = grids_.lengths(index_, 0);
  }

  __device__ void store_state() const {
    write(grids_.state, index_, 0, [&](int k) { return units_[k].state.h; });
    if (Rule::states == 2) write(grids_.state, index_, 1, [&](int k) { return units_[k].state.c; });
  }

  __device__ void forget_state() {
    each([](auto& unit, int) { unit.state = {0, 0}; });
  }
  __device__ void add_to_state(const Pack<T>& more) {
    each([&](auto& unit, int k) { unit.state.h += more[k]; });
  }
  __device__ Pack<T> state() const {
    return make_pack<T>([&](int k) { return units_[k].state.h; });
  }

  __device__ void load(Index row) {
#pragma unroll
    for (int i = 0; i < Rule::ins; ++i) {
      const Pack<T> in = grids_.in ? read(grids_.in, row, i) : Pack<T>{};
      each([&](auto& unit, int k) { unit.in[i] = in[k]; });
    }
#pragma unroll
    for (int i = 0; i < (Rule::is_forward ? 0 : Rule::slopes); ++i) {
      const Pack<T> slope = read(grids_.slopes, row, i);
      each([&](auto& unit, int k) { unit.slope[i] = slope[k]; });
    }
  }

  /// Brings what `load` will want into the L2 cache.
  __device__ void prefetch(Index row) const {
    const auto touch = [&](const Grid<T>& grid, int number) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(&grid(row, number * grids_.width + first_)));
    };
#pragma unroll
    for (int i = 0; i < Rule::ins; ++i) {
      if (grids_.in) touch(grids_.in, i);
    }
#pragma unroll
    for (int i = 0; i < (Rule::is_forward ? 0 : Rule::slopes); ++i) touch(grids_.slopes, i);
  }

  /// `product(i)` is the pack to add to the `i`th input.
  template <class Product>
  __device__ void add_products(Product product) {
#pragma unroll
    for (int i = 0; i < Rule::products; ++i) {
      const Pack<T> more = product(i);
      each([&](auto& unit, int k) { unit.in[i] += more[k]; });
    }
  }

  __device__ void advance(const Rule& rule, Index step) {
    if (!Rule::is_forward || step < length_) return each([&](auto& unit, int) { rule.advance(unit); });
    each([](auto& unit, int) {
      unit.out[0] = 0;
      for (T& slope : unit.slope) slope = 0;
    });
  }

  __device__ Pack<T> out(int i) const {
    return make_pack<T>([&](int k) { return units_[k].out[i]; });
  }

  __device__ void store(Index row) const {
#pragma unroll
    for (int i = 0; i < Rule::outs; ++i) write(grids_.out, row, i, [&](int k) { return units_[k].out[i]; });
#pragma unroll
    for (int i = 0; i < Rule::slopes; ++i) {
      if (Rule::is_forward && grids_.slopes)
        write(grids_.slopes, row, i, [&](int k) { return units_[k].slope[i]; });
    }
  }

 private:
  template <class Work>
  __device__ void each(Work work) {
#pragma unroll
    for (int k = 0; k < pack_size<T>; ++k) work(units_[k], k);
  }

  __device__ Pack<T> read(const Grid<T>& grid, Index row, int number) const {
    return grid.load(grids_.place(row, number, first_));
  }

  template <class Value>
  __device__ void write(const Grid<T>& grid, Index row, int number, Value value) const {
    grid.store(grids_.place(row, number, first_), value);
  }

  const CellGrids<T>& grids_;
  Index index_;
  int first_;
  Index length_ = INT64_MAX;
  typename Rule::Unit units_[pack_size<T>];
};

}  // namespace hf::gpu
