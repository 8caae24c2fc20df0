#include <cmath>

#include "tests/solver/nist_problems.hpp"
#include "tests/support/replaying.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

using Given = std::span<const double>;
using Written = std::span<double>;
using Point = std::vector<double>;

/// A chain of Rosenbrock's valleys, in parameters x_k = unit^k y_k. The minimum is at y = 1.
struct Valleys {
  Index size;
  double unit = 1;

  double unit_of(Index k) const { return std::pow(unit, k % 3); }
  Point at(double y) const {
    Point x(size);
    for (Index k = 0; k < size; ++k) x[k] = y * unit_of(k);
    return x;
  }

  double worst_error(const Point& x) const {
    double worst = 0;
    for (Index k = 0; k < size; ++k) worst = std::max(worst, std::abs(x[k] / unit_of(k) - 1));
    return worst;
  }

  /// Calls `visit(residual, parameter, derivative)`.
  void for_entries(Given x, const std::function<void(Index, Index, double)>& visit) const {
    for (Index k = 0; k + 1 < size; ++k) {
      visit(2 * k, k + 1, 10 / unit_of(k + 1));
      visit(2 * k, k, -20 * x[k] / unit_of(k) / unit_of(k));
      visit(2 * k + 1, k, -1 / unit_of(k));
    }
  }

  LeastSquares with_products() const {
    const auto residuals = [this](Given x, Written r) {
      for (Index k = 0; k + 1 < size; ++k) {
        r[2 * k] = 10 * (x[k + 1] / unit_of(k + 1) - std::pow(x[k] / unit_of(k), 2));
        r[2 * k + 1] = 1 - x[k] / unit_of(k);
      }
    };
    return {2 * size - 2,
            residuals,
            {},
            [this](Given x, Given v, Written out) {
              for_entries(x, [&](Index i, Index j, double d) { out[i] += d * v[j]; });
            },
            [this](Given x, Given u, Written out) {
              for_entries(x, [&](Index i, Index j, double d) { out[j] += d * u[i]; });
            }};
  }

  LeastSquares with_jacobian() const {
    return {2 * size - 2, with_products().residuals, [this](Given x, Matrix& jacobian) {
              for_entries(x, [&](Index i, Index j, double d) { jacobian(i, j) = d; });
            }};
  }
};

/// The sum of x^4 / 4 - x^2 / 2, with its exact Hessian, which is negative near 0. Its minima are at 1 and
/// -1.
Problem double_wells() {
  return {[](Given x) {
            double sum = 0;
            for (const double each : x) sum += std::pow(each, 4) / 4 - each * each / 2;
            return sum;
          },
          [](Given x, Written gradient) {
            for (std::size_t k = 0; k < x.size(); ++k) gradient[k] = std::pow(x[k], 3) - x[k];
          },
          [](Given x, Given v, Written product) {
            for (std::size_t k = 0; k < x.size(); ++k) product[k] = (3 * x[k] * x[k] - 1) * v[k];
          }};
}

}  // namespace

TEST_CASE("with one set of options, all 54 NIST runs match the certified parameters to 4 digits" *
          doctest::test_suite("data")) {
  const BackendHandle handle = backend();
  Index matches = 0, within_default_updates = 0;
  for (const auto& entry : nist::formulas) {
    INFO(entry.first);
    const nist::Regression regression(entry.first, data_file("nist/" + entry.first + ".dat"));
    REQUIRE(regression.rows.size() > regression.certified.size());
    CHECK(check_derivatives(regression.problem(), regression.certified).passed);
    for (Point x : regression.starts) {
      const Summary summary = minimize(handle, regression.problem(), x, {.max_updates = 5000});
      CHECK(regression.digits(x) >= 4);
      CHECK(summary.stop == StopReason::converged);
      matches += regression.digits(x) >= 4 ? 1 : 0;
      within_default_updates += summary.updates <= 200 ? 1 : 0;
    }
  }
  CHECK(matches == 54);
  CHECK(within_default_updates >= 50);
}

TEST_CASE("least squares converges from a Jacobian or its products, with each preconditioner, in any units") {
  for (const Valleys& valleys : {Valleys{2}, Valleys{6, 1e9}, Valleys{70, 1e-4}}) {
    for (const LeastSquares& problem : {valleys.with_jacobian(), valleys.with_products()}) {
      for (const Preconditioner kind :
           {Preconditioner::automatic, Preconditioner::diagonal, Preconditioner::cholesky}) {
        INFO(valleys.size, " parameters, ", std::string(to_string(kind)));
        Point x = valleys.at(0.5);
        CHECK(minimize(backend(), problem, x, {.preconditioner = kind}).stop == StopReason::converged);
        CHECK(valleys.worst_error(x) < 1e-9);
      }
    }
  }
}

TEST_CASE("with scaled damping the units of the parameters change no update, and without it they do") {
  const auto loss_after_three = [](double unit, bool is_scaled) {
    const Valleys valleys{3, unit};
    Point x = valleys.at(-1.2);
    return minimize(backend(), valleys.with_jacobian(), x,
                    {.max_updates = 3, .damping = {.is_scaled = is_scaled}})
        .loss;
  };
  CHECK(loss_after_three(1e7, true) == near(loss_after_three(1, true), 1e-8));
  CHECK(loss_after_three(1e7, false) > 2 * loss_after_three(1, false));
}

TEST_CASE("a loss with an indefinite Hessian reaches a minimum, and not the maximum beside it") {
  for (const Index size : {1, 5, 100}) {
    for (const bool has_diagonal : {false, true}) {
      Problem problem = double_wells();
      if (has_diagonal)
        problem.curvature_diagonal = [&](Given x, Written diagonal) {
          problem.curvature_product(x, Point(size, 1), diagonal);
        };
      Point x(size);
      for (Index k = 0; k < size; ++k) x[k] = 0.05 + 0.02 * static_cast<double>(k);
      CHECK(check_derivatives(problem, x).passed);
      CHECK(minimize(backend(), problem, x).stop == StopReason::converged);
      for (const double each : x) CHECK(std::abs(each) == near(1, 1e-6));
    }
  }
}

TEST_CASE("a problem has frozen parameters, weight decay and a callback, as a net does") {
  // The line through (1, 5), (2, 7) and (3, 9).
  const LeastSquares line{3,
                          [](Given x, Written r) {
                            for (int i = 1; i <= 3; ++i) r[i - 1] = x[0] * i + x[1] - (2 * i + 3);
                          },
                          [](Given /*x*/, Matrix& jacobian) {
                            jacobian = {{1, 1}, {2, 1}, {3, 1}};
                          }};
  Point x{0, 0};
  minimize(backend(), line, x, {.frozen = {{1, 1}}});
  CHECK(x[0] == near(23.0 / 7, 1e-7));
  CHECK(x[1] == 0);
  minimize(backend(), line, x, {.weight_decay = 3});
  CHECK(relative_distance(x, Point{25.0 / 11, 27.0 / 22}) < 1e-7);
  Point seen;
  minimize(backend(), line, x, {.callback = [&](const Update& /*update*/) {
             seen = x;
             return Next::stop;
           }});
  CHECK(seen == x);
  CHECK(relative_distance(x, Point{25.0 / 11, 27.0 / 22}) > 1e-3);
}

TEST_CASE(
    "a problem may have points where it is not finite, idle parameters, and fewer residuals than "
    "parameters") {
  const LeastSquares logarithm{1, [](Given x, Written r) { r[0] = std::log(x[0]) + x[1] * 1e-30 + 9; },
                               [](Given x, Matrix& jacobian) { jacobian(0, 0) = 1 / x[0]; }};
  Point x{1, 5, 7};
  CHECK(minimize(backend(), logarithm, x).stop == StopReason::converged);
  CHECK(x == Point{x[0], 5, 7});
  CHECK(x[0] == near(std::exp(-9), 1e-12));
  x = {-1, 0, 0};
  CHECK(minimize(backend(), logarithm, x).stop == StopReason::not_finite);
  CHECK(x == Point{-1, 0, 0});
}

TEST_CASE("a scale from a far start does not hold a parameter still at the end") {
  const LeastSquares growth{50,
                            [](Given x, Written r) {
                              for (int t = 0; t < 50; ++t)
                                r[t] = x[0] * std::exp(x[1] * t) - 2 * std::exp(0.05 * t);
                            },
                            [](Given x, Matrix& jacobian) {
                              for (int t = 0; t < 50; ++t)
                                jacobian(t, 1) = x[0] * t * (jacobian(t, 0) = std::exp(x[1] * t));
                            }};
  for (const double rate : {0.5, 0.7, 1.0}) {
    Point x{1, rate};
    CHECK(minimize(backend(), growth, x, {.max_updates = 2000}).stop == StopReason::converged);
    CHECK(relative_distance(x, Point{2, 0.05}) < 1e-12);
  }
  // The size of a parameter says nothing of its scale here.
  LeastSquares wrong = growth;
  wrong.jacobian = [&](Given x, Matrix& jacobian) {
    growth.jacobian(x, jacobian);
    for (int t = 0; t < 50; ++t) jacobian(t, 1) *= -1;
  };
  CHECK(check_derivatives(growth, {1, 1e-13}).passed);
  CHECK(check_derivatives(wrong, {1, 1e-13}).gradient_error > 1);
}

TEST_CASE("scaled damping leaves a slope that has next to no curvature") {
  const Problem log_cosh{
      [](Given x) { return std::abs(x[0]) + std::log1p(std::exp(-2 * std::abs(x[0]))); },
      [](Given x, Written gradient) { gradient[0] = std::tanh(x[0]); },
      [](Given x, Given v, Written product) { product[0] = v[0] / std::pow(std::cosh(x[0]), 2); }};
  Point x{100};
  CHECK(minimize(backend(), log_cosh, x, {.max_updates = 1000}).stop == StopReason::converged);
  CHECK(std::abs(x[0]) < 1e-7);
}

TEST_CASE("frozen parameters leave the solve for the others exact") {
  const auto updates_for = [](Index size, const std::vector<ParameterRange>& frozen) {
    const auto jacobian = [](Given /*x*/, Matrix& powers) {
      for (Index i = 0; i < powers.rows(); ++i) {
        for (Index j = 0; j < powers.cols(); ++j) powers(i, j) = std::pow(static_cast<double>(i) / 40, j);
      }
    };
    const auto residuals = [](Given x, Written r) {
      for (int i = 0; i < 40; ++i) {
        for (std::size_t j = 0; j < x.size(); ++j) r[i] += x[j] * std::pow(i / 40.0, j);
        r[i] -= std::abs(i - 13);
      }
    };
    Point x(size);
    return minimize(backend(), LeastSquares{40, residuals, jacobian}, x, {.frozen = frozen}).updates;
  };
  CHECK(updates_for(16, {{10, 6}}) <= updates_for(10, {}) + 5);
}

TEST_CASE("a problem runs under the cross-check") {
  const BackendHandle handle = backend({.cross_check = true});
  const Valleys valleys{4, 1e3};
  for (const LeastSquares& problem : {valleys.with_jacobian(), valleys.with_products()}) {
    Point x = valleys.at(0.5);
    CHECK(minimize(handle, problem, x).loss < 1e-20);
  }
  Point x{0.1, -2};
  CHECK(minimize(handle, double_wells(), x).loss == near(-0.5, 1e-12));
  check_contains(handle.cross_check_report(), {"0 mismatches", "inverse_cholesky"});
}

TEST_CASE("CG is recorded for a problem with a matrix, and driven from the host for one without" *
          doctest::test_suite("host")) {
  const Valleys valleys{70};
  for (const bool has_matrix : {true, false}) {
    const auto replaying = std::make_shared<Replaying>();
    Point x = valleys.at(0.5);
    minimize(BackendAccess::wrap(replaying, {}),
             has_matrix ? valleys.with_jacobian() : valleys.with_products(), x);
    CHECK(valleys.worst_error(x) < 1e-9);
    CHECK((replaying->replays > 0) == has_matrix);
  }
}

TEST_CASE("the derivative check of a problem names the parameter whose derivative is wrong" *
          doctest::test_suite("host")) {
  const Valleys valleys{3, 1e6};
  for (const double y : {0.5, 1.0}) CHECK(check_derivatives(valleys.with_products(), valleys.at(y)).passed);
  LeastSquares wrong = valleys.with_jacobian();
  wrong.jacobian = [&](Given x, Matrix& jacobian) {
    valleys.with_jacobian().jacobian(x, jacobian);
    jacobian(2, 2) *= 1.001;
  };
  const std::string report = check_derivatives(wrong, valleys.at(0.5)).report;
  CHECK(report.find("FAILED") != std::string::npos);
  CHECK(report.find("FAILED") > report.find("parameter 2"));

  wrong = valleys.with_products();
  wrong.transposed_product = [](Given /*x*/, Given u, Written out) { out[0] = u[0]; };
  CHECK(check_derivatives(wrong, valleys.at(0.5)).asymmetry > 0.1);
  Problem wells = double_wells();
  wells.curvature_diagonal = [](Given /*x*/, Written diagonal) { diagonal[0] = NAN; };
  CHECK_FALSE(check_derivatives(wells, {2}).passed);
  wells = double_wells();
  wells.curvature_product = [](Given /*x*/, Given v, Written product) { product[0] = v[0]; };
  CHECK_FALSE(check_derivatives(wells, {2}).passed);
  CHECK(check_derivatives(wells, {2}, {.compares_curvature = false}).passed);
}

TEST_CASE("a problem that cannot be solved as it is given is an error that says why") {
  const Valleys valleys{2};
  const auto check_problem = [](const auto& problem, Point x, const TrainOptions& options,
                                const std::vector<std::string>& parts) {
    check_rejected([&] { minimize(backend(), problem, x, options); }, parts);
  };
  check_problem(valleys.with_jacobian(), {}, {}, {"no parameters"});
  check_problem(valleys.with_jacobian(), {0, NAN}, {}, {"parameter 1", "nan"});
  check_problem(LeastSquares{}, {1}, {}, {"residual_count", "not 0"});
  check_problem(LeastSquares{2, valleys.with_products().residuals}, {0, 0}, {}, {"either a jacobian"});
  check_problem(LeastSquares{2, valleys.with_products().residuals,
                             [](Given /*x*/, Matrix& jacobian) { jacobian = {{1}}; }},
                {0, 0}, {}, {"must be 2 x 2, not 1 x 1"});
  check_problem(Problem{double_wells().loss}, {1}, {}, {"no gradient"});
  check_problem(double_wells(), Point(65), {.damping = {.is_scaled = true}}, {"curvature_diagonal"});
  check_problem(double_wells(), {1}, {.preconditioner = Preconditioner::kronecker},
                {"kronecker", "for nets"});
  check_problem(double_wells(), {1}, {.frozen = {{1, 1}}}, {"frozen", "1 in all"});
}

}  // namespace hf::test
