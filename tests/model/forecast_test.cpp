#include <algorithm>
#include <chrono>
#include <cmath>
#include <numbers>

#include <fmt/core.h>

#include "hf/model/series/forecaster.hpp"
#include "hf/model/series/periods.hpp"
#include "tests/model/made_tables.hpp"

namespace hf::test {
namespace {

using Course = std::function<double(double step)>;

double cycle(double step, double period) { return std::sin(2 * std::numbers::pi * step / period); }

Table series_of(const Course& course, Index rows, double noise = 0, std::uint64_t seed = 1) {
  Matrix values = random_matrix(rows, 1, seed);
  for (Index row = 0; row < rows; ++row)
    values(row, 0) = course(static_cast<double>(row)) + noise * values(row, 0);
  return Table(values, {"y"});
}

Table future_of(const Model& model, const Table& table) { return model.predict(table, {.is_future = true}); }

/// No update is made, so the model is its baseline.
Table baseline_future(const Table& table, Index horizon) {
  return future_of(FittedModel(table, {.horizon = horizon}, {.training = {.max_updates = 0}}).model, table);
}

/// The date that many days after Monday, 6 January 2020. The format takes the year, the month, the day and
/// the month's name.
std::string date_after(Index days, const std::string& format = "{0}-{1:02}-{2:02}") {
  using namespace std::chrono;
  const year_month_day date = sys_days(2020y / January / 6) + std::chrono::days(days);
  const std::size_t month = static_cast<unsigned>(date.month());
  return fmt::format(fmt::runtime(format), static_cast<int>(date.year()), month,
                     static_cast<unsigned>(date.day()),
                     std::string_view("JanFebMarAprMayJunJulAugSepOctNovDec").substr(3 * (month - 1), 3));
}

double weekly_sales(Index day) { return 100 + 0.5 * static_cast<double>(day) + (day % 7 >= 5 ? 30 : 0); }

}  // namespace

TEST_CASE("a forecast continues a level, a trend, growth and a season") {
  const std::vector<std::pair<Course, double>> courses{
      {[](double /*t*/) { return -7.0; }, 1e-6},
      {[](double t) { return t + 1; }, 1e-3},
      {[](double t) { return 5 * std::pow(1.03, t); }, 0.01},
      {[](double t) { return 400 - t + 30 * cycle(t, 9); }, 0.01},
      {[](double t) { return 10 + cycle(t, 7.3); }, 0.01},
      {[](double t) { return std::pow(1.02, t) * (10 + 3 * cycle(t, 12)); }, 0.03}};
  for (const auto& [course, tolerance] : courses) {
    const Table future = baseline_future(series_of(course, 100), 6);
    REQUIRE(future.rows() == 6);
    for (Index k = 0; k < 6; ++k) {
      CHECK(future.number(k, 0) == k + 1);
      CHECK(future.number(k, 1) == near(course(static_cast<double>(100 + k)), tolerance));
    }
  }
}

TEST_CASE("a forecast's intervals hold their share, and those of a random walk widen") {
  constexpr Index rows = 1500, seen = 300, horizon = 4;
  Matrix walk = random_matrix(rows, 1, 5);
  for (Index row = 1; row < rows; ++row) walk(row, 0) += walk(row - 1, 0);
  const Course course = [&](double t) { return walk(static_cast<Index>(t), 0); };
  const FittedModel fitted(series_of(course, seen), {.horizon = horizon}, {.training = {.max_updates = 0}});
  const Table answers = fitted.model.predict(series_of(course, rows), {.interval = 0.8});
  for (const Index ahead : {1, 4}) {
    const Index low = horizon + 2 * (ahead - 1);
    CHECK(answers.name(low) == fmt::format("y+{}.low", ahead));
    CHECK(answers.number(seen, low + 1) - answers.number(seen, low) ==
          near(2 * 1.2816 * std::sqrt(static_cast<double>(ahead)), 0.2));
    double held = 0;
    for (Index row = seen; row < rows - horizon; ++row) {
      const double actual = walk(row + ahead, 0);
      held += answers.number(row, low) < actual && actual < answers.number(row, low + 1) ? 1 : 0;
    }
    CHECK(held / (rows - horizon - seen) == near(0.8, 0.1));
  }
}

TEST_CASE("dates give the order of the rows, however they are written and sorted") {
  constexpr Index days = 60;
  const auto sales = [](const std::string& format, const std::function<Index(Index)>& day_of) {
    return table_from("day,sales", days, [&](Index row) {
      return fmt::format("{},{}", date_after(day_of(row), format), weekly_sales(day_of(row)));
    });
  };
  const Table expected = baseline_future(sales("{0}-{1:02}-{2:02}", std::identity()), 7);
  for (Index k = 0; k < 7; ++k) {
    CHECK(expected.text(k, 0) == date_after(days + k));
    CHECK(expected.number(k, 1) == near(weekly_sales(days + k), 0.01));
  }
  const std::vector<std::function<Index(Index)>> orders{[](Index row) { return days - 1 - row; },
                                                        [](Index row) { return row * 37 % days; }};
  for (const char* format : {"{1}/{2}/{0}", "{2}-{3}-{0}", "{2:02}.{1:02}.{0}", "{0}{1:02}{2:02}"}) {
    for (const auto& order : orders) {
      CAPTURE(std::string(format));
      const Table table = sales(format, order);
      const FittedModel fitted(table, {.horizon = 7}, {.training = {.max_updates = 0}});
      check_contains(fitted.log, {"out of order, so the rows are sorted"});
      const Table future = future_of(fitted.model, table);
      CHECK(future.text(6, 0) == expected.text(6, 0));
      CHECK(future.number(6, 1) == near(expected.number(6, 1), 1e-9));
    }
  }
}

TEST_CASE("shuffled years are sorted, and months, quarters and working days go on by the calendar") {
  const Table years = baseline_future(
      table_from("Year,y", 40, [](Index k) { return fmt::format("{},{}", 1980 + k * 7 % 40, k * 7 % 40); }),
      2);
  CHECK(years.number(1, 0) == 2021);
  CHECK(years.number(1, 1) == near(41, 1e-3));

  const auto month = [](Index k) { return fmt::format("{}-{:02}-01,{}", 2018 + k / 12, 1 + k % 12, k); };
  CHECK(baseline_future(table_from("month,y", 35, month), 2).text(1, 0) == "2021-01-01");

  const auto quarter = [](Index k) { return fmt::format("{}Q{},{}", 2020 - k / 4, 4 - k % 4, 100 - k); };
  const Table spring = baseline_future(table_from("quarter,y", 30, quarter), 2);
  CHECK(spring.text(1, 0) == "2021-04");
  CHECK(spring.number(1, 1) == near(102, 1e-3));

  const auto working_day = [](Index k) { return fmt::format("{},{}", date_after(k / 5 * 7 + k % 5), k); };
  const Table monday = baseline_future(table_from("day,y", 40, working_day), 1);
  CHECK(monday.text(0, 0) == date_after(56));
  CHECK(monday.number(0, 1) == near(40, 1e-3));
}

TEST_CASE("days that a table skips are missing rows") {
  const Matrix luck = random_matrix(140, 1, 2);
  std::string skipping = "day,sales\n", marking = skipping;
  for (Index day = 0; day < 140; ++day) {
    const bool is_missing = day % 139 != 0 && luck(day, 0) > 0.52;  // That is 30% of them.
    const std::string line = fmt::format("{},{}\n", date_after(day), weekly_sales(day));
    skipping += is_missing ? "" : line;
    marking += is_missing ? date_after(day) + ",NA\n" : line;
  }
  const FittedModel fitted(table_of(skipping), {.horizon = 7}, {.training = {.max_updates = 0}});
  check_contains(fitted.log, {"of 140 steps, which count as rows with missing targets"});
  const Table future = future_of(fitted.model, table_of(skipping)),
              expected = baseline_future(table_of(marking), 7);
  for (Index k = 0; k < 7; ++k) {
    CHECK(future.number(k, 1) == near(expected.number(k, 1), 1e-9));
    CHECK(future.number(k, 1) == near(weekly_sales(140 + k), 0.01));
  }
  CHECK(fitted.model.predict(table_of(skipping)).rows() == table_of(skipping).rows());
}

TEST_CASE("a day that comes twice is one step, and both its rows are answered") {
  const auto sales = [](Index rows, Index repeated) {
    return table_from("day,sales", rows, [&](Index row) {
      const Index day = row > repeated ? row - 1 : row;
      return fmt::format("{},{}", date_after(day), row == repeated ? 0 : weekly_sales(day));
    });
  };
  const FittedModel fitted(sales(61, 50), {.horizon = 7}, {.training = {.max_updates = 0}});
  check_contains(fitted.log, {"line 53", "repeats an earlier time"});
  const Table answers = fitted.model.predict(sales(61, 50)), expected = baseline_future(sales(60, 99), 7);
  CHECK(answers.number(50, 0) == answers.number(51, 0));
  for (Index k = 0; k < 7; ++k) CHECK(answers.number(60, k) == near(expected.number(k, 1), 1e-6));
  CHECK(fitted.model.evaluate(sales(61, 50)).rows == fitted.model.evaluate(sales(60, 99)).rows);
}

TEST_CASE("a lone shock does not stay in the forecasts, and a lasting one does") {
  const Course usual = [](double t) { return 50 + 10 * cycle(t, 7); };
  const Table lone =
                  baseline_future(series_of([&](double t) { return t == 170 ? 5000 : usual(t); }, 200, 1), 7),
              lasting = baseline_future(
                  series_of([&](double t) { return usual(t) + (t >= 120 ? 40 : 0); }, 200, 1), 7);
  for (Index k = 0; k < 7; ++k) {
    CHECK(std::abs(lone.number(k, 1) - usual(static_cast<double>(200 + k))) < 1.5);
    CHECK(lone.number(k, 3) - lone.number(k, 2) < 10);
    CHECK(std::abs(lasting.number(k, 1) - 40 - usual(static_cast<double>(200 + k))) < 3);
  }
}

TEST_CASE("each of many series gets an interval of its own size, which for counts stops at zero") {
  constexpr Index shops = 30, days = 150;
  const Matrix noise = random_matrix(shops * days, 1, 1);
  const auto level_of = [](Index shop) { return std::pow(1.3, static_cast<double>(shop)); };
  const Table table = table_from("shop,day,sales", shops * days, [&](Index k) {
    const Index shop = k / days;
    const double sales = shop == 0 ? (noise(k, 0) > 1 ? 1 : 0) : level_of(shop) * (1 + noise(k, 0) / 20);
    return fmt::format("{},{},{}", shop, date_after(k % days), sales);
  });
  const Table future = future_of(
      FittedModel(table, {.sequence = "shop", .horizon = 1}, {.training = {.max_updates = 0}}).model, table);
  CHECK(future.number(0, 3) == 0);
  for (Index shop = 1; shop < shops; ++shop)
    CHECK(future.number(shop, 4) - future.number(shop, 3) == near(2 * 1.645 * level_of(shop) / 20, 0.3));
}

TEST_CASE("a time that cannot be right is an error that names its line") {
  const auto with_cell = [](const std::string& odd) {
    return [=] {
      FittedModel(table_from("day,sales", 60,
                             [&](Index k) { return fmt::format("{},{}", k == 20 ? odd : date_after(k), k); }),
                  {.horizon = 2});
    };
  };
  check_rejected(with_cell("soon"), {"line 22", "'soon' is no time"});
  check_rejected(with_cell("2200-01-26"), {"line 22", "steps are missing before this time"});
}

TEST_CASE("less history than the warm-up gives no forecast") {
  const Course course = [](double t) { return cycle(t, 12); };
  const FittedModel fitted(series_of(course, 100), {.horizon = 3}, {.training = {.max_updates = 0}});
  REQUIRE(fitted.model.warm_up() >= 12);
  check_rejected([&] { fitted.model.predict(series_of(course, 5)); }, {"within the warm-up", "more rows"});
}

TEST_CASE("each of several series gets its own future") {
  const Table table = table_from("day,shop,sales", 2 * 40 - 1, [](Index k) {
    return fmt::format("{},{},{}", date_after(k / 2), k % 2 == 0 ? "north" : "south", k * (1 + k % 2));
  });
  const Table future = future_of(
      FittedModel(table, {.sequence = "shop", .horizon = 2}, {.training = {.max_updates = 0}}).model, table);
  REQUIRE(future.rows() == 4);
  CHECK(future.name(4) == "sales.high");
  CHECK(future.text(1, 0) + future.text(1, 1) == "north" + date_after(41));
  CHECK(future.text(2, 0) + future.text(2, 1) == "south" + date_after(39));
  CHECK(future.number(1, 2) == near(82, 0.01));
  CHECK(future.number(2, 2) == near(158, 0.01));
}

TEST_CASE("naive forecasts pass over missing values" * doctest::test_suite("host")) {
  const std::vector<double> values{NAN, 1, 2, 3, NAN, 5};
  const Matrix seasonal = naive_forecasts(values, 2, 9, 2), drifting = naive_forecasts(values, 1, 9, 2, true);
  CHECK(std::pair(seasonal(0, 0), seasonal(1, 0)) == std::pair(9.0, 1.0));
  CHECK(std::pair(seasonal(5, 0), seasonal(5, 1)) == std::pair(2.0, 5.0));
  CHECK(std::pair(drifting(5, 0), drifting(5, 1)) == std::pair(6.0, 7.0));
}

TEST_CASE("a period is found under a trend and noise") {
  for (const std::uint64_t seed : {1, 2, 3}) {
    const Matrix noise = random_matrix(400, 1, seed);
    std::vector<double> values(noise.begin(), noise.end());
    const Course course = [&](double t) { return values[std::lround(t)]; };
    for (double step = 0; double& value : values) {
      value += step / 20 + 4 * cycle(step, 17);
      ++step;
    }
    CHECK(apparent_periods(values, 100).back() == near(17, 0.003));
    const Table future = baseline_future(series_of(course, 400), 17);
    for (Index k = 0; k < 17; ++k) {
      const auto step = static_cast<double>(400 + k);
      CHECK(std::abs(future.number(k, 1) - step / 20 - 4 * cycle(step, 17)) < 0.8);
    }
  }
}

TEST_SUITE("slow") {
  TEST_CASE("a net learns what the baseline cannot, from the latest rows too") {
    // The logistic map is noise to any linear filter.
    Matrix chaos(400, 1);
    for (double x = 0.3; double& value : chaos) value = x = 3.9 * x * (1 - x);
    const Table table(chaos, {"x"});
    const FittedModel fitted(table, {.horizon = 1});
    const TargetScore score = fitted.outcome.validation.value().targets.at(0);
    CHECK(score.model < 0.2 * score.trivial);
    CHECK(fitted.outcome.is_refitted);
    const Table future = future_of(fitted.model, table);
    CHECK(std::abs(future.number(0, 1) - 3.9 * chaos(399, 0) * (1 - chaos(399, 0))) < 0.1);
    CHECK(future.number(0, 3) - future.number(0, 2) < score.trivial);
  }

  TEST_CASE("no net is kept for noise, and the model says that it gains nothing") {
    const Table table = series_of([](double /*t*/) { return 10.0; }, 200, 1);
    const FittedModel fitted(table, {.horizon = 3});
    CHECK(fitted.outcome.ensemble.at(0).name == "none");
    CHECK(std::abs(future_of(fitted.model, table).number(2, 1) - 10) < 0.4);
    check_contains(fitted.log, {"always answering the mean"});

    const FittedModel unscored(table, {.horizon = 3}, {.validation_fraction = 0});
    CHECK(unscored.outcome.ensemble.at(0).name == "none");
    CHECK(!unscored.outcome.validation);
  }
}

}  // namespace hf::test
