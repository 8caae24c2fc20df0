#pragma once

// What every recurrent kernel does with a pack of adjacent units of one case.

#include "gpu/device/any_activation.cuh"
#include "gpu/device/launch.cuh"
#include "hf/core/ops/recurrent_ops.hpp"

namespace hf::gpu {

/// Calls `function(rule)` with the cells' formula::StepRule.
template <class Function>
void with_rule(const op::Cells& cells, Function&& function) {
  with_real(cells.out.dtype, [&]<class T>() {
    formula::with_rule<T>(
        cells.sweep, cells.cell, [&](auto use) { use(AnyActivation<T>{cells.activation}); }, function);
  });
}

/// An operation's cells as a kernel argument.
template <class T>
struct CellGrids {
  int width;
  Grid<T> in, out, state, slopes, rates;
  Grid<std::int32_t> lengths;
  bool aligned;  ///< Whether every pack of units is whole, and one load in every operand.

  CellGrids(const op::Cells& cells)
      : width(static_cast<int>(cells.width())),
        in(cells.in),
        out(cells.out),
        state(cells.state),
        slopes(cells.slopes ? Tensor(cells.slopes) : Tensor(cells.new_slopes)),
        rates(cells.rates),
        lengths(cells.lengths),
        aligned(width % pack_size<T> == 0 && in.aligned && out.aligned && state.aligned && slopes.aligned &&
                rates.aligned) {}
};

/// The first `count` values, and then zeros.
template <class T, bool aligned>
__device__ Pack<T> load_pack(const T* first, int count) {
  if constexpr (aligned) {
    return *reinterpret_cast<const Pack<T>*>(first);
  } else {
    return make_pack<T>([&](int k) { return k < count ? first[k] : T{0}; });
  }
}

/// Calls `work(std::true_type{})` or `work(std::false_type{})`, so that several loads share one branch.
template <class Work>
__device__ void with_constant(bool value, Work work) {
  value ? work(std::true_type{}) : work(std::false_type{});
}

/// Walks through one case's rows in the order of the sweep, and keeps the units' state in registers
/// meanwhile. A step is a few hundred cycles, so it keeps pointers instead of computing addresses.
template <class Rule>
class UnitPack {
  using T = typename Rule::T;
  static constexpr int direction = Rule::is_adjoint ? -1 : 1;
  static constexpr int slopes_read = Rule::is_forward ? 0 : Rule::slopes;

 public:
  __device__ UnitPack(const CellGrids<T>& grids, Index index, Index first_row, int first_unit)
      : grids_(grids),
        index_(index),
        first_(first_unit),
        count_(min(pack_size<T>, grids.width - first_unit)),
        in_(&grids.in(first_row, first_unit)),
        slopes_(&grids.slopes(first_row, first_unit)),
        out_(&grids.out(first_row, first_unit)) {}

  __device__ void load_state() {
    const auto read = [&](const T* first) { return load_pack<T, false>(first, count_); };
    const T* state = &grids_.state(index_, first_);
    const Pack<T> h = read(state), c = Rule::states == 2 ? read(state + grids_.width) : Pack<T>{};
    const Pack<T> rates = grids_.rates ? read(&grids_.rates(0, first_)) : Pack<T>{};
    each([&](auto& unit, int k) { unit.state = {h[k], c[k]}, unit.rate = rates[k]; });
    if (Rule::is_forward && grids_.lengths) length_ = grids_.lengths(index_, 0);
  }

  __device__ void store_state() const {
    T* state = &grids_.state(index_, first_);
    write<false>(state, [&](int k) { return units_[k].state.h; });
    if (Rule::states == 2) write<false>(state + grids_.width, [&](int k) { return units_[k].state.c; });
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

  __device__ void load() {
    with_constant(grids_.aligned, [&](auto aligned) {
#pragma unroll
      for (int i = 0; i < Rule::ins; ++i) {
        const Pack<T> in = grids_.in ? load_pack<T, aligned>(in_ + i * grids_.width, count_) : Pack<T>{};
        each([&](auto& unit, int k) { unit.in[i] = in[k]; });
      }
#pragma unroll
      for (int i = 0; i < slopes_read; ++i) {
        const Pack<T> slope = load_pack<T, aligned>(slopes_ + i * grids_.width, count_);
        each([&](auto& unit, int k) { unit.slope[i] = slope[k]; });
      }
    });
  }

  /// Brings what `load` will want that many steps later into the L2 cache.
  __device__ void prefetch(int steps) const {
    const auto touch = [](const T* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); };
#pragma unroll
    for (int i = 0; i < Rule::ins; ++i) {
      if (grids_.in) touch(in_ + direction * steps * grids_.in.stride + i * grids_.width);
    }
#pragma unroll
    for (int i = 0; i < slopes_read; ++i)
      touch(slopes_ + direction * steps * grids_.slopes.stride + i * grids_.width);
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

  __device__ void store_and_move_on() {
    with_constant(grids_.aligned, [&](auto aligned) {
#pragma unroll
      for (int i = 0; i < Rule::outs; ++i)
        write<aligned>(out_ + i * grids_.width, [&](int k) { return units_[k].out[i]; });
#pragma unroll
      for (int i = 0; i < Rule::slopes - slopes_read; ++i) {
        if (grids_.slopes)
          write<aligned>(slopes_ + i * grids_.width, [&](int k) { return units_[k].slope[i]; });
      }
    });
    in_ += direction * grids_.in.stride;
    slopes_ += direction * grids_.slopes.stride;
    out_ += direction * grids_.out.stride;
  }

 private:
  template <class Work>
  __device__ void each(Work work) {
#pragma unroll
    for (int k = 0; k < pack_size<T>; ++k) work(units_[k], k);
  }

  template <bool aligned, class Value>
  __device__ void write(T* first, Value value) const {
    if constexpr (aligned) {
      *reinterpret_cast<Pack<T>*>(first) = make_pack<T>(value);
    } else {
#pragma unroll
      for (int k = 0; k < pack_size<T>; ++k) {
        if (k < count_) first[k] = value(k);
      }
    }
  }

  const CellGrids<T>& grids_;
  Index index_;
  int first_, count_;
  T *in_, *slopes_, *out_;
  Index length_ = INT64_MAX;
  typename Rule::Unit units_[pack_size<T>];
};

}  // namespace hf::gpu
