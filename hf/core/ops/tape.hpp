#pragma once

// An expression as a list of instructions, each of which uses the results of earlier ones. Both backends run
// it with the same code.

#include <cmath>
#include <cstdint>

#include "hf/api/types.hpp"
#include "hf/core/ops/formulas.hpp"

namespace hf::tape {

enum class Code : std::int32_t {
  // These fetch a number.
  known,    ///< Column a of the point's known values.
  jet,      ///< Row a and column b of the point's jet.
  unknown,  ///< The unknown constant a.
  // These take the results a and b.
  add,
  subtract,
  multiply,
  divide,
  power,
  atan2,
  min,
  max,
  less,  ///< 1 if a < b, and else 0.
  // These take the result a, which b repeats.
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  exp,
  log,
  sqrt,
  abs,
  erf,
};

struct Instruction {
  Code code;
  std::int32_t a, b;
};

/// A dual number with two parts: a result, and its derivatives by its operands.
template <class T>
struct Dual {
  T value, by_a = 0, by_b = 0;
};

template <class T>
HF_PORTABLE Dual<T> apply(Code code, T a, T b) {
  constexpr auto peak_slope_of_erf = static_cast<T>(1.1283791670955126);
  switch (code) {
    case Code::add: return {a + b, 1, 1};
    case Code::subtract: return {a - b, 1, -1};
    case Code::multiply: return {a * b, b, a};
    case Code::divide: return {a / b, 1 / b, -a / b / b};
    case Code::power: {
      const T y = std::pow(a, b);
      return {y, b * std::pow(a, b - 1), y == 0 ? 0 : y * std::log(a)};
    }
    case Code::atan2: return {std::atan2(a, b), b / (a * a + b * b), -a / (a * a + b * b)};
    case Code::min: return a < b || std::isnan(a) ? Dual<T>{a, 1, 0} : Dual<T>{b, 0, 1};
    case Code::max: return b < a || std::isnan(a) ? Dual<T>{a, 1, 0} : Dual<T>{b, 0, 1};
    case Code::less: return {a < b ? T{1} : T{0}};
    case Code::sin: return {std::sin(a), std::cos(a)};
    case Code::cos: return {std::cos(a), -std::sin(a)};
    case Code::tan: return {std::tan(a), 1 + std::tan(a) * std::tan(a)};
    case Code::asin: return {std::asin(a), 1 / std::sqrt(1 - a * a)};
    case Code::acos: return {std::acos(a), -1 / std::sqrt(1 - a * a)};
    case Code::atan: return {std::atan(a), 1 / (1 + a * a)};
    case Code::sinh: return {std::sinh(a), std::cosh(a)};
    case Code::cosh: return {std::cosh(a), std::sinh(a)};
    case Code::tanh: return {std::tanh(a), 1 - std::tanh(a) * std::tanh(a)};
    case Code::exp: return {std::exp(a), std::exp(a)};
    case Code::log: return {std::log(a), 1 / a};
    case Code::sqrt: return {std::sqrt(a), 1 / (2 * std::sqrt(a))};
    case Code::abs: return {std::abs(a), a < 0 ? T{-1} : T{1}};
    case Code::erf: return {std::erf(a), peak_slope_of_erf * std::exp(-a * a)};
    default: return {0};
  }
}

/// A matrix in either backend's memory.
template <class T>
struct Cells {
  T* data;
  Index stride;

  HF_PORTABLE T& operator()(Index row, Index col) const { return data[row * stride + col]; }
};

/// The operands of an op::RunTape.
template <class T>
struct Machine {
  Cells<const std::int32_t> instructions;
  Cells<const T> jets, knowns, unknowns, weights;
  Cells<T> residuals, jet_slopes, unknown_slopes, scratch;
  int length, jet_rows, fields, unknown_count;

  HF_PORTABLE void run(Index point) const {
    const auto result = [&](int k) -> T& { return scratch(k, point); };
    for (int k = 0; k < length; ++k) {
      const auto [code, a, b] = instruction(k);
      result(k) = code == Code::known     ? knowns(point, a)
                  : code == Code::jet     ? jets(point * jet_rows + a, b)
                  : code == Code::unknown ? unknowns(0, a)
                                          : apply(code, result(a), result(b)).value;
    }
    const T weight = weights.data != nullptr ? weights(point, 0) : T{1};
    residuals(point, 0) = weight * result(length - 1);
    if (jet_slopes.data != nullptr) differentiate(point, weight);
  }

 private:
  HF_PORTABLE Instruction instruction(int k) const {
    return {static_cast<Code>(instructions(k, 0)), instructions(k, 1), instructions(k, 2)};
  }

  /// One pass back through the instructions gives the slopes by all that they fetch.
  HF_PORTABLE void differentiate(Index point, T weight) const {
    const auto slope = [&](int k) -> T& { return scratch(length + k, point); };
    for (int k = 0; k < jet_rows * fields; ++k) jet_slopes(point * jet_rows + k / fields, k % fields) = 0;
    for (int k = 0; k < unknown_count; ++k) unknown_slopes(point, k) = 0;
    for (int k = 0; k < length; ++k) slope(k) = k == length - 1 ? weight : 0;
    for (int k = length - 1; k >= 0; --k) {
      const auto [code, a, b] = instruction(k);
      // A result that does not count may have an infinite derivative, as the root of 0 has.
      if (code == Code::known || slope(k) == 0) continue;
      if (code == Code::jet) {
        jet_slopes(point * jet_rows + a, b) += slope(k);
      } else if (code == Code::unknown) {
        unknown_slopes(point, a) += slope(k);
      } else {
        const Dual<T> local = apply(code, scratch(a, point), scratch(b, point));
        slope(a) += slope(k) * local.by_a;
        slope(b) += slope(k) * local.by_b;
      }
    }
  }
};

}  // namespace hf::tape
