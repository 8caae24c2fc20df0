#pragma once

// The one table of operations that both the tests and the kernel benchmarks draw on.

#include <functional>
#include <string>
#include <vector>

#include "tests/support/operands.hpp"

namespace hf::test {

struct OpCase {
  std::string name;
  /// Builds the operation around a main matrix of rows x cols.
  std::function<Op(Operands&, Index rows, Index cols)> make;
};

const std::vector<OpCase>& op_cases();

/// A scan of random cells. Its weights have a spectral radius near 1.
op::Scan random_scan(Operands& operands, Sweep sweep, Cell cell, Index cases, Index width, Index steps);

/// What hf::kernels::scan runs.
op::Scan linear_scan(Operands& operands, Index cases, Index width, Index steps);

/// Their rows are cases and their columns units.
void add_recurrent_cases(std::vector<OpCase>& cases);

}  // namespace hf::test
