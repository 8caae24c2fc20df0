#include <fmt/core.h>

#include "tests/model/made_tables.hpp"

namespace hf::test {
namespace {

const FitOptions exactly{.validation_fraction = 0, .training = {.weight_decay = 0}};

}  // namespace

TEST_CASE("a row counts by its weight, in training and in the scores") {
  for (const double unit : {1.0, 1e-50, 1e50}) {
    const Table table =
        table_of(fmt::format("x,y,w\n0,1.5,{}\n0,5.5,{}\n1,7.5,{}\n1,900,0\n", 3 * unit, unit, 4 * unit));
    const FittedModel fitted(table, {.hidden = {0}, .weights = "w"}, exactly);
    const Model loaded = model_from_bytes(backend(), to_bytes(fitted.model));
    const Table answers = loaded.predict(table_of("x\n0\n1\n"));
    CHECK(answers.number(0, 0) == near(2.5, 1e-3));
    CHECK(answers.number(1, 0) == near(7.5, 1e-3));
    CHECK(loaded.evaluate(table).rmse.value() == near(std::sqrt(12.0 / 8), 1e-3));
    CHECK(loaded.evaluate(table_of("x,y\n0,1.5\n0,5.5\n")).rmse.value() == near(std::sqrt(5), 1e-3));
  }
}

TEST_CASE("rows of weight 0 do not reach a default fit") {
  const Matrix rows = rows_of(smooth_truth, 120, 3, 0.05, 1);
  const Table table = table_from("a,b,c,w,y", 120, [&](Index k) {
    return fmt::format("{},{},{},{},{}", rows(k, 0), rows(k, 1), rows(k, 2), k % 4 == 0 ? 0 : 1 + k % 3,
                       k % 4 == 0 ? 2 : rows(k, 3));
  });
  const FittedModel fitted(table, {.weights = "w"}, {.training = {.max_updates = 60}});
  CHECK(fitted.rmse(Table(rows_of(smooth_truth, 200, 3, 0, 2), {"a", "b", "c", "y"})) < 0.15);
}

TEST_CASE("class weights shift the probabilities by their ratio") {
  const Table table = table_from(
      "x,answer", 40, [](Index row) { return fmt::format("{},{}", row % 2, row < 8 ? "yes" : "no"); });
  const auto chance_of_yes = [&](ModelOptions options) {
    options.hidden = {0};
    return FittedModel(table, options, exactly).model.predict(table).number(0, 2);
  };
  CHECK(chance_of_yes({}) == near(0.2, 1e-3));
  CHECK(chance_of_yes({.balances_classes = true}) == near(0.5, 1e-3));
  CHECK(chance_of_yes({.class_weights = {{"YES", 12}}}) == near(0.75, 1e-3));
}

TEST_CASE("weights that cannot be used are refused") {
  const auto rejects = [](const std::string& text, const ModelOptions& options,
                          const std::vector<std::string>& parts) {
    check_rejected([&] { FittedModel(table_of(text), options); }, parts);
  };
  rejects("x,w,y\n1,1,2.5\n2,-1,3\n", {.weights = "w"}, {"line 3", "0 or more"});
  rejects("x,w,y\n1,,2.5\n2,1,3\n", {.weights = "w"}, {"line 2", "0 or more"});
  rejects("x,w,y\n1,0,2.5\n2,0,3\n", {.weights = "w"}, {"every weight is 0"});
  rejects("x,w,y\n1,1,2.5\n2,1,3\n", {.targets = {"w"}, .weights = "w"}, {"both a target and the weights"});
  rejects("x,w,y\n1,1,2.5\n2,1,3\n", {.cell = Cell::gru, .weights = "w"}, {"feed-forward"});
  rejects("x,y\n1,2.5\n2,3\n", {.balances_classes = true}, {"for a classifier"});
  rejects("x,y\n1,cat\n2,dog\n", {.class_weights = {{"cow", 2}}}, {"'cow'", "cat, dog"});
  LoggedModel weighted(table_of("x,w,y\n1,1,2.5\n2,1,3\n"), {.weights = "w"});
  check_rejected([&] { fit(weighted.model, table_of("x,y\n1,2.5\n2,3\n")); }, {"no column 'w'"});
}

}  // namespace hf::test
