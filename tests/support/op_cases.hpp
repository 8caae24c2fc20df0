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

}  // namespace hf::test
