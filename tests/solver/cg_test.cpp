#include <array>
#include <cmath>

#include <Eigen/Cholesky>

#include "hf/core/backend/transfer.hpp"
#include "hf/solver/linear/conjugate_gradient.hpp"
#include "hf/solver/linear/linear_operator.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Positive definite, with rows and columns scaled over `decades` powers of ten.
MatrixXd random_system(Index size, double decades) {
  const Matrix entries = random_matrix(size, size, 1);
  const Eigen::Map<const MatrixXd> root(entries.data(), size, size);
  const VectorXd scales = (VectorXd::LinSpaced(size, 0, decades / 2) * std::log(10)).array().exp();
  const MatrixXd plain =
      root.lazyProduct(root.transpose()) / static_cast<double>(size) + MatrixXd::Identity(size, size);
  return scales.asDiagonal() * plain * scales.asDiagonal();
}

/// A float64 system in backend memory.
struct LinearSystem {
  BackendHandle handle = backend();
  Backend& device = inside(handle);
  MatrixXd a;
  VectorXd b = VectorXd::LinSpaced(a.rows(), -1, 2);
  Buffer stored_a = store(a), stored_b = store(b.transpose());
  DenseOperator matrix{device, stored_a};

  explicit LinearSystem(MatrixXd entries) : a(std::move(entries)) {}

  Buffer store(const MatrixXd& values) const {
    Buffer buffer(device, DType::f64, values.rows(), values.cols());
    copy_in(device, values, buffer);
    return buffer;
  }

  VectorXd read(const Tensor& x) const {
    VectorXd values(x.cols);
    copy_out(device, x, as_row(View(values)));
    return values;
  }
};

constexpr CgSettings to_the_end{.max_steps = 1000, .progress_tolerance = 0, .residual_tolerance = 1e-11};

}  // namespace

TEST_CASE("CG agrees with a direct solve") {
  const MatrixXd a = random_system(60, 2);
  const VectorXd b = VectorXd::LinSpaced(60, -1, 2);
  const VectorXd direct = (a + 0.5 * MatrixXd::Identity(60, 60)).llt().solve(b);
  VectorXd x(60);
  CHECK(kernels::conjugate_gradient(backend(), a, b, x, {.shift = 0.5, .tolerance = 1e-12}).exit ==
        CgExit::residual);
  CHECK(relative_distance(x, direct) < 1e-10);
  Eigen::VectorXf single(60);
  CHECK(kernels::conjugate_gradient(backend(), a, b, single, {.shift = 0.5, .tolerance = 1e-5}).exit ==
        CgExit::residual);
  CHECK(relative_distance(single, direct) < 1e-4);
}

TEST_CASE("a preconditioner gives the same answer in fewer steps") {
  LinearSystem system(random_system(60, 4));
  const Buffer inverse_diagonal = system.store(system.a.diagonal().cwiseInverse().asDiagonal());
  DenseOperator jacobi(system.device, inverse_diagonal);
  ConjugateGradient plain(system.device, {&system.matrix, nullptr, system.stored_b}, to_the_end);
  ConjugateGradient preconditioned(system.device, {&system.matrix, &jacobi, system.stored_b}, to_the_end);
  const CgResult slow = plain.solve(0), fast = preconditioned.solve(0);
  CHECK(relative_distance(system.read(fast.last().x), system.a.llt().solve(system.b).eval()) < 1e-9);
  CHECK(4 * fast.last().step < slow.last().step);
}

TEST_CASE("snapshots are the iterates ceil(1.3^j), each with its own phi") {
  LinearSystem system(random_system(60, 4));
  ConjugateGradient cg(system.device, {&system.matrix, nullptr, system.stored_b},
                       {.max_steps = 25, .progress_tolerance = 0});
  const CgResult result = cg.solve(0.1);
  CHECK(result.exit == CgExit::step_limit);
  std::vector<Index> steps;
  for (const CgIterate& iterate : result.iterates) {
    steps.push_back(iterate.step);
    const VectorXd x = system.read(iterate.x);
    CHECK(iterate.phi == near(x.dot(system.a * x + 0.1 * x) / 2 - system.b.dot(x), 1e-9));
  }
  CHECK(steps == std::vector<Index>{1, 2, 3, 4, 5, 7, 9, 11, 14, 18, 24, 25});
}

TEST_CASE("the progress test stops CG at the first step that Martens's rule names") {
  LinearSystem system(random_system(60, 3));
  const auto solve = [&](const CgSettings& options) {
    const CgResult result =
        ConjugateGradient(system.device, {&system.matrix, nullptr, system.stored_b}, options).solve(0);
    return std::tuple{result.exit, result.last().step, result.last().phi};
  };
  const auto gain_over_ten = [&](Index step) {
    const auto phi = [&](Index steps) {
      return std::get<2>(solve({.max_steps = steps, .progress_tolerance = 0}));
    };
    return (phi(step) - phi(step - 10)) / phi(step);
  };
  const auto [exit, step, phi] = solve({});
  REQUIRE(exit == CgExit::progress);
  REQUIRE(step < 110);
  CHECK(gain_over_ten(step) < 5e-3);
  CHECK(gain_over_ten(step - 1) >= 5e-3);
}

TEST_CASE("a warm start goes on from a share of the last solution") {
  LinearSystem system(random_system(60, 2));
  ConjugateGradient cg(system.device, {&system.matrix, nullptr, system.stored_b},
                       {.max_steps = 1, .warm_start = 0.95});
  const auto steepest_descent = [&](const VectorXd& x) -> VectorXd {
    const VectorXd r = system.b - system.a * x;
    return x + r.squaredNorm() / r.dot(system.a * r) * r;
  };
  const VectorXd first = system.read(cg.solve(0).last().x);
  CHECK(relative_distance(first, steepest_descent(VectorXd::Zero(60))) < 1e-13);
  const CgResult second = cg.solve(0);
  CHECK(second.products == 2);
  CHECK(relative_distance(system.read(second.last().x), steepest_descent(0.95 * first)) < 1e-13);
  cg.forget_solution();
  CHECK(system.read(cg.solve(0).last().x) == first);

  system.device.run(op::Fill{system.stored_b, 0});
  CHECK(system.read(cg.solve(0).last().x).isZero(0));
}

TEST_CASE("a warm start that ends worse than no step is dropped, and the solve begins again") {
  LinearSystem system(random_system(60, 2));
  ConjugateGradient cg(system.device, {&system.matrix, nullptr, system.stored_b}, {.max_steps = 2});
  const VectorXd first = system.read(cg.solve(0).last().x);
  system.device.run(op::Scale{system.stored_b, system.stored_b, 0x1p-20});
  const CgResult second = cg.solve(0);
  CHECK(system.read(second.last().x) == 0x1p-20 * first);
  CHECK(second.products == 5);
}

TEST_CASE("the gain test stops at the first step that gains less than its share of the mean") {
  LinearSystem system(random_system(60, 2));
  const auto solve = [&](const CgSettings& settings) {
    const CgResult result =
        ConjugateGradient(system.device, {&system.matrix, nullptr, system.stored_b}, settings).solve(0);
    return std::pair{result.last().step, result.last().phi};
  };
  const auto share_of_mean = [&](Index step) {
    return static_cast<double>(step) *
           (1 - solve({.max_steps = step - 1}).second / solve({.max_steps = step}).second);
  };
  const Index last = solve({.gain_tolerance = 0.2}).first;
  REQUIRE(last > 2);
  CHECK(share_of_mean(last) < 0.2);
  for (Index step = 2; step < last; ++step) CHECK(share_of_mean(step) >= 0.2);
}

TEST_CASE("CG in float32 solves a system whose squares underflow") {
  std::array<float, 2> x{};
  kernels::conjugate_gradient(backend(), Matrix{{4, 1}, {1, 3}}, std::array{1e-25, 2e-25}, x);
  CHECK(relative_distance(x, std::array{1e-25 / 11, 7e-25 / 11}) < 1e-6);
}

TEST_CASE("negative curvature ends CG with a finite iterate") {
  std::array<double, 2> x{NAN, NAN};
  CHECK(kernels::conjugate_gradient(backend(), Matrix{{1, 0}, {0, -1}}, std::array{0.0, 1.0}, x).exit ==
        CgExit::negative_curvature);
  CHECK(x == std::array{0.0, 0.0});
}

TEST_CASE("a NaN in the matrix ends CG with a finite iterate") {
  std::array<double, 2> x{NAN, NAN};
  CHECK(kernels::conjugate_gradient(backend(), Matrix{{1, 0}, {0, NAN}}, std::array{1.0, 1.0}, x).exit ==
        CgExit::not_finite);
  CHECK(x == std::array{0.0, 0.0});
}

TEST_CASE("CG claims no residual that it did not reach") {
  Eigen::MatrixXf hilbert(8, 8);
  for (Index k = 0; k < 64; ++k)
    hilbert(k / 8, k % 8) = 1 / static_cast<float>(1 + k / 8 + k % 8);  // NOLINT(bugprone-integer-division)
  const VectorXd b = VectorXd::Ones(8);
  for (const double tolerance : {1e-10, 1e-6, 1e-1}) {
    CAPTURE(tolerance);
    Eigen::VectorXf x(8);
    const CgExit exit = kernels::conjugate_gradient(backend(), hilbert, b, x, {.tolerance = tolerance}).exit;
    const double residual = (b - hilbert.cast<double>() * x.cast<double>()).norm() / b.norm();
    CHECK(x.allFinite());
    CHECK((exit == CgExit::residual) == (residual <= tolerance));
  }
}

}  // namespace hf::test
