// Every operation against the unfused float64 CPU backend. kernels_test.cpp ties that to the formulas.

#include <algorithm>
#include <cmath>
#include <set>

#include "hf/core/backend/factories.hpp"
#include "hf/core/backend/lowering.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/check/comparison.hpp"
#include "tests/support/op_cases.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

using Shapes = std::vector<std::pair<Index, Index>>;

void check_case(Backend& subject, const OpCase& op_case, Index rows, Index cols, DType dtype) {
  static const std::shared_ptr<Backend> reference = make_cpu_backend(1, Fusion::off);
  for (const auto& [padding, accumulate] : {std::pair{Padding::none, false},
                                            {Padding::aligned, false},
                                            {Padding::aligned, true},
                                            {Padding::odd, false},
                                            {Padding::odd, true}}) {
    Operands operands(subject, dtype, padding, accumulate);
    const Op op = op_case.make(operands, rows, cols);
    const Deviation worst = run_and_compare(op, subject, reference);
    const std::string where = describe(op) + ", padding " + std::to_string(static_cast<int>(padding)) +
                              (accumulate ? ", accumulating" : "");
    CHECK_MESSAGE(worst.share <= 1, op_case.name, ": ", where, ": ", std::string(worst.operand), "[",
                  worst.row, ", ", worst.col, "] is ", worst.got, ", not ", worst.expected);
    CHECK_MESSAGE(operands.only_outputs_changed(op), op_case.name, ": ", where);
  }
}

void check_cases(const BackendOptions& options, std::string_view prefix, const Shapes& shapes) {
  const BackendHandle handle = backend(options);
  int checked = 0;
  for_both_types([&](DType dtype) {
    for (const OpCase& op_case : op_cases()) {
      if (!op_case.name.starts_with(prefix)) continue;
      // Square Jacobians and products grow with the square of the width.
      const bool square_jacobians = op_case.name.starts_with("jacobian") && !op_case.name.ends_with("3 rows");
      const bool is_recurrent = op_case.name.starts_with("scan") || op_case.name.starts_with("cell");
      for (const auto& [rows, cols] : shapes) {
        if (op_case.name.starts_with("matmul") && cols > 1000) continue;
        if (square_jacobians && cols > 1000) continue;
        // scan_test.cpp has the large recurrent cases.
        if (is_recurrent && rows * cols > 2000) continue;
        check_case(inside(handle), op_case,
                   square_jacobians && cols > 40 ? std::min<Index>(rows, 1 + 2000 / cols / 4) : rows, cols,
                   dtype);
        ++checked;
      }
    }
  });
  CHECK_MESSAGE(checked > 0, "no case begins with ", prefix);
}

const Shapes small_shapes{{0, 0}, {0, 5}, {5, 0}, {1, 1}, {1, 33}, {33, 1}, {31, 33}, {33, 31}, {32, 32}};
const Shapes tall_and_wide{{597, 43}, {43, 597}};

}  // namespace

TEST_CASE("the table of cases covers every operation, fused ones included") {
  const BackendHandle handle = backend();
  std::set<std::string_view> covered, composites;
  for (const OpCase& op_case : op_cases()) {
    Operands operands(inside(handle), DType::f32, Padding::none, false);
    const Op op = op_case.make(operands, 2, 2);
    covered.insert(name_of(op));
    if (is_composite(op)) composites.insert(name_of(op));
  }
  CHECK(covered.size() == operation_names().size());
  CHECK(composites == std::set<std::string_view>{"add_bias", "activate", "softmax", "softmax_loss", "scan",
                                                 "kronecker_solve", "mlp_forward", "mlp_gradient",
                                                 "mlp_product", "cg_shift", "cg_advance", "cg_turn",
                                                 "cg_step", "jet_residuals"});
}

TEST_CASE("every operation matches the reference at small and empty sizes") {
  check_cases({}, "", small_shapes);
}

TEST_CASE("every operation matches the reference when tall and when wide") {
  check_cases({.threads = 3}, "", tall_and_wide);
}

TEST_CASE("every operation matches the reference on long rows and columns") {
  check_cases({}, "", {{2, 9001}, {9001, 2}});
}

// On a GPU, the widths at which a row moves to another kind of team, and outgrows the registers.
TEST_CASE("row and column reductions match the reference at the edges of their kernels") {
  const Shapes shapes{{300, 7}, {300, 10}, {70, 15}, {70, 16}, {19, 1000}, {3, 10000}, {2, 16392}};
  for (const char* prefix : {"softmax", "distribution_loss", "column_sum"}) check_cases({}, prefix, shapes);
  check_cases({}, "column_sum", {{5000, 10}, {2100, 68}});
  check_cases({}, "jacobian_product", {{5, 64}, {2, 16392}});
}

TEST_CASE("inverse_cholesky inverts the factor, and gives NaN where there is none") {
  const BackendHandle handle = backend();
  const auto inverse_root = [&](const Matrix& square, double shift) {
    const Buffer both(inside(handle), DType::f64, square.rows(), square.cols());
    copy_in(inside(handle), square, both);
    inside(handle).run(op::InverseCholesky{both, both, shift});
    return to_matrix(inside(handle), both);
  };
  // L = [[2, 0], [1, 4]]
  CHECK(relative_distance(inverse_root({{3, 2}, {2, 16}}, 1), Matrix{{0.5, 0}, {-0.125, 0.25}}) < 1e-15);
  for (const Matrix& bad : {Matrix{{1, 2}, {2, 1}}, Matrix{{1, NAN}, {NAN, 1}}}) {
    CHECK(std::ranges::all_of(inverse_root(bad, 0.5), [](double x) { return std::isnan(x); }));
  }

  // The matrix of min(i, j) + 1 has a triangle of ones as its factor, whose inverse takes differences. On a
  // GPU, these orders end in every part of a panel, of a tile and of a band.
  for (const Index order : {80, 81, 128, 161, 223, 300, 1030}) {
    Matrix square(order, order), differences(order, order);
    for (Index row = 0; row < order; ++row) {
      for (Index col = 0; col < order; ++col) {
        square(row, col) = static_cast<double>(std::min(row, col) + 1);
        differences(row, col) = col == row ? 1 : col + 1 == row ? -1 : 0;
      }
    }
    CHECK(relative_distance(inverse_root(square, 0), differences) < 1e-13);
    for (const Index spoiled : {Index{0}, order / 2, order - 1}) {
      Matrix bad = square;
      bad(spoiled, spoiled) -= 2;
      CHECK(std::ranges::all_of(inverse_root(bad, 0), [](double x) { return std::isnan(x); }));
    }
  }
}

TEST_CASE("the tiled matrix product matches the reference" * doctest::test_suite("gpu")) {
  check_cases({.matmul = MatMulKernel::tiled}, "matmul", {{33, 31}, {597, 43}});
}

TEST_CASE("the tiled matrix product matches it at many more sizes" * doctest::test_suite("gpu")) {
  for (const Shapes& shapes : {small_shapes, Shapes{{43, 597}, {128, 256}, {1700, 129}, {20000, 7}}}) {
    check_cases({.matmul = MatMulKernel::tiled}, "matmul", shapes);
  }
}

TEST_CASE("TF32 products are within their wider tolerance" * doctest::test_suite("gpu")) {
  check_cases({.math = Math::tf32}, "matmul", {{597, 43}, {256, 512}});
  check_cases({.math = Math::tf32}, "scan", {{0, 5}, {1, 1}, {31, 33}, {9, 100}, {3, 128}});
}

}  // namespace hf::test
