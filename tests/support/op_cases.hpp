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

/// Their rows are points.
void add_jet_cases(std::vector<OpCase>& cases);

/// The operations that take f16.
void add_half_cases(std::vector<OpCase>& cases);

struct MlpShape {
  std::vector<Index> widths;                ///< From the inputs to the outputs.
  std::vector<ActivationKind> activations;  ///< The last one stands for all further layers.
};

enum class OutputCurvature { identity, diagonal, softmax, weighted_softmax };

/// Its layers' outputs are random too, and not those of its weights.
op::Mlp random_mlp(Operands& operands, const MlpShape& shape, Index rows);
op::MlpGradient random_gradient(Operands& operands, const MlpShape& shape, Index rows);
/// Already prepared.
op::MlpProduct random_product(Operands& operands, const MlpShape& shape, Index rows,
                              OutputCurvature curvature);

/// Their columns are the width of one layer.
void add_mlp_cases(std::vector<OpCase>& cases);

}  // namespace hf::test
