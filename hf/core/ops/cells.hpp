#pragma once

// The recurrent cells, one unit and one step at a time, written once for both backends.
//
// A unit gets `sums` numbers s, of which the first `gates` include a product with the layer's previous
// outputs. Its forward step also leaves `slopes` numbers k, in which its derivative is linear. The tangent
// step applies that derivative, with s and the state standing for their changes, and the adjoint step applies
// its transpose.

#include "hf/api/types.hpp"
#include "hf/core/ops/formulas.hpp"

namespace hf {

enum class Sweep { forward, tangent, adjoint };

/// How many numbers of each kind one unit has.
struct CellShape {
  int sums = 1;
  int gates = 1;
  int slopes = 1;
  int states = 1;
};

constexpr CellShape shape_of(Cell cell) {
  switch (cell) {
    case Cell::leaky: return {1, 1, 2, 1};
    case Cell::gru: return {4, 3, 5, 1};
    case Cell::lstm: return {4, 4, 6, 2};
    default: return {};
  }
}

namespace formula {

/// h is the unit's output. Only an LSTM has c.
template <class T>
struct CellState {
  T h;
  T c;
};

/// The derivative of a cell with one state: dh = k's, plus the previous dh times the last slope if there is
/// one more.
template <class T, Cell cell>
struct OneState {
  static constexpr CellShape shape = shape_of(cell);
  static constexpr int sums = shape.sums;
  static constexpr bool keeps_state = shape.slopes > shape.sums;

  HF_PORTABLE static void tangent(const T* s, const T* k, CellState<T>& state) {
    T h = k[0] * s[0];
    for (int i = 1; i < sums; ++i) h += k[i] * s[i];
    if constexpr (keeps_state) h += k[sums] * state.h;
    state.h = h;
  }

  HF_PORTABLE static void adjoint(T* s, const T* k, CellState<T>& state) {
    for (int i = 0; i < sums; ++i) s[i] = k[i] * state.h;
    if constexpr (keeps_state) {
      state.h *= k[sums];
    } else {
      state.h = 0;
    }
  }
};

template <class T, class Activation>
struct Elman : OneState<T, Cell::elman> {
  Activation f;

  HF_PORTABLE void forward(const T* s, T* k, CellState<T>& state, T /*rate*/) const {
    state.h = f.value(s[0]);
    k[0] = f.slope(state.h);
  }
};

/// The rate is 1 over the unit's time constant.
template <class T, class Activation>
struct Leaky : OneState<T, Cell::leaky> {
  Activation f;

  HF_PORTABLE void forward(const T* s, T* k, CellState<T>& state, T rate) const {
    const T y = f.value(s[0]);
    k[0] = rate * f.slope(y);
    k[1] = 1 - rate;
    state.h = k[1] * state.h + rate * y;
  }
};

/// The sums are the reset gate's, the update gate's, and the candidate's recurrent part and its input part.
template <class T>
struct Gru : OneState<T, Cell::gru> {
  HF_PORTABLE static void forward(const T* s, T* k, CellState<T>& state, T /*rate*/) {
    const T reset = Logistic<T>::value(s[0]), update = Logistic<T>::value(s[1]);
    const T candidate = Tanh<T>::value(s[3] + reset * s[2]);
    k[3] = (1 - update) * Tanh<T>::slope(candidate);
    k[2] = k[3] * reset;
    k[1] = (state.h - candidate) * Logistic<T>::slope(update);
    k[0] = k[3] * s[2] * Logistic<T>::slope(reset);
    k[4] = update;
    state.h = (1 - update) * candidate + update * state.h;
  }
};

/// The sums are the input gate's, the forget gate's, the candidate's and the output gate's.
template <class T>
struct Lstm {
  static constexpr CellShape shape = shape_of(Cell::lstm);

  HF_PORTABLE static void forward(const T* s, T* k, CellState<T>& state, T /*rate*/) {
    const T input = Logistic<T>::value(s[0]), forget = Logistic<T>::value(s[1]);
    const T candidate = Tanh<T>::value(s[2]), output = Logistic<T>::value(s[3]);
    k[0] = candidate * Logistic<T>::slope(input);
    k[1] = state.c * Logistic<T>::slope(forget);
    k[2] = input * Tanh<T>::slope(candidate);
    state.c = forget * state.c + input * candidate;
    const T squashed = Tanh<T>::value(state.c);
    k[3] = squashed * Logistic<T>::slope(output);
    k[4] = forget;
    k[5] = output * Tanh<T>::slope(squashed);
    state.h = output * squashed;
  }

  HF_PORTABLE static void tangent(const T* s, const T* k, CellState<T>& state) {
    state.c = k[4] * state.c + k[0] * s[0] + k[1] * s[1] + k[2] * s[2];
    state.h = k[5] * state.c + k[3] * s[3];
  }

  HF_PORTABLE static void adjoint(T* s, const T* k, CellState<T>& state) {
    const T c = state.c + k[5] * state.h;
    for (int i = 0; i < 3; ++i) s[i] = k[i] * c;
    s[3] = k[3] * state.h;
    state = {0, k[4] * c};
  }
};

/// One sweep of one cell, in the form that all kernels take. A step turns `ins` numbers a unit into `outs`.
/// The first `fed` of those are multiplied by the recurrent weights, which gives `products` numbers a unit,
/// and these are added to the first of the next step's `ins`.
template <class Number, class Formula, Sweep sweep>
struct StepRule {
  using T = Number;
  static constexpr bool is_forward = sweep == Sweep::forward, is_adjoint = sweep == Sweep::adjoint;
  static constexpr int ins = is_adjoint ? 1 : Formula::shape.sums,
                       outs = is_adjoint ? Formula::shape.sums : 1;
  static constexpr int fed = is_adjoint ? Formula::shape.gates : 1;
  static constexpr int products = is_adjoint ? 1 : Formula::shape.gates;
  static constexpr int slopes = Formula::shape.slopes, states = Formula::shape.states;

  struct Unit {
    T in[ins], slope[slopes], out[outs];  // NOLINT(modernize-avoid-c-arrays): device code indexes them
    CellState<T> state;
    T rate;
  };

  Formula cell;

  HF_PORTABLE void advance(Unit& unit) const {
    if constexpr (is_adjoint) {
      unit.state.h += unit.in[0];
      cell.adjoint(unit.out, unit.slope, unit.state);
    } else {
      if constexpr (is_forward) {
        cell.forward(unit.in, unit.slope, unit.state, unit.rate);
      } else {
        cell.tangent(unit.in, unit.slope, unit.state);
      }
      unit.out[0] = unit.state.h;
    }
  }
};

template <class T, Sweep sweep, class Function>
void with_linear_rule(Cell cell, Function&& function) {
  switch (cell) {
    case Cell::leaky: return function(StepRule<T, OneState<T, Cell::leaky>, sweep>{});
    case Cell::gru: return function(StepRule<T, OneState<T, Cell::gru>, sweep>{});
    case Cell::lstm: return function(StepRule<T, Lstm<T>, sweep>{});
    default: return function(StepRule<T, OneState<T, Cell::elman>, sweep>{});
  }
}

/// Calls `function(rule)`. `with_activation(use)` must call `use` with the activation's formula.
template <class T, class WithActivation, class Function>
void with_rule(Sweep sweep, Cell cell, WithActivation&& with_activation, Function&& function) {
  if (sweep == Sweep::tangent) return with_linear_rule<T, Sweep::tangent>(cell, function);
  if (sweep == Sweep::adjoint) return with_linear_rule<T, Sweep::adjoint>(cell, function);
  if (cell == Cell::gru) return function(StepRule<T, Gru<T>, Sweep::forward>{});
  if (cell == Cell::lstm) return function(StepRule<T, Lstm<T>, Sweep::forward>{});
  with_activation([&]<class F>(F f) {
    if (cell == Cell::leaky) return function(StepRule<T, Leaky<T, F>, Sweep::forward>{{{}, f}});
    function(StepRule<T, Elman<T, F>, Sweep::forward>{{{}, f}});
  });
}

}  // namespace formula
}  // namespace hf
