// Columns that need an analyst's care.

#include <chrono>

#include <fmt/core.h>

#include "hf/model/preprocessing.hpp"
#include "hf/table/dates.hpp"
#include "tests/model/made_tables.hpp"

namespace hf::test {
namespace {

const ModelOptions linear_model{.hidden = {0}};

double plane_truth(const double* x) { return 2 * x[0] - x[1]; }

const Variable& input_of(const LoggedModel& logged, Index position) {
  return ModelAccess::preprocessing(logged.model).inputs.at(position);
}

/// Day 0 is Monday, 6 January 2020. The format takes the year, the month and the day.
std::string date_text(const std::string& format, Index day) {
  using namespace std::chrono;
  const year_month_day date = sys_days(2020y / January / 6) + days(day);
  return fmt::format(fmt::runtime(format), static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                     static_cast<unsigned>(date.day()));
}

}  // namespace

TEST_CASE("codes for a missing value and slips count as missing, in inputs and in targets") {
  const Table truth(rows_of(plane_truth, 100, 2, 0, 2));
  for (const auto& [col, value, count] : {std::tuple{0, -9999.0, 12},
                                          {1, 999.9, 130},
                                          {0, 65535.0, 9},
                                          {1, 40.0, 1},
                                          {2, -999.0, 30},
                                          {2, 55.0, 2}}) {
    CAPTURE(value);
    Matrix numbers = rows_of(plane_truth, 200, 2, 0.01, 1);
    for (Index row = 0; row < count; ++row) numbers(4 + row, col) = value;
    const FittedModel fitted(Table(numbers), linear_model);
    CHECK(fitted.rmse(truth) < 0.1);
    check_contains(fitted.log,
                   {"row 5", fmt::format("{} is far from", value), "taken as missing", "`literal = "});
    CHECK(FittedModel(Table(numbers), {.hidden = {0}, .literal = {std::to_string(col + 1)}}).rmse(truth) >
          0.3);
  }
}

TEST_CASE("one code does not hide another, and a sure one needs few rows") {
  Matrix numbers = rows_of(plane_truth, 200, 2, 0.01, 1), few = rows_of(plane_truth, 12, 2, 0.01, 1);
  for (Index row = 0; row < 16; ++row) numbers(row, 0) = row % 2 == 0 ? -3.4e38 : 1e30;
  few(3, 0) = -9999;
  CHECK(input_of(LoggedModel(Table(numbers)), 0).missing_codes == std::vector{-3.4e38, 1e30});
  CHECK(input_of(LoggedModel(Table(few)), 0).missing_codes == std::vector{-9999.0});
}

TEST_CASE("far targets that the inputs explain are learned") {
  Random random(1, Random::Use::probes);
  const Table prices = table_from("plan,x,y", 200, [&](Index row) {
    return fmt::format("p{},{},{}", row % 4, random.normal(),
                       std::array{4.99, 9.99, 14.99, 99.99}.at(row % 4));
  });
  const Table promotions = table_from("promo,y", 600, [&](Index row) {
    return fmt::format("{},{}", row % 120 == 7 ? 1 : 0, (row % 120 == 7 ? 70 : 10) + random.normal() / 5);
  });
  for (const Table& table : {prices, promotions}) {
    const FittedModel fitted(table, linear_model);
    CHECK(fitted.model.predict(table).number(7, 0) == near(table.number(7, table.cols() - 1), 0.01));
  }
}

TEST_CASE("a word or an impossible year among dates is a missing date") {
  const Table table = table_from("day,y", 100, [](Index day) {
    return fmt::format("{},{}.5",
                       day == 5   ? "unknown"
                       : day == 9 ? "9999-12-31"
                                  : date_text("{0}-{1:02}-{2:02}", day),
                       day);
  });
  const FittedModel fitted(table, linear_model);
  CHECK(fitted.model.predict(table).number(60, 0) == near(60.5, 0.01));
  check_contains(fitted.log, {"'unknown' is not a date", "9999-12-31 is far from"});
}

TEST_CASE("a heavy tail, a rare flag and a second mode are no slips") {
  Random random(1, Random::Use::probes);
  const LoggedModel logged(table_from("tail,flag,modes,y", 600, [&](Index row) {
    return fmt::format("{},{},{},{}", std::exp(2 * random.normal()), row == 9 ? 500 : 0,
                       random.normal() + (row % 10 == 0 ? 100 : 0), random.normal());
  }));
  CHECK(logged.log.find("far from") == std::string::npos);
  // The tail gets its logarithm as a further input, and the flag is not blown up.
  REQUIRE(input_of(logged, 0).features.size() == 1);
  const Feature& compressed = input_of(logged, 0).features.front();
  CHECK(compressed.of(8) - compressed.of(2) == near(std::log(4), 1e-3));
  CHECK(input_of(logged, 1).standardise(500) < 1.5);
}

TEST_CASE("a column that differs by rounding alone is constant") {
  for (const double other : {0.1 + 0.2, 0.3 + 1e-12, static_cast<double>(0.3F)}) {
    const auto row = [&](Index k) {
      return fmt::format("{},{},{}.5", k % 2 == 0 ? 0.3 : other, 1'700'000'000 + k, k);
    };
    const LoggedModel logged(table_from("k,clock,y", 30, row), linear_model);
    CHECK(input_of(logged, 0).scale == 0);
    CHECK(input_of(logged, 1).scale > 0);
  }
}

TEST_CASE("that a cell is missing is an input of its own") {
  const Table table = table_from("x,kind,y", 90, [](Index row) {
    return fmt::format("{},{},{}", row % 3 == 0 ? "" : std::to_string(row),
                       row % 5 == 0   ? ""
                       : row % 2 == 0 ? "a"
                                      : "b",
                       (row % 3 == 0 ? 4.5 : 0.5) + (row % 5 == 0 ? 2 : 0));
  });
  CHECK(FittedModel(table, linear_model).rmse(table) < 1e-3);
}

TEST_CASE("dates give the trend and the day of the week, however they are written") {
  const auto sales = [](const std::string& format, Index first, Index days) {
    return table_from("day;y", days, [=](Index k) {
      const Index day = first + k;
      return fmt::format("{};{}", date_text(format, day), 100 + 2 * day + (day % 7 == 6 ? 50 : 0));
    });
  };
  const std::string iso = "{0}-{1:02}-{2:02}";
  for (const std::string& format :
       {iso, std::string("{2}.{1}.{0}"), std::string("{1}/{2}/{0} 0:00"), iso + "T00:00:00Z"}) {
    CAPTURE(format);
    const FittedModel fitted(sales(format, 0, 100), linear_model);
    const Model loaded = model_from_bytes(backend(), to_bytes(fitted.model));
    for (const std::string& later : {format, iso})
      CHECK(loaded.evaluate(sales(later, 100, 14)).rmse.value() < 0.01);
    check_rejected([&] { loaded.predict(table_of("day\n2020-02-30\n")); },
                   {"line 2", "'2020-02-30' is not a date"});
  }
}

TEST_CASE("a time of day is a fraction of its date") {
  CHECK(parse_date("1970-01-03 6:00 PM", "%Y-%m-%d") == 2.75);
  CHECK(parse_date("02-Jan-1970 06:00:00.000+01:00", "%d-%b-%Y") == 1.25);
  CHECK(parse_date("12:00", "") == 0.5);
  CHECK(parse_date("00:00:00.25", "") == 0.25 / 86400);
  CHECK(parse_date("1969-12", "%Y-%m") == -31);
  CHECK_FALSE(parse_date("1970-01-03 or so", "%Y-%m-%d"));
}

TEST_CASE("no year of a time stamp is taken for a time of day") {
  for (const char* stamp :
       {"1959-06-0{} 03:00:00", "1995-06-0{} 03:00:00", "2065-06-0{}T03:00", "2020060{} 03:00"}) {
    INFO(std::string(stamp));
    const auto row = [&](Index k) {
      return fmt::format(fmt::runtime(stamp), k + 1) + fmt::format(",{}.5", k);
    };
    check_contains(Model(backend(), table_from("at,y", 9, row)).describe(), {"at (dates)"});
  }
}

TEST_CASE("dates whose days cannot be told from their months are left out") {
  const LoggedModel logged(table_of("day,x,y\n01/02/2020,1,2.5\n03/02/2020,2,3.5\n"));
  check_contains(logged.log, {"('day') is left out", "days cannot be told from its months"});
}

TEST_CASE("hundreds of categories are inputs, and of thousands the commonest") {
  const auto towns = [](Index count) {
    return table_from("town,y", 4 * count, [=](Index row) {
      const Index town = row < 3 * count ? row % count : count - 1;
      return fmt::format("town {},{}.5", town, town % 7);
    });
  };
  const FittedModel some(towns(280), linear_model,
                         {.validation_fraction = 0, .training = {.max_updates = 15, .weight_decay = 0}});
  CHECK(some.rmse(towns(280)) < 0.01);
  const LoggedModel many(towns(1100), linear_model);
  CHECK(input_of(many, 0).classes.size() == 1000);
  CHECK(input_of(many, 0).classes.front() == "town 1099");
  check_contains(many.log, {"of its 1100 categories"});
}

TEST_CASE("whole numbers are classes or a quantity by how they follow the inputs, and the guess is stated") {
  Random random(1, Random::Use::probes);
  const auto guess = [](const Table& table) {
    const LoggedModel logged(table);
    const bool is_classes = logged.model.network().architecture().loss == softmax_loss();
    check_contains(logged.log, {is_classes ? "`loss = \"squared\"`" : "`loss = \"softmax\"`"});
    return is_classes;
  };
  for (const std::vector<Index>& labels :
       {std::vector<Index>{-1, 1}, {1, 2, 3}, {1, 2, 3, 4, 5, 6, 7}, {10, 20, 30, 45, 50}}) {
    CHECK(guess(table_from("a,b,y", 300, [&](Index row) {
      const Index k = row % std::ssize(labels);
      return fmt::format("{},{},{}", static_cast<double>(k * 3 % 5) + random.normal() / 3,
                         static_cast<double>(k % 2) + random.normal() / 3, labels[k]);
    })));
  }
  CHECK_FALSE(guess(table_from("a,b,y", 1000, [&](Index /*row*/) {
    const Index a = random.below(6), b = random.below(6);
    return fmt::format("{},{},{}", a, b, a + b);
  })));
  CHECK_FALSE(guess(table_from("a,stars", 500, [&](Index /*row*/) {
    const double a = random.normal();
    return fmt::format("{},{}", a, std::clamp(std::round(3 + a + random.normal() / 2), 1.0, 5.0));
  })));
}

}  // namespace hf::test
