// How fast read_table is, and how much memory it takes, on generated tables of 500 MB.

#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>

#include <fmt/core.h>
#include <unistd.h>

#include "bench/bench.hpp"
#include "bench/host_peak.hpp"
#include "hf/core/base/random.hpp"

namespace hf::bench {
namespace {

struct TableForm {
  std::string name;
  Index cols;
  char separator;
  std::function<std::string(Random&, Index col)> cell;
};

std::vector<TableForm> table_forms() {
  const auto decimal = [](Random& random, Index /*col*/) {
    return fmt::format("{:.6g}", 100 * random.normal());
  };
  const auto with_comma = [=](Random& random, Index col) {
    std::string text = decimal(random, col);
    std::ranges::replace(text, '.', ',');
    return text;
  };
  const auto mixed = [=](Random& random, Index col) {
    return col % 4 == 0            ? fmt::format("\"kind {}\"", random.below(20))
           : random.below(50) == 0 ? "NA"
                                   : decimal(random, col);
  };
  const auto pixel = [](Random& random, Index /*col*/) {
    return std::to_string(random.below(5) == 0 ? random.below(256) : 0);
  };
  return {{"decimals", 12, ',', decimal},
          {"commas", 12, ';', with_comma},
          {"mixed", 12, ',', mixed},
          {"pixels", 785, ',', pixel}};
}

/// The same megabyte of rows, again and again. Returns how many rows there are in all.
Index write_rows(const TableForm& form, const std::string& path, Index megabytes) {
  Random random(0, Random::Use::probes);
  std::string block;
  Index rows = 0;
  for (; block.size() < 1'000'000; ++rows) {
    for (Index col = 0; col < form.cols; ++col)
      block.append(form.cell(random, col)) += col + 1 < form.cols ? form.separator : '\n';
  }
  std::ofstream file(path);
  for (Index k = 0; k < megabytes; ++k) file << block;
  return rows * megabytes;
}

}  // namespace

Results time_reading(const Settings& settings) {
  const std::string path =
      std::filesystem::temp_directory_path() / fmt::format("hfopt-bench-{}.csv", getpid());
  std::vector<std::string> names;
  for (const TableForm& form : table_forms()) names.push_back(form.name);
  require_known("table", settings.only, names);
  Results results = Results::array();
  fmt::print("{:<9} {:>6} {:>9} {:>6} {:>14}\n", "table", "MB", "rows", "MB/s", "peak / numbers");
  for (const TableForm& form : table_forms()) {
    for (const Index megabytes : {50, 500}) {
      if (!settings.wants(form.name)) continue;
      const Index rows = write_rows(form, path, megabytes);
      const HostPeak peak;
      const auto start = std::chrono::steady_clock::now();
      const Table table = read_table(path);
      const double rate = static_cast<double>(std::filesystem::file_size(path)) / 1e6 /
                          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      const double share = peak.bytes() / static_cast<double>(rows * form.cols) / sizeof(double);
      std::filesystem::remove(path);
      if (table.rows() != rows || table.cols() != form.cols ||
          std::isnan(table.number(0, 1) + table.number(0, 2)))
        throw CheckError("the table was misread");
      fmt::print("{:<9} {:>6} {:>9} {:>6.0f} {:>14.2f}\n", form.name, megabytes, rows, rate, share);
      results.push_back({{"table", form.name},
                         {"megabytes", megabytes},
                         {"megabytes_per_second", rate},
                         {"peak_over_numbers", share}});
    }
  }
  return results;
}

}  // namespace hf::bench
