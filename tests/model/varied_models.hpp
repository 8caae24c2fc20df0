#pragma once

// Models in f64 that between them have every kind of preprocessing, each with a few rows to try it on.

#include <fmt/core.h>

#include "hf/model/preprocessing.hpp"
#include "tests/model/made_tables.hpp"

namespace hf::test {

struct TriedModel {
  Model model;
  Table rows;
};

/// It has a heavy tail, gaps and a code for them, words, numbered categories, dates and a constant.
inline Table mixed_table(Index rows) {
  const Matrix z = random_matrix(rows, 2, 1);
  return table_from("tail,gappy,colour,cylinders,day,fixed,y,kind,hot,wet", rows, [&](Index k) {
    const std::array colours{"red", "green", "blue", ""};
    const double y = std::sin(2 * z(k, 0)) + z(k, 1) + static_cast<double>(k % 4) / 2;
    const std::string gappy = k % 11 == 0 ? "" : k % 13 == 0 ? "-9999" : fmt::format("{}", z(k, 1));
    return fmt::format("{},{},{},{},{}-{:02}-{:02} {:02}:30,7,{},{},{},{}", std::exp(2 * z(k, 0)), gappy,
                       colours[k % 4], 4 + 2 * (k % 3), 2020 + k % 2, 1 + k * 5 % 12, 1 + k % 28, k % 23,
                       100 + 20 * y,
                       colours[y < 0   ? 0
                               : y < 1 ? 1
                                       : 2],
                       y > 1 ? "yes" : "no", k % 3 == 0 ? "yes" : "no");
  });
}

/// A brief default fit of some of that table's last four columns.
inline TriedModel mixed_model(const std::vector<std::string>& targets) {
  const Table table = mixed_table(200);
  std::vector<std::string> others{"y", "kind", "hot", "wet"};
  for (const std::string& target : targets) std::erase(others, target);
  Model model(
      backend(), table,
      {.targets = targets, .ignore = others, .network = {.dtype = DType::f64}, .categorical = {"cylinders"}});
  fit(model, table, {.training = {.max_updates = 4}});
  return {std::move(model), table_of("tail,gappy,colour,cylinders,day,fixed\n"
                                     "1.5,0.3,red,4,2020-03-31 06:00,7\n"
                                     "9000,-9999,green,8,2021-12-24 17:45,8\n"
                                     "-3,,pink,5,,7\n"
                                     ",-1.2,,6,1965-01-02 01:00,\n")};
}

/// An untrained GRU with two delays, of which the second target is a running sum. It reads three steps of its
/// warm-up of five.
inline TriedModel simulating_model() {
  Matrix record = random_matrix(12, 4, 1);
  record(1, 2) = record(2, 3) = record(6, 0) = NAN;
  const Table table(record, {"u", "v", "speed", "position"});
  Preprocessing parts = ModelAccess::preprocessing(
      Model(backend(), table, {.targets = {"speed", "position"}, .cell = Cell::gru}));
  parts.warm_up = 5;
  parts.read_steps = 3;
  parts.delays = {{1, 4}, {0, 1}};
  parts.integrators = {{.target = 1, .mean = 0.1, .scale = 0.3, .start = 2}};
  Network net(backend(), rnn({parts.net_inputs(), 5, 2}, Cell::gru), {.dtype = DType::f64});
  return {ModelAccess::assemble(std::move(parts), std::move(net)), table};
}

/// A few updates towards a travelling wave, which is periodic in x.
inline TriedModel wave_model() {
  const Folder folder;
  const Equations wave = read_equations(folder.write("wave.toml", R"toml(fields = ["u"]
periodic = ["x"]
[domain]
x = [1, 3]
t = [0, 0.5]
[[condition]]
equation = "u_t = -u_x"
[[condition]]
at = { t = 0 }
equation = "u = 5 + sin(pi * x)"
)toml"));
  return {solve(backend(), wave, {.max_updates = 3, .hidden = {6}}).model,
          table_of("x,t\n1.2,0.1\n2.9,0.4\n-4.5,0\n")};
}

inline Index column_named(const Table& table, const std::string& name) {
  Index col = 0;
  while (table.name(col) != name) ++col;
  return col;
}

/// The columns of `predict` that Model::outputs names.
inline Matrix predicted_numbers(const Model& model, const Table& table) {
  const Table answers = model.predict(table);
  const std::vector<std::string> names = model.outputs();
  Matrix numbers(table.rows(), std::ssize(names));
  for (Index row = 0; row < numbers.rows(); ++row) {
    for (Index k = 0; k < numbers.cols(); ++k)
      numbers(row, k) = answers.number(row, column_named(answers, names[k]));
  }
  return numbers;
}

}  // namespace hf::test
