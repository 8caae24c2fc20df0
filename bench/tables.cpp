// hf::fit with its defaults on tables of numbers, beside scikit-learn with its own. Line k of splits/NAME.txt
// lists the test rows of split k of tables/NAME.txt.

#include <cmath>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <numbers>
#include <sstream>

#include "bench/python.hpp"

namespace hf::bench {
namespace {

using Rows = std::vector<Index>;

std::vector<std::string> table_names(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder + "/splits", error))
    names.push_back(entry.path().stem());
  if (names.empty()) throw InputError(fmt::format("there are no files in {}/splits", folder));
  std::ranges::sort(names);
  return names;
}

std::vector<Rows> read_splits(const std::string& path, Index most) {
  std::ifstream file(path);
  std::vector<Rows> splits;
  for (std::string line; std::ssize(splits) < most && std::getline(file, line);) {
    std::istringstream numbers(line);
    std::ranges::sort(
        splits.emplace_back(std::istream_iterator<Index>(numbers), std::istream_iterator<Index>()));
  }
  if (splits.empty()) throw InputError(path + " lists no split");
  return splits;
}

/// The listed rows, or all the others.
Table select(const Table& table, const Rows& listed, bool wants_listed) {
  std::vector<double> cells;
  for (Index row = 0; row < table.rows(); ++row) {
    if (std::ranges::binary_search(listed, row) != wants_listed) continue;
    for (Index col = 0; col < table.cols(); ++col) cells.push_back(table.number(row, col));
  }
  return Table({cells.data(), std::ssize(cells) / table.cols(), table.cols()});
}

/// The Gaussian negative log-likelihood of the last column, and its share within the 90% interval.
Results score_error_bars(const Model& model, const Table& table) {
  const Table answers = model.predict(table, {.interval = 0.9, .has_deviation = true});
  double nll = 0, covered = 0;
  for (Index row = 0; row < table.rows(); ++row) {
    const double target = table.number(row, table.cols() - 1), deviation = answers.number(row, 3);
    nll += std::log(deviation * std::sqrt(2 * std::numbers::pi)) +
           std::pow((target - answers.number(row, 0)) / deviation, 2) / 2;
    covered += answers.number(row, 1) <= target && target <= answers.number(row, 2) ? 1 : 0;
  }
  const auto rows = static_cast<double>(table.rows());
  return {{"nll", nll / rows}, {"coverage", covered / rows}};
}

Results score(const BackendHandle& backend, const Table& table, const Rows& test_rows,
              const Settings& settings) {
  const Table training = select(table, test_rows, false);
  Model model(backend, training);
  Fit outcome;
  const double seconds = seconds_of([&] { outcome = fit(model, training, {.training = settings.training}); });
  const Table fresh = select(table, test_rows, true);
  const Metrics test = model.evaluate(fresh);
  Results row{{"method", "hfopt"},
              {"error", test.rmse ? *test.rmse : 1 - test.accuracy.value_or(0)},
              {"loss", test.loss},
              {"seconds", seconds},
              {"updates", outcome.summary.updates},
              {"products", outcome.summary.products}};
  if (test.rmse) row.update(score_error_bars(model, fresh));
  return row;
}

/// The rows of one method on one table.
void print_means(const std::string& name, const Results& rows) {
  const auto mean = [&](const char* field) {
    double total = 0;
    for (const Results& row : rows) total += row.value(field, 0.0);
    return total / static_cast<double>(rows.size());
  };
  const auto ours = [&](const char* field) {
    return rows[0].contains(field) ? fmt::format("{:.4g}", mean(field)) : "-";
  };
  fmt::print("{:<14} {:<14} {:>6} {:>10.4g} {:>10} {:>8} {:>8} {:>8.2f} {:>8} {:>9}\n", name,
             rows[0]["method"].get<std::string>(), rows.size(), mean("error"), ours("loss"), ours("nll"),
             ours("coverage"), mean("seconds"), ours("updates"), ours("products"));
  std::fflush(stdout);
}

}  // namespace

Results score_on_tables(const Settings& settings) {
  const std::string folder = data_folder(settings);
  const std::vector<std::string> names = table_names(folder);
  require_known("table", settings.only, names);
  const std::optional<PythonScript> peer =
      settings.runs_peer ? std::optional(PythonScript(settings, "sklearn_tables.py")) : std::nullopt;
  const BackendHandle backend = make_backend(settings.backend);

  fmt::print("means over splits; the error is the test RMSE, or a classifier's share of mistakes\n");
  fmt::print("{:<14} {:<14} {:>6} {:>10} {:>10} {:>8} {:>8} {:>8} {:>8} {:>9}\n", "table", "method", "splits",
             "error", "test loss", "test nll", "in 90%", "seconds", "updates", "products");
  Results all = Results::array();
  for (const std::string& name : names) {
    if (!settings.wants(name)) continue;
    const auto report = [&](Results rows) {
      if (rows.empty()) return fmt::print("{:<14} the peer failed\n", name);
      print_means(name, rows);
      for (Results& row : rows) row["table"] = name;
      all.insert(all.end(), rows.begin(), rows.end());
    };
    const std::string table_file = folder + "/tables/" + name + ".txt",
                      split_file = folder + "/splits/" + name + ".txt";
    const Table table = read_table(table_file);
    Results ours = Results::array();
    for (const Rows& test_rows : read_splits(split_file, settings.runs.value_or(20)))
      ours.push_back(score(backend, table, test_rows, settings));
    report(ours);
    if (!peer) continue;
    for (const char* method : {"mlp", "trees"})
      report(peer->run({method, table_file, split_file, "--runs", std::to_string(ours.size())}));
  }
  return all;
}

}  // namespace hf::bench
