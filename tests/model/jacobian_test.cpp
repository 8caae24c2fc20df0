#include <fmt/format.h>

#include "tests/model/varied_models.hpp"

namespace hf::test {
namespace {

Table with_cell_moved(const Table& table, Index moved_row, Index moved_col, double step) {
  std::string header = table.name(0);
  for (Index col = 1; col < table.cols(); ++col) header += "," + table.name(col);
  return table_from(header, table.rows(), [&](Index row) {
    std::vector<std::string> cells;
    cells.reserve(table.cols());
    for (Index col = 0; col < table.cols(); ++col)
      cells.push_back(row == moved_row && col == moved_col ? fmt::format("{}", table.number(row, col) + step)
                                                           : table.text(row, col));
    return fmt::format("{}", fmt::join(cells, ","));
  });
}

/// Compares the derivatives by each cell that is a number with central differences. Those by a category or a
/// missing cell must be 0. Dates are left to the tests of the exports, which differentiate them by
/// themselves.
void check_against_differences(const TriedModel& tried) {
  constexpr double step = 1e-5;
  const auto& [model, table] = tried;
  const Matrix jacobian = model.jacobian(table);
  const Index outputs = std::ssize(model.outputs());
  REQUIRE(jacobian.rows() == table.rows() * outputs);
  CHECK(std::ranges::any_of(jacobian, [](double x) { return std::abs(x) > 1e-3; }));
  for (Index input = 0; const Variable& variable : ModelAccess::preprocessing(model).inputs) {
    const Index col = column_named(table, variable.name);
    for (Index row = 0; row < table.rows() && !variable.date_format; ++row) {
      INFO(variable.name, " in row ", row);
      const bool can_move =
          variable.classes.empty() && !std::isnan(variable.unless_code(table.number(row, col)));
      const Matrix above =
                       predicted_numbers(model, can_move ? with_cell_moved(table, row, col, step) : table),
                   below =
                       predicted_numbers(model, can_move ? with_cell_moved(table, row, col, -step) : table);
      for (Index k = 0; k < outputs; ++k)
        CHECK(jacobian(row * outputs + k, input) ==
              doctest::Approx((above(row, k) - below(row, k)) / (2 * step)).epsilon(1e-6));
    }
    ++input;
  }
}

}  // namespace

TEST_CASE("the Jacobian of a regression or a classifier is in the table's units") {
  const TriedModel regression = mixed_model({"y"});
  const std::vector<Variable>& inputs = ModelAccess::preprocessing(regression.model).inputs;
  CHECK((inputs[0].is_clipped && !inputs[1].missing_codes.empty() && inputs[4].date_format));
  check_against_differences(regression);
  check_against_differences(mixed_model({"kind"}));
  check_against_differences(mixed_model({"hot", "wet"}));
}

TEST_CASE("the Jacobian of a series is that of each step by its own inputs") {
  check_against_differences(simulating_model());
  const Table runs = table_of("run,u,y\na,1,2\nb,0.5,1\na,-1,0\nb,2,3\nb,0,1\n");
  check_against_differences(
      {Model(backend(), runs, {.network = {.dtype = DType::f64}, .cell = Cell::lstm, .sequence = "run"}),
       runs});
}

TEST_CASE("the Jacobian of a solution holds its first derivatives") {
  const auto [model, points] = wave_model();
  const Table answers = model.predict(points, {.derivatives = {"u_x", "u_t"}});
  const Matrix jacobian = model.jacobian(points);
  for (Index row = 0; row < points.rows(); ++row) {
    for (const Index col : {0, 1}) CHECK(jacobian(row, col) == near(answers.number(row, 1 + col), 1e-9));
  }
}

TEST_CASE("a model names the Jacobian's rows and columns, and a forecast has none") {
  const Table table = mixed_table(60);
  const Model model(backend(), table,
                    {.targets = {"hot", "wet"}, .ignore = {"y", "kind"}, .categorical = {"cylinders"}});
  CHECK(model.outputs() == std::vector<std::string>{"p(hot=no)", "p(hot=yes)", "p(wet=no)", "p(wet=yes)"});
  std::string listed;
  for (const auto& [name, categories] : model.inputs()) {
    listed += " " + name;
    for (const auto& [label, code] : categories) listed += fmt::format(":{}={}", label, code);
  }
  CHECK(listed == " tail gappy colour:blue=0:green=1:red=2 cylinders:4=4:6=6:8=8 day fixed");

  const Table series(random_matrix(100, 1, 1));
  check_rejected([&] { Model(backend(), series, {.horizon = 2}).jacobian(series); },
                 {"a forecast has no Jacobian"});
}

}  // namespace hf::test
