// Scans at the sizes where a backend changes its method. ops_test.cpp has every cell at small and odd sizes.

#include <algorithm>
#include <cmath>

#include "hf/core/backend/factories.hpp"
#include "hf/core/base/host_algebra.hpp"
#include "hf/core/check/comparison.hpp"
#include "tests/support/op_cases.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

struct Size {
  Cell cell;
  Index cases, width, steps;
};

void check_sweeps(const Size& size, DType dtype) {
  static const std::shared_ptr<Backend> reference = make_cpu_backend(0, Fusion::off);
  const BackendHandle handle = backend();
  for (const Sweep sweep : {Sweep::forward, Sweep::tangent, Sweep::adjoint}) {
    Operands operands(inside(handle), dtype, size.width % 2 == 0 ? Padding::aligned : Padding::odd, false);
    op::Scan scan = random_scan(operands, sweep, size.cell, size.cases, size.width, size.steps);
    if (sweep == Sweep::forward) scan.cells.lengths = operands.integers(size.cases, 2 * size.steps, false);
    if (sweep != Sweep::forward && size.steps > 4) scan.truncation = size.steps - 2;
    INFO(describe(scan));
    const Deviation worst = run_and_compare(scan, inside(handle), reference);
    CHECK_MESSAGE(worst.share <= 1, std::string(worst.operand), "[", worst.row, ", ", worst.col, "] is ",
                  worst.got, ", not ", worst.expected);
    CHECK(operands.only_outputs_changed(scan));
  }
}

}  // namespace

TEST_CASE("scans match the reference with 2, 4 and 8 cases in a block, and with several waves of blocks") {
  for_both_types([](DType dtype) {
    for (const Size& size : {Size{Cell::elman, 5, 100, 9},
                             {Cell::leaky, 301, 50, 2},
                             {Cell::elman, 597, 43, 2},
                             {Cell::gru, 7, 100, 6},
                             {Cell::lstm, 1203, 10, 2},
                             {Cell::lstm, 3, 100, 5},
                             {Cell::elman, 3, 220, 3}}) {
      check_sweeps(size, dtype);
    }
  });
}

TEST_CASE("scans match the reference when the weights need the whole grid") {
  for_both_types([](DType dtype) {
    for (const Size& size : {Size{Cell::elman, 4, 1152, 3},
                             {Cell::leaky, 43, 597, 1},
                             {Cell::gru, 5, 201, 11},
                             {Cell::lstm, 1, 700, 2},
                             {Cell::lstm, 70, 132, 2}}) {
      check_sweeps(size, dtype);
    }
  });
}

TEST_CASE("a scan that is too large to stay on chip falls back to single steps" *
          doctest::test_suite("gpu")) {
  const BackendHandle handle = backend();
  Operands operands(inside(handle), DType::f32, Padding::aligned, false);
  CHECK(inside(handle).fuses(random_scan(operands, Sweep::tangent, Cell::elman, 1000, 100, 1)));
  CHECK(inside(handle).fuses(random_scan(operands, Sweep::adjoint, Cell::lstm, 4, 160, 1)));
  CHECK(!inside(handle).fuses(random_scan(operands, Sweep::tangent, Cell::elman, 2000, 300, 1)));
  check_sweeps({Cell::elman, 2000, 300, 2}, DType::f32);
}

TEST_CASE("a NaN spreads through its own case of a wide scan, and no further") {
  constexpr Index width = 300;
  Matrix state = random_matrix(2, width, 1), out(2 * 9, width);
  state(0, 7) = NAN;
  kernels::scan(backend(), random_matrix(width, width, 2), state, out);
  CHECK(std::ranges::count_if(out, [](double x) { return std::isnan(x); }) == 9 * width);
}

TEST_CASE("scan computes X[t] = X[t-1] W for each case") {
  Matrix state{{1, 0}, {0, 2}}, out(6, 2);
  kernels::scan(backend(), Matrix{{1, 1}, {0, 2}}, state, out);
  CHECK(out == Matrix{{1, 1}, {1, 3}, {1, 7}, {0, 4}, {0, 8}, {0, 16}});
  CHECK(state == Matrix{{1, 7}, {0, 16}});

  Matrix five(5, 2);
  check_rejected([&] { kernels::scan(backend(), Matrix(2, 2), state, five); }, {"5 rows", "2"});
  check_rejected([&] { kernels::scan(backend(), Matrix(3, 3), state, out); }, {"weights must be f64[2x2]"});
}

TEST_CASE("a float32 scan of width 1152 stays within 1e-3 of float64 for 128 steps" *
          doctest::test_suite("slow")) {
  constexpr Index width = 1152, cases = 4, steps = 128;
  const Matrix weights = orthogonal_factor(random_matrix(width, width, 1));
  Matrix expected = random_matrix(cases, width, 2), state = expected, next = expected;
  std::vector<float> out(cases * steps * width);
  kernels::scan(backend(), weights, state, {out.data(), cases * steps, width});

  const BackendHandle cpu = make_backend({.device = Device::cpu});
  const double norm = kernels::norm(cpu, expected);
  for (Index step = 0; step < steps; ++step) {
    kernels::matmul(cpu, expected, weights, next);
    std::swap(expected, next);
    CHECK(relative_distance({&out[step * width], cases, width, steps * width}, expected) < 1e-3);
  }
  CHECK(kernels::norm(cpu, expected) == near(norm, 1e-10));
}

TEST_CASE("the spectral radius is the largest eigenvalue's size, not the largest singular value" *
          doctest::test_suite("host")) {
  CHECK(spectral_radius({{0.5, 100}, {0, -0.7}}) == near(0.7, 1e-6));
  CHECK(spectral_radius({{0, -4}, {1, 0}}) == near(2, 1e-6));
  CHECK(spectral_radius({{0, 1}, {0, 0}}) == 0);
}

}  // namespace hf::test
