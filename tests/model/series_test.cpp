#include "hf/model/series/series.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "hf/model/split.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

double wave(Index row) { return 50 + 20 * std::sin(2 * std::numbers::pi * static_cast<double>(row) / 11); }

Table waves(Index rows) {
  Matrix numbers(rows, 2);
  for (Index row = 0; row < rows; ++row) {
    numbers(row, 0) = 1700 + static_cast<double>(row);
    numbers(row, 1) = wave(row);
  }
  return Table(numbers, {"year", "level"});
}

/// Interleaved sequences of 3 to 5 steps, whose target is the sum of their own inputs so far.
Table running_sums(Index count) {
  const Matrix noise = random_matrix(5, count, 1);
  std::vector<double> sums(count);
  std::string text = "x,name,sum\n";
  for (Index step = 0; step < 5; ++step) {
    for (Index k = 0; k < count; ++k) {
      if (step >= 3 + k % 3) continue;
      text += std::to_string(noise(step, k)) + ",run" + std::to_string(k) + "," +
              std::to_string(sums[k] += noise(step, k)) + "\n";
    }
  }
  return table_of(text);
}

Split split_of(const Table& table, const ModelOptions& options, double fraction) {
  const Model model(backend(), table, options);
  return split_in_time(encode_series(model, TableData::of(table), Targets::needed),
                       ModelAccess::preprocessing(model), {.validation_fraction = fraction});
}

}  // namespace

TEST_CASE("a forecast's last row continues the series, in its own units") {
  for (const Index window : {0, 20}) {
    const Table table = waves(200);
    Model model(backend(), table, {.hidden = {6}, .horizon = 3});
    check_contains(model.describe(),
                   {"next 3 rows", "level so far", "season of 11 steps", "4 -> 6 gru -> 3"});
    const Fit outcome = fit(
        model, table,
        {.training = {.max_updates = 30, .weight_decay = 1e-6, .cg = {.max_steps = 40}}, .window = window});
    CHECK(outcome.validation.value().rmse.value() < 0.5);
    const Table forecast = model.predict(table);
    REQUIRE(forecast.rows() == 200);
    for (Index ahead = 1; ahead <= 3; ++ahead) {
      CHECK(forecast.name(ahead - 1) == "level+" + std::to_string(ahead));
      CHECK(forecast.number(199, ahead - 1) == near(wave(199 + ahead), 0.02));
    }
    // No row's forecast depends on a later row.
    CHECK(model.predict(waves(50)).number(49, 2) == near(forecast.number(49, 2), 1e-6));
    if (window == 0) CHECK(outcome.summary.loss == near(outcome.train.loss, 1e-3));
  }
}

TEST_CASE("every training target of a series comes before every validation target") {
  constexpr Index horizon = 4;
  const Split split = split_of(waves(111), {.horizon = horizon, .warm_up = 10}, 0.2);
  const auto target_rows = [](const Encoded& part) {
    std::vector<Index> rows;
    for (Index row = 0; row < 111; ++row) {
      for (Index col = 0; col < horizon; ++col) {
        if (!std::isnan(part.targets(row, col))) rows.push_back(row + 1 + col);
      }
    }
    const auto [first, last] = std::ranges::minmax(rows);
    return std::pair(first, last);
  };
  CHECK(target_rows(split.training) == std::pair<Index, Index>(11, 90));
  CHECK(target_rows(split.validation.value()) == std::pair<Index, Index>(91, 110));
}

TEST_CASE("validation takes the last of many sequences whole, and the end of each of a few") {
  const auto held_out = [](const Table& table, double fraction) {
    std::string names;
    for (const Index row :
         split_of(table, {.sequence = "name"}, fraction).validation.value().rows_with_a_target())
      names += table.text(row, 1).back();
    return names;
  };
  CHECK(held_out(running_sums(10), 0.2) == "89898988");
  CHECK(held_out(running_sums(3), 0.2) == "012");
}

TEST_CASE("series that run side by side are all cut at the same moment for a forecast") {
  std::string text = "day,shop,sales\n";
  for (Index day = 0; day < 30; ++day) {
    for (Index shop = 0; shop < std::min<Index>(day + 1, 10); ++shop)
      text += std::to_string(day) + "," + std::to_string(shop) + "," + std::to_string(wave(day)) + "\n";
  }
  const Table table = table_of(text);
  const Split split = split_of(table, {.sequence = "shop", .horizon = 1}, 0.2);
  CHECK(split.training.inputs.cols() == BaselineRun::signal_count);
  CHECK(table.number(split.training.rows_with_a_target().back(), 0) == 23);
  CHECK(table.number(split.validation.value().rows_with_a_target().front(), 0) == 24);
}

TEST_CASE("a file sorted by class has each class in its validation sequences") {
  std::string text = "id,x,kind\n";
  for (int k = 0; k < 10; ++k)
    text += std::to_string(k) + ",1,\n" + std::to_string(k) + (k < 5 ? ",2,a\n" : ",3,b\n");
  CHECK(split_of(table_of(text), {.sequence = "id"}, 0.2).validation.value().rows_with_a_target() ==
        RowList{9, 19});
}

TEST_CASE("the notices count sequences, by all the digits of their names, and say when windows are cut") {
  const auto notices = [](const std::string& text, const ModelOptions& options) {
    std::string log;
    const Table table = table_of(text);
    Model model(make_backend({.device = device(), .log = [&](std::string_view line) { log += line; }}), table,
                options);
    fit(model, table, {.training = {.max_updates = 0}});
    return log;
  };
  check_contains(
      notices("id,x,y\n9007199254740993001,1,2.5\n9007199254740993001,2,1\n9007199254740993002,1,2\n",
              {.sequence = "id", .warm_up = 1}),
      {"2 sequences of 1 to 2 rows", "1 end within the warm-up"});

  check_contains(notices("id,x,y\na,1,2.5\na,2,1\nA,1,2\n", {.sequence = "id"}),
                 {"line 4", "'A' is a sequence of its own"});

  std::string dense = "x,y\n", sparse = dense;
  for (Index row = 0; row < 1100; ++row) {
    dense += std::to_string(wave(row)) + "," + std::to_string(wave(row + 1)) + "\n";
    sparse += std::to_string(wave(row)) + (row % 100 == 99 ? "," + std::to_string(wave(row)) + "\n" : ",\n");
  }
  check_contains(notices(dense, {.cell = Cell::elman}), {"5 windows of 200 steps", "warm-up of 50"});
  CHECK(notices(sparse, {.cell = Cell::elman}).find("windows") == std::string::npos);
}

TEST_CASE("a time is left out even with gaps, and a ramp is kept") {
  std::string text = "month,volts,y\n";
  for (const Index row : {0, 1, 2, 91, 92, 95, 96, 97})
    text +=
        std::to_string(202010 + row) + "," + std::to_string(row) + ".5," + std::to_string(wave(row)) + "\n";
  check_contains(Model(backend(), table_of(text), {.horizon = 1}).describe(),
                 {"inputs:   volts, y so far", "in the order of month"});
}

TEST_CASE("rows with one value form one sequence, wherever they lie, and keep their places in the answer") {
  const Table table = running_sums(40);
  Model model(backend(), table, {.hidden = {4}, .cell = Cell::elman, .sequence = "name"});
  const Fit outcome =
      fit(model, table, {.training = {.max_updates = 40, .weight_decay = 1e-6, .cg = {.max_steps = 30}}});
  CHECK(outcome.train.rows + outcome.validation.value().rows == table.rows());
  CHECK(outcome.summary.validation_loss.value() == near(outcome.validation->loss, 1e-3));

  for (const char* text : {"NAME,x\na,1\nb,-1\na,0.5\nb,1\n", "1,7\n-1,8\n0.5,7\n1,8\n"}) {
    const Table sums = model.predict(table_of(text));
    const std::array expected{1.0, -1.0, 1.5, 0.0};
    for (Index row = 0; row < 4; ++row) CHECK(std::abs(sums.number(row, 0) - expected.at(row)) < 0.1);
  }
  check_rejected([&] { model.predict(table_of("x\n1\n")); }, {"no column 'name'"});
}

TEST_CASE("a sequence may have one class, at its last step") {
  std::string text = "id,x,sign\n";
  for (int k = 0; k < 20; ++k) {
    const std::string id = std::to_string(k);
    text += id + (k % 2 == 0 ? ",1,\n" : ",-1,\n") + id + ",0,\n" + id +
            (k % 2 == 0 ? ",0,plus\n" : ",0,minus\n");
  }
  const Table table = table_of(text);
  Model model(backend(), table, {.hidden = {3}, .cell = Cell::lstm, .sequence = "id"});
  const Fit outcome = fit(model, table, {.training = {.max_updates = 15}});
  CHECK(outcome.train.rows == 20);
  CHECK(outcome.train.accuracy == 1);
  CHECK(model.predict(table).text(5, 0) == "minus");
}

TEST_CASE("a recurrent model comes back from its file whole") {
  const Table table = running_sums(4);
  for (const Cell cell : {Cell::elman, Cell::leaky, Cell::gru, Cell::lstm}) {
    Model saved(backend(), table,
                {.hidden = {3, 2},
                 .cell = cell,
                 .sequence = "name",
                 .horizon = 2,
                 .warm_up = 1,
                 .learns_initial_state = true});
    fit(saved, table, {.training = {.max_updates = 2}});
    const Folder folder;
    save(saved, folder.path("model"));
    const Model loaded = load_model(backend(), folder.path("model"));
    CHECK(loaded.network().architecture() == saved.network().architecture());
    CHECK(loaded.network().parameters() == saved.network().parameters());
    CHECK(loaded.describe() == saved.describe());
    CHECK(loaded.evaluate(table).rmse == saved.evaluate(table).rmse);
  }
}

TEST_CASE("mistakes with series are errors that name their cause") {
  const auto build = [](const Table& table, const ModelOptions& options) {
    return [=] { Model(backend(), table, options); };
  };
  check_rejected(build(waves(9), {.cell = Cell::gru}), {"no input", "horizon"});
  check_rejected(build(waves(9), {.horizon = 9}), {"horizon of 9", "has 9"});
  check_rejected(build(waves(9), {.horizon = -1}), {"horizon", "-1"});
  check_rejected(build(waves(9), {.warm_up = 2}), {"warm_up", "cell"});
  check_rejected(build(waves(9), {.loss = softmax_loss(), .horizon = 1}), {"squared"});
  check_rejected(build(waves(9), {.sequence = "year", .horizon = 1}),
                 {"'year'", "different value in every row"});
  check_rejected(build(waves(9), {.targets = {"2"}, .sequence = "level"}),
                 {"both a target and the sequence"});
  check_rejected(build(waves(9), {.network = {.initialization = {.spectral_radius = 1}}}),
                 {"spectral_radius", "cell"});
  check_rejected(build(table_of("id,x,y\na,1,2\n,3,4.5\n"), {.sequence = "id"}),
                 {"line 3", "sequence is missing"});

  Model plain(backend(), waves(9)), late(backend(), waves(9), {.horizon = 1, .warm_up = 8});
  check_rejected([&] { fit(plain, waves(9), {.window = 3}); }, {"window", "cell"});
  check_rejected([&] { fit(late, waves(9)); }, {"warm-up of 8"});
  check_rejected([&] { late.predict(table_of("Day,level\n9,1\n8,2\n6,1\n5,2\n4,1\n3,2\n2,1\n")); },
                 {"'Day'", "counts down"});
  check_rejected([&] { late.predict(table_of("level\n1\n\n3\n")); }, {"line 3 is blank", "NA"});
  late.network() = Network(backend(), rnn({1, 2, 3}));
  check_rejected([&] { late.predict(waves(9)); }, {"does not fit its columns"});
}

}  // namespace hf::test
