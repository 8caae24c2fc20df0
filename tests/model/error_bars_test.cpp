#include "tests/model/made_tables.hpp"

namespace hf::test {
namespace {

/// The share of the table's last column that lies within the interval.
double coverage_of(const Model& model, const Table& table, double share) {
  const Table answers = model.predict(table, {.interval = share});
  double inside = 0;
  for (Index row = 0; row < table.rows(); ++row) {
    const double target = table.number(row, table.cols() - 1);
    inside += answers.number(row, 1) <= target && target <= answers.number(row, 2) ? 1 : 0;
  }
  return inside / static_cast<double>(table.rows());
}

double deviation_at(const Model& model, const Matrix& row) {
  return model.predict(Table(row), {.has_deviation = true}).number(0, 1);
}

}  // namespace

TEST_CASE("intervals hold their share of new rows, whatever was held out") {
  const Table table(rows_of(smooth_truth, 1500, 3, 0.2, 1)), fresh(rows_of(smooth_truth, 2000, 3, 0.2, 2));
  for (const std::optional<double> fraction : {std::optional<double>(), {0.3}, {0.0}}) {
    const FittedModel fitted(table, {.hidden = {8}}, {fraction, {.max_updates = 25}});
    CHECK(coverage_of(fitted.model, fresh, 0.9) == near(0.9, 0.05));
    CHECK(coverage_of(fitted.model, fresh, 0.5) == near(0.5, 0.15));
    CHECK(coverage_of(fitted.model, fresh, 0.9999) > 0.995);
    CHECK(deviation_at(fitted.model, {{0, 0, 0}}) == near(0.2, 0.2));
  }
}

TEST_CASE("a linear model's error bars are those of least squares") {
  const Truth line = [](const double* x) { return 5 * x[0]; };
  const FittedModel fitted(Table(rows_of(line, 400, 1, 0.5, 1)), {.hidden = {0}}, {.validation_fraction = 0});
  // The inputs have a variance of 1/3, so the slope's is 3 / 400 of the noise's.
  const auto variance_at = [&](double x) { return std::pow(deviation_at(fitted.model, {{x}}), 2); };
  CHECK(variance_at(0) == near(0.25, 0.2));
  CHECK((variance_at(200) - variance_at(100)) / variance_at(0) == near(3e4 * 3 / 400, 0.15));
}

TEST_CASE("error bars widen away from the data, where there is also a notice") {
  const Table table(rows_of(smooth_truth, 200, 3, 0.05, 1));
  for (const ModelOptions& options : {ModelOptions{.hidden = {16}}, ModelOptions{}}) {
    const FittedModel fitted(table, options, {.training = {.max_updates = 60}});
    const double inside = deviation_at(fitted.model, {{0.2, 0.2, 0.2}});
    CHECK(fitted.log.find("far outside") == std::string::npos);
    const double beyond = deviation_at(fitted.model, {{0.2, 4, 0.2}});
    CHECK(beyond > 2 * inside);
    CHECK(deviation_at(fitted.model, {{0.2, 40, 0.2}}) > 3 * beyond);
    check_contains(fitted.log, {"column 2", "4 is far outside the training data"});
  }
}

TEST_CASE("just beyond the data and in a gap within it, the bars are as large as the errors") {
  const Truth wave = [](const double* x) { return std::sin(8 * x[0]); };
  Matrix numbers = rows_of(wave, 400, 1, 0.05, 1);
  for (Index row = 0; row < numbers.rows(); ++row)
    numbers(row, 1) = std::abs(numbers(row, 0)) < 0.3 ? NAN : numbers(row, 1);
  const FittedModel fitted(Table(numbers), {.hidden = {16}});
  CHECK(deviation_at(fitted.model, {{0.6}}) < 0.08);
  for (const double x : {-1.3, -0.1, 0.15, 1.2, 1.5})
    CHECK(std::abs(fitted.model.predict(Table(Matrix{{x}})).number(0, 0) - wave(&x)) <
          2.5 * deviation_at(fitted.model, {{x}}));
}

TEST_CASE("rows of next to no weight do not widen the bars") {
  Matrix numbers = rows_of([](const double* x) { return x[0]; }, 600, 2, 0.1, 1);
  for (Index row = 0; row < numbers.rows(); ++row) {
    numbers(row, 1) = row % 3 == 0 ? 1e-6 : 1;
    if (row % 3 == 0) numbers(row, 2) *= -3;
  }
  const FittedModel fitted(Table(numbers), {.hidden = {0}, .weights = "2"});
  const Table answers = fitted.model.predict(Table(Matrix{{0.5}}), {.interval = 0.9});
  CHECK(answers.number(0, 2) - answers.number(0, 1) == near(0.33, 0.25));
}

TEST_CASE("noise that grows with the target gets wider bars there") {
  Matrix numbers = rows_of([](const double* /*x*/) { return 0.0; }, 3000, 1, 1, 1);
  for (Index row = 0; row < numbers.rows(); ++row)
    numbers(row, 1) = 10 * numbers(row, 0) + std::exp(numbers(row, 0)) * numbers(row, 1);
  const FittedModel fitted(Table(numbers), {.hidden = {0}});
  for (const double x : {-0.8, 0.8}) CHECK(deviation_at(fitted.model, {{x}}) == near(std::exp(x), 0.25));
}

TEST_CASE("error bars are saved for each target, and lapse with the weights that they were made for") {
  const Table table(rows_of(smooth_truth, 80, 3, 0.1, 1), {"a", "b", "u", "v"});
  FittedModel fitted(table, {.targets = {"u", "v"}, .hidden = {4}}, {.training = {.max_updates = 5}});
  const PredictOptions both{0.8, true};
  const Table answers = fitted.model.predict(table, both),
              loaded = model_from_bytes(backend(), to_bytes(fitted.model)).predict(table, both);
  std::string names;
  for (Index col = 0; col < answers.cols(); ++col) {
    names += answers.name(col) + " ";
    CHECK(loaded.number(7, col) == answers.number(7, col));
  }
  CHECK(names == "u v u.low u.high u.std v.low v.high v.std ");
  check_rejected([&] { fitted.model.predict(table, {.interval = 90}); }, {"`interval`", "not 90"});

  std::vector<double> weights = fitted.model.network().parameters();
  weights[0] += 1;
  fitted.model.network().set_parameters(weights);
  check_rejected([&] { fitted.model.predict(table, both); }, {"no error bars"});
  check_rejected([&] { model_from_bytes(backend(), to_bytes(fitted.model)).predict(table, both); },
                 {"no error bars"});
}

TEST_CASE("models that cannot have error bars say why") {
  const Table pets = table_of("x,pet\n1,cat\n2,dog\n"), series(rows_of(smooth_truth, 30, 3, 0, 1));
  check_rejected([&] { LoggedModel(pets).model.predict(pets, {.interval = 0.9}); }, {"probabilities"});
  const FittedModel by_heart(series, {.hidden = {16}}, {0, {.max_updates = 5, .weight_decay = 0}});
  check_rejected([&] { by_heart.model.predict(series, {.interval = 0.9}); }, {"holds some rows out"});
  check_rejected([&] { LoggedModel(series, {.cell = Cell::gru}).model.predict(series, {.interval = 0.9}); },
                 {"feed-forward"});
}

TEST_CASE("each target is scored beside the trivial model") {
  const Table table = table_of("x,a,b\n0,1.5,10\n1,2.5,30\n2,3.5,10\n3,4.5,30\n");
  const FittedModel fitted(table, {.targets = {"a", "b"}, .hidden = {0}}, {.training = {.weight_decay = 0}});
  const std::vector<TargetScore> scores = fitted.model.evaluate(table).targets;
  CHECK(scores.at(0).name == "a");
  CHECK(scores.at(0).model < 1e-3);
  CHECK(scores.at(0).trivial == near(std::sqrt(1.25), 1e-9));
  CHECK(scores.at(1).model == near(std::sqrt(80), 1e-4));
  CHECK(scores.at(1).trivial == near(10, 1e-9));
  const Table pets = table_of("x,pet\n1,cat\n2,dog\n3,dog\n4,dog\n");
  CHECK(LoggedModel(pets).model.evaluate(pets).targets.at(0).trivial == 0.75);
}

}  // namespace hf::test
