#include <cmath>

#include <fmt/core.h>

#include "tests/cli/shell.hpp"

namespace hf::test {

TEST_CASE("the command forecasts a series with its dates, and plots it") {
  const Folder folder;
  std::string text = "Month,<b>sales\n";
  for (int k = 47; k >= 0; --k) text += fmt::format("{}-{:02},{}\n", 2020 + k / 12, 1 + k % 12, k + 0.5);
  const std::string table = folder.write("sales.csv", text), model = folder.path("model");
  const Outcome trained =
      hfopt("train " + table + " --horizon 2 --out " + model + " --report " + folder.path("page.html"));
  check_contains(trained.out, {"the baseline alone", "always answering the last value"});
  check_contains(folder.read("page.html"), {"&lt;b&gt;sales", "baseline", "forecast"});
  CHECK(folder.read("page.html").find("<b>sales") == std::string::npos);

  const Table future = table_of(hfopt("predict " + model + " " + table + " --future").out);
  REQUIRE(future.rows() == 2);
  CHECK(future.text(1, 0) == "2024-02");
  CHECK(future.number(1, 1) == near(49.5, 1e-3));
  CHECK(future.name(2) == "<b>sales.low");

  const Table plain = table_of(hfopt("predict " + model + " " + table).out);
  REQUIRE(plain.cols() == 2);
  CHECK(plain.name(1) == "<b>sales+2");
  CHECK(plain.number(47, 1) == future.number(1, 1));
}

TEST_CASE("the command scores a free run after any warm-up, and warns of one that has learned nothing") {
  const Folder folder;
  const Matrix noise = random_matrix(200, 2, 1);
  std::string text = "u,y\n";
  for (Index row = 0; row < 200; ++row) text += fmt::format("{},{}\n", noise(row, 0), noise(row, 1));
  const std::string table = folder.write("noise.csv", text), model = folder.path("model");
  const Outcome trained = hfopt("train " + table + " --cell auto --updates 2 --out " + model + " --report " +
                                folder.path("page.html"));
  check_contains(trained.out, {"for always answering the mean"});
  check_contains(trained.err, {"beat", "always answering the mean"});
  check_contains(folder.read("page.html"), {"Free run of y", "measured"});
  CHECK(number(result_of("eval " + model + " " + table), "/rows") == 190);
  CHECK(number(result_of("eval " + model + " " + table + " --warm-up 50"), "/rows") == 150);
  check_contains(hfopt("predict " + model + " " + table + " --future").err, {"--future", "forecast"});
}

}  // namespace hf::test
