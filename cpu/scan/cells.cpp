#include "cpu/scan/cells.hpp"

#include "cpu/routines.hpp"
#include "cpu/vector.hpp"

namespace hf::cpu {
namespace {

/// One case's rows at one step. None is left out.
template <class T>
struct UnitRows {
  const T *in, *products, *rates;
  T *slopes, *out, *state;
};

template <class Rule>
void advance_units(const Rule rule, const UnitRows<typename Rule::T> rows, const Index width) {
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (Index j = 0; j < width; ++j) {
    typename Rule::Unit unit;
    for (int i = 0; i < Rule::ins; ++i) unit.in[i] = rows.in[i * width + j];
    for (int i = 0; i < Rule::products; ++i) unit.in[i] += rows.products[i * width + j];
    for (int i = 0; i < Rule::slopes && !Rule::is_forward; ++i) unit.slope[i] = rows.slopes[i * width + j];
    unit.state = {rows.state[j], Rule::states == 2 ? rows.state[width + j] : 0};
    unit.rate = rows.rates[j];

    rule.advance(unit);

    for (int i = 0; i < Rule::outs; ++i) rows.out[i * width + j] = unit.out[i];
    for (int i = 0; i < Rule::slopes && Rule::is_forward; ++i) rows.slopes[i * width + j] = unit.slope[i];
    rows.state[j] = unit.state.h;
    if constexpr (Rule::states == 2) rows.state[width + j] = unit.state.c;
  }
}

template <class T>
T* scratch_for_unwanted(Index count) {
  thread_local std::vector<T> scratch;
  scratch.resize(count + 1);
  return scratch.data();
}

template <class Rule, class T = typename Rule::T>
Advance<T> advance_with(const Rule& rule, const op::Cells& cells) {
  const Index width = cells.width();
  return [rule, &cells, width, zeros = std::vector<T>(Rule::ins * width + 1)](Index index, Index row,
                                                                              Index step, const T* products) {
    const Tensor slopes = Rule::is_forward ? Tensor(cells.new_slopes) : Tensor(cells.slopes);

    const UnitRows<T> rows{cells.in ? cells.in.row<T>(row) : zeros.data(),
                           products != nullptr ? products : zeros.data(),
                           cells.rates ? cells.rates.row<T>(0) : zeros.data(),
                           slopes ? slopes.row<T>(row) : scratch_for_unwanted<T>(Rule::slopes * width),
                           cells.out.row<T>(row),
                           cells.state.row<T>(index)};
    if (!cells.lengths || step < *cells.lengths.row<std::int32_t>(index))
      return advance_units(rule, rows, width);
    std::fill_n(rows.out, width, 0);
    std::fill_n(rows.slopes, Rule::slopes * width, 0);
  };
}

}  // namespace

template <class T>
Advance<T> advance_for(const op::Cells& cells) {
  Advance<T> advance;
  formula::with_rule<T>(
      cells.sweep, cells.cell, [&](auto use) { formula::with_formula<T>(cells.activation, use); },
      [&](const auto& rule) { advance = advance_with(rule, cells); });
  return advance;
}

template Advance<float> advance_for(const op::Cells&);
template Advance<double> advance_for(const op::Cells&);

void run(const Threads& threads, const op::CellStep& op) {
  with_real(op.cells.out.dtype, [&]<class T>() {
    const Advance<T> advance = advance_for<T>(op.cells);
    threads.for_rows(op.cells.cases(), op.cells.product_cols() * transcendental_cost, [&](Index row) {
      advance(row, row, op.step, op.products ? op.products.row<T>(row) : nullptr);
    });
  });
}

}  // namespace hf::cpu
