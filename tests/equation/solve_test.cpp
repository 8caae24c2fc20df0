#include <cmath>
#include <numbers>

#include "hf/core/backend/lowering.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/equation/attempt.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

constexpr double half_turn = std::numbers::pi;

const Equations heat_flow{
    {"u"},
    {{"x", 0, 1}, {"t", 0, 1}},
    {{"u_t = u_xx / 4"}, {"u = sin(pi * x)", {{"t", {0}}}}, {"u = 0", {{"x", {0, 1}}}}}};
const Equations swing{
    {"u"}, {{"t", 0, 3}}, {{"u'' + 9 * sin(u) = 0"}, {"u = 1", {{"t", {0}}}}, {"u' = 0", {{"t", {0}}}}}};

/// A field or a derivative at one point.
double value_at(const Model& model, const std::string& expression, const std::vector<double>& point) {
  const Table answers =
      model.predict(Table({point.data(), 1, std::ssize(point)}), {.derivatives = {expression}});
  return answers.number(0, answers.cols() - 1);
}

Model solved(const Equations& equations, double tolerance = 1e-5) {
  Solution solution = solve(backend(), equations, {.tolerance = tolerance});
  CHECK(solution.is_solved);
  return std::move(solution.model);
}

Model solved_example(const std::string& name, double tolerance) {
  return solved(read_equations("examples/equations/" + name + ".toml"), tolerance);
}

}  // namespace

TEST_CASE("the first net of an equation passes the derivative check and the cross-check") {
  Equations equations = heat_flow;
  equations.unknowns = {{"k", 2}, {"source(x)", 0}};
  equations.conditions[0].equation = "u_t = diff(k * (1 + u^2) * u_x, x) + source + u_xxtt";
  const BackendHandle handle = backend({.cross_check = true});
  const DerivativeCheck check = check_derivatives(handle, equations, {.hidden = {4, 3}, .points = 20});
  CHECK_MESSAGE(check.passed, check.report);
  solve(handle, equations, {.max_updates = 12, .hidden = {4, 3}, .points = 40});
  check_contains(handle.cross_check_report(), {"jet_activate", "jet_multiply", "run_tape",
                                               device() == Device::gpu ? "jet_residuals" : "case_gradients"});
}

TEST_CASE("the explicit Jacobian is that of the products") {
  const BackendHandle handle = backend();
  Backend& device = inside(handle);
  Equations equations = heat_flow;
  equations.unknowns = {{"k", 2}};
  equations.conditions[0].equation = "u_t = k * u * u_xx";
  const System system(equations);
  const Attempt first = Attempts(handle, system, {.hidden = {4, 3}, .points = 30}).begin(0, 0, 0);
  const PointBatch batch(device, first.net, programs_of(system, first.net), counts_of(first.points));
  batch.load(first.net, first.points);
  JetSweeps sweeps(device, first.net, batch, JetSweeps::Slopes::by_parameters);
  const Buffer vector(device, DType::f64, 1, first.net.size()),
      jacobian(device, DType::f64, batch.points(), vector.cols),
      column(device, DType::f64, batch.points(), 1);
  copy_in(device, random_matrix(1, vector.cols, 1), vector);
  sweeps.forward(vector);
  sweeps.tangent(vector, column);
  const Matrix expected = to_matrix(device, column);
  op::JetResiduals written = batch.residuals_of(first.net);
  written.parameters = vector;
  written.residuals = column;
  written.jacobian = jacobian;
  const Buffer scratch(device, DType::f64, 1, scratch_for(written));
  written.scratch = scratch;
  device.run(written);
  CHECK(relative_distance(to_matrix(device, column), to_matrix(device, sweeps.residuals())) < 1e-13);
  device.run(op::MatMul{jacobian, vector, column, false, true});
  CHECK(relative_distance(to_matrix(device, column), expected) < 1e-13);
}

TEST_CASE("a solve gives the same bits however it is broken up, and goes on to a lower tolerance") {
  const BackendHandle handle = backend();
  const Solution whole = solve(handle, swing, {.tolerance = 0, .max_updates = 45, .points = 60});
  Model model = solve(handle, swing, {.tolerance = 0.1, .points = 60}).model;
  for (const Index limit : {23, 30, 31, 45}) {
    model = model_from_bytes(handle, to_bytes(model));
    model =
        solve(handle, swing, {.tolerance = 0, .max_updates = limit, .points = 60, .resumed = &model}).model;
  }
  CHECK(model.network().parameters() == whole.model.network().parameters());
  check_rejected([&] { solve(handle, swing, {.points = 61, .resumed = &model}); },
                 {"other equations, points or options"});
  const Model plain(handle, Table(random_matrix(9, 2, 1)));
  check_rejected([&] { solve(handle, swing, {.resumed = &plain}); }, {"no run of a solve"});
  check_rejected([&] { value_at(plain, "column1", {1}); }, {"solves equations"});
}

TEST_CASE("conditions that contradict one another are not called solved") {
  const Solution solution = solve(backend(), {{"u"}, {{"x", 0, 1}}, {{"u' = 0"}, {"u = x", {{"x", {0, 1}}}}}},
                                  {.max_updates = 20, .hidden = {4}});
  CHECK_FALSE(solution.is_solved);
  CHECK(solution.conditions[1].rms > 0.05);
}

TEST_CASE("a fit that only holds at its own points is seen") {
  const Solution solution = solve(backend(), heat_flow, {.max_updates = 30, .hidden = {8, 8}, .points = 12});
  CHECK(std::ranges::min(solution.summary.history, {}, &Update::loss).loss < 1e-8);
  CHECK_FALSE(solution.is_solved);
}

TEST_CASE("equations that cannot be solved as they are given get an error that says why") {
  const auto check_change = [](const std::function<void(Equations&)>& change,
                               const std::vector<std::string>& parts) {
    Equations equations = heat_flow;
    change(equations);
    check_rejected([&] { solve(backend(), equations, {.hidden = {3}}); }, parts);
  };
  check_change([](Equations& e) { e.fields.emplace_back("v"); }, {"no condition depends on v"});
  check_change([](Equations& e) { e.constants = {{"x", 1}}; }, {"'x' is given twice"});
  check_change([](Equations& e) { e.domain[0].high = "-1"; }, {"the range of 'x'", "must rise"});
  check_change([](Equations& e) { e.periodic = {"X"}; }, {"did you mean 'x'"});
  check_change([](Equations& e) { e.inside = "x > 2"; }, {"condition 1", "random points"});
  check_change(
      [](Equations& e) {
        e.conditions[1].at = {{"t", {2}}};
      },
      {"condition 2", "outside the domain"});
  check_change([](Equations& e) { e.conditions[2].equation = "u = 1 / x"; },
               {"condition 3", "infinite at x = 0"});
  check_change([](Equations& e) { e.conditions[2].equation = "x = 0"; }, {"condition 3", "no field"});
  check_change([](Equations& e) { e.conditions[0].equation = "u_t = log(u - 9)"; },
               {"condition 1", "not finite"});
  check_change(
      [](Equations& e) {
        e.conditions[0] = {"u_x = u_x", {}, table_of("x,t,u_x\n0,0,1\n")};
      },
      {"also a column"});
  check_change(
      [](Equations& e) {
        e.conditions[0] = {"u = y", {}, table_of("x,t,y\n0,0,1\n0,9,2\n")};
      },
      {"line 3", "outside"});
  check_change(
      [](Equations& e) {
        e.conditions[0] = {"u = y", {}, table_of("x,t,y\n0,0,1\n0,1,2\n1,1,hot\n")};
      },
      {"'hot'"});
  check_rejected([] { solve(backend(), heat_flow, {.activation = relu()}); }, {"'relu'"});
  check_rejected([] { solve(backend({.memory_budget = 1e6}), heat_flow); }, {"memory budget is 1 MB"});
}

TEST_SUITE("slow") {
  TEST_CASE("the example of an ODE system keeps its invariant") {
    const Model model = solved_example("predators", 1e-6);
    const std::string invariant = "0.026 * hares - 0.84 * log(hares) + 0.028 * lynxes - 0.55 * log(lynxes)";
    for (const double t : {0.0, 3.0, 7.0, 12.0})
      CHECK(value_at(model, invariant, {t}) ==
            near(0.78 - 0.84 * std::log(30) + 0.112 - 0.55 * std::log(4), 1e-5));
    CHECK(value_at(model, "hares'", {0}) == near(0.55 * 30 - 0.028 * 120, 1e-3));
  }

  TEST_CASE("the example of a beam sinks as far as the textbook says") {
    CHECK(value_at(solved_example("beam", 1e-5), "w", {3}) == near(1000 * 81 / (8 * 210e9 * 8e-6), 1e-4));
  }

  TEST_CASE("the example of an inverse problem finds its constant through the noise") {
    const Model model = solved_example("diffusivity", 1e-3);
    CHECK(model.unknowns().at(0).value == near(0.3, 0.02));
  }

  TEST_CASE("the example of a surrogate is far better with its gradients than without") {
    Equations equations = read_equations("examples/equations/gradients.toml");
    const auto error = [&] {
      const Model model = solve(backend(), equations, {.max_updates = 50, .hidden = {10, 10}}).model;
      double sum = 0;
      for (const double x : {-0.7, -0.3, 0.1, 0.4, 0.8})
        sum += std::abs(value_at(model, "f - exp(sin(2 * a) * b) - c^2 * a", {x, 0.2 - x / 2, x * x - 0.5}));
      return sum / 5;
    };
    const double with_gradients = error();
    equations.conditions.resize(1);
    CHECK(with_gradients < 1e-3);
    CHECK(5 * with_gradients < error());
  }

  TEST_CASE("units do not matter: a warm wire of a few micrometres, and a second field of another size") {
    const Model model = solved(
        {.fields = {"T", "flux"},
         .domain = {{"x", 1e-3, 1.004e-3}},
         .conditions = {{"flux = -400 * T_x"}, {"flux_x = 2e12"}, {"T = 300", {{"x", {1e-3, 1.004e-3}}}}}});
    CHECK(value_at(model, "T - 300", {1.002e-3}) == near(0.01, 1e-3));
    CHECK(value_at(model, "flux", {1e-3}) == near(-4e6, 1e-3));
  }

  TEST_CASE("a periodic variable repeats exactly, and the model's own prediction is the field") {
    const Model model = solved({{"u"}, {{"x", 1, "1 + 2 * pi"}}, {{"u - u'' = 5 * cos(2 * x)"}}, {"x"}});
    CHECK(value_at(model, "u", {-20}) == near(std::cos(40), 1e-3));
    CHECK(model.predict(Table(Matrix{{-20}})).number(0, 0) == near(value_at(model, "u", {-20}), 1e-12));
  }

  TEST_CASE("a coefficient that is singular on the axis does not hide the rest of the domain") {
    const Equations disc{
        .fields = {"u"},
        .domain = {{"r", 0, 1}, {"a", 0, "2 * pi"}},
        .conditions = {{"u_rr + u_r / r + u_aa / r^2 = 0"}, {"u = cos(2 * a)", {{"r", {1}}}}},
        .periodic = {"a"}};
    CHECK(value_at(solved(disc, 1e-4), "u", {0.5, 0}) == near(0.25, 2e-3));
  }

  TEST_CASE("a disc takes a Robin condition from its normals") {
    Matrix rim(40, 4);
    for (Index k = 0; k < 40; ++k) {
      rim(k, 0) = rim(k, 2) = std::cos(half_turn * static_cast<double>(k) / 20);
      rim(k, 1) = rim(k, 3) = std::sin(half_turn * static_cast<double>(k) / 20);
    }
    const Model model =
        solved({.fields = {"u"},
                .domain = {{"x", -1, 1}, {"y", -1, 1}},
                .conditions = {{"laplacian(u) = -4"},
                               {"u + nx * u_x + ny * u_y = 0", {}, Table(rim, {"x", "y", "nx", "ny"})}},
                .inside = "x^2 + y^2 < 1"},
               1e-4);
    CHECK(value_at(model, "u", {0.3, 0.4}) == near(2.75, 1e-3));
  }

  TEST_CASE("an unknown field is found, and depends on its own variables alone") {
    Matrix readings(48, 3);
    for (Index k = 0; k < 48; ++k) {
      const Index column = k / 6;
      const double x = readings(k, 0) = static_cast<double>(column) / 7,
                   t = readings(k, 1) = static_cast<double>(k % 6) / 5;
      readings(k, 2) = std::exp(-(1 + x * x) * t);
    }
    const Model model = solved(
        {.fields = {"u"},
         .domain = {{"x", 0, 1}, {"t", 0, 1}},
         .conditions = {{"u_t = -rate * u"}, {"u = reading", {}, Table(readings, {"x", "t", "reading"})}},
         .unknowns = {{"rate(x)", 2}}},
        1e-4);
    for (const double t : {0.1, 0.9}) CHECK(value_at(model, "rate", {0.5, t}) == near(1.25, 2e-3));
  }

  TEST_CASE("a net that is too large to factorise trains on products") {
    const Solution solution =
        solve(backend(), heat_flow, {.max_updates = 25, .hidden = {64, 64}, .points = 100});
    CHECK(solution.summary.preconditioner == Preconditioner::kronecker);
    CHECK(value_at(solution.model, "u", {0.5, 0.2}) == near(std::exp(-half_turn * half_turn / 20), 0.02));
  }
}

}  // namespace hf::test
