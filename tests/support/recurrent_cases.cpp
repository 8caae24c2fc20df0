#include <array>
#include <cmath>

#include "tests/support/op_cases.hpp"

namespace hf::test {
namespace {

/// These operations never accumulate.
op::Out overwritten(const Tensor& tensor) { return tensor; }

op::Cells random_cells(Operands& o, Sweep sweep, Cell cell, Index cases, Index width, Index steps) {
  const CellShape unit = shape_of(cell);
  const Index rows = cases * steps, sums = unit.sums * width;
  op::Cells cells{sweep,
                  cell,
                  ActivationKind::tanh,
                  o.real(rows, sweep == Sweep::adjoint ? width : sums),
                  overwritten(o.out(rows, sweep == Sweep::adjoint ? sums : width)),
                  o.real(cases, unit.states * width)};
  if (sweep != Sweep::forward) {
    cells.slopes = o.real(rows, unit.slopes * width, -0.7, 0.7);
    return cells;
  }
  cells.new_slopes = overwritten(o.out(rows, unit.slopes * width));
  if (cell == Cell::leaky) cells.rates = o.real(1, width, 0, 1);
  return cells;
}

void add_variations(std::vector<OpCase>& cases) {
  for (const Cell cell : {Cell::elman, Cell::lstm}) {
    const std::string name(to_string(cell));
    cases.push_back({"scan with lengths " + name, [=](Operands& o, Index r, Index c) {
                       op::Scan scan = random_scan(o, Sweep::forward, cell, r, c, 3);
                       scan.cells.activation = ActivationKind::logistic;
                       if (r > 3) scan.cells.lengths = o.integers(r, 5, false);
                       return scan;
                     }});
    for (const Sweep sweep : {Sweep::tangent, Sweep::adjoint}) {
      cases.push_back({"scan truncated " + name + (sweep == Sweep::adjoint ? " adjoint" : ""),
                       [=](Operands& o, Index r, Index c) {
                         op::Scan scan = random_scan(o, sweep, cell, r, c, 5);
                         scan.truncation = 2;
                         return scan;
                       }});
    }
  }
  cases.push_back(
      {"scan linear", [](Operands& o, Index r, Index c) { return linear_scan(o, r, c, 1 + r % 2); }});
}

}  // namespace

op::Scan random_scan(Operands& operands, Sweep sweep, Cell cell, Index cases, Index width, Index steps) {
  const op::Cells cells = random_cells(operands, sweep, cell, cases, width, steps);
  const double limit = std::sqrt(3 / static_cast<double>(width + 1));
  return {cells, operands.real(shape_of(cell).gates * width, width, -limit, limit), steps, 0,
          operands.real(cases, cells.product_cols())};
}

op::Scan linear_scan(Operands& operands, Index cases, Index width, Index steps) {
  const op::Scan any = random_scan(operands, Sweep::forward, Cell::elman, cases, width, steps);
  return {.cells = {.in = {}, .out = any.cells.out, .state = any.cells.state},
          .weights = any.weights,
          .steps = steps,
          .transpose = true};
}

void add_recurrent_cases(std::vector<OpCase>& cases) {
  for (const Cell cell : {Cell::elman, Cell::leaky, Cell::gru, Cell::lstm}) {
    for (const Sweep sweep : {Sweep::forward, Sweep::tangent, Sweep::adjoint}) {
      const std::string name = std::string(to_string(cell)) +
                               std::array{" forward", " tangent", " adjoint"}[static_cast<int>(sweep)];
      cases.push_back({"cell_step " + name, [=](Operands& o, Index r, Index c) {
                         const op::Cells cells = random_cells(o, sweep, cell, r, c, 1);
                         return op::CellStep{cells, o.real(r, cells.product_cols())};
                       }});
      cases.push_back({"scan " + name,
                       [=](Operands& o, Index r, Index c) { return random_scan(o, sweep, cell, r, c, 3); }});
    }
  }
  add_variations(cases);
}

}  // namespace hf::test
