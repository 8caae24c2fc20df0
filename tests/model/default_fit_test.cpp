// What a fit with no options makes of the kinds of table that people bring.

#include <algorithm>
#include <bit>

#include "tests/model/made_tables.hpp"

namespace hf::test {
namespace {

/// Evenly spaced points of a curve, or with `shift` 0.5 those half way between them.
Table curve_of(double (*curve)(double), double high, Index points, double shift = 0) {
  Matrix numbers(shift > 0 ? points - 1 : points, 2);
  for (Index row = 0; row < numbers.rows(); ++row) {
    numbers(row, 0) = high * (static_cast<double>(row) + shift) / static_cast<double>(points - 1);
    numbers(row, 1) = curve(numbers(row, 0));
  }
  return Table(numbers);
}

Table repeated(const Matrix& rows, Index times) {
  Matrix all(rows.rows() * times, rows.cols());
  for (Index k = 0; k < times; ++k) std::ranges::copy(rows, &all(k * rows.rows(), 0));
  return Table(all);
}

}  // namespace

TEST_SUITE("slow") {
  TEST_CASE("a curve without noise is fitted precisely, however few its points") {
    const auto cube = [](double x) { return x * x * x; };
    for (const Index points : {9, 29})
      CHECK(FittedModel(curve_of(cube, 2, points)).rmse(curve_of(cube, 2, points, 0.5)) < 5e-3);
    const auto wave = [](double x) { return std::cos(x); };
    CHECK(FittedModel(curve_of(wave, 25, 45)).rmse(curve_of(wave, 25, 45, 0.5)) < 1e-2);
  }

  TEST_CASE("noise is not fitted, and a model of nothing else says so") {
    const Truth line = [](const double*x) { return 3 * x[0]; },
                nothing = [](const double* /*x*/) { return 0.0; };
    // A net that went through the points would be off by their noise, which is 1.
    double error = 0;
    for (const std::uint64_t seed : {1, 3, 4, 5})
      error += FittedModel(Table(rows_of(line, 24, 1, 1, seed))).rmse(Table(rows_of(line, 200, 1, 0, 2))) / 4;
    CHECK(error < 0.6);
    const FittedModel noise(Table(rows_of(nothing, 150, 4, 1, 3)));
    CHECK(noise.rmse(Table(rows_of(nothing, 200, 4, 0, 4))) < 0.3);
    check_contains(noise.log, {"no pattern held on unseen rows"});
  }

  TEST_CASE("the few inputs that matter are found among many") {
    const Truth bowl = [](const double* x) { return 2 * x[7] + 3 * x[20] * x[20]; };
    const FittedModel fitted(Table(rows_of(bowl, 300, 40, 0.2, 1)));
    CHECK(fitted.rmse(Table(rows_of(bowl, 300, 40, 0, 2))) < 0.15);
    double shares = 0;
    for (const EnsemblePart& part : fitted.outcome.ensemble) shares += part.share;
    CHECK(shares == near(1, 1e-12));
    CHECK(fitted.outcome.is_refitted);
    CHECK(fitted.outcome.validation.value().rmse.value() == near(0.23, 0.25));
  }
}

TEST_CASE("a truth table is learned whole") {
  for (const Index bits : {2, 5}) {
    Matrix numbers(Index{1} << bits, bits + 1);
    for (Index row = 0; row < numbers.rows(); ++row) {
      for (Index bit = 0; bit < bits; ++bit) numbers(row, bit) = (row >> bit & 1) == 1 ? 0.5 : -0.5;
      numbers(row, bits) = std::popcount(static_cast<unsigned>(row)) % 2;
    }
    for (const Index times : {1, 3}) CHECK(FittedModel(repeated(numbers, times)).outcome.train.accuracy == 1);
  }
}

TEST_CASE("rows that are given several times give the model of the rows given once") {
  const Matrix rows = rows_of(smooth_truth, 80, 3, 0.5, 1);
  const ModelOptions options{.hidden = {8}, .network = {.dtype = DType::f64}};
  const FitOptions brief{.training = {.max_updates = 20}};
  const FittedModel once(Table(rows), options, brief), thrice(repeated(rows, 3), options, brief);
  CHECK(thrice.outcome.validation.value().rmse.value() ==
        near(once.outcome.validation.value().rmse.value(), 1e-2));
  CHECK(thrice.outcome.validation.value().rows == once.outcome.validation.value().rows);
  check_contains(thrice.log, {"160 of 240 rows repeat"});
}

TEST_CASE("rows that are all but equal are held out together, so the validation score is honest") {
  const Matrix rows = rows_of(smooth_truth, 100, 3, 0.5, 1), jitter = random_matrix(300, 4, 2);
  Matrix copies(300, 4);
  for (Index k = 0; k < 1200; ++k) copies.data()[k] = rows.data()[k % 400] + 1e-5 * jitter.data()[k];
  for (const std::optional<double> fraction : {std::optional<double>(), {0.3}}) {
    const FittedModel fitted(Table(copies), {.hidden = {32, 32}}, {fraction, {.max_updates = 40}});
    CHECK(fitted.outcome.validation.value().rmse.value() > 0.45);
  }
}

TEST_CASE("rows that are equal by chance each count") {
  // One in five of the first kind say yes, and four in five of the second.
  const Table table = table_from("kind,answer", 400, [](Index row) {
    return std::string(row % 2 == 0 ? "a," : "b,") + ((row % 2 == 0) == (row / 2 % 5 == 0) ? "yes" : "no");
  });
  const FittedModel fitted(table, {.hidden = {0}});
  CHECK(fitted.model.predict(table).number(0, 2) == near(0.2, 0.15));
  CHECK(fitted.log.find("repeat") == std::string::npos);
}

TEST_CASE("an option that is about one net or one run gets that one net") {
  const Table table(rows_of(smooth_truth, 60, 3, 0.1, 1));
  const auto net_after = [&](const ModelOptions& model, FitOptions options) {
    options.training.max_updates = 3;
    const FittedModel fitted(table, model, options);
    CHECK(fitted.outcome.summary.updates == 3);
    return fitted.outcome.ensemble.empty() ? to_string(fitted.model.network().architecture()) : "chosen";
  };
  const std::string usual = "3 -> 64 tanh -> 64 tanh -> 1 linear, squared loss";
  CHECK(net_after({}, {}) == "chosen");
  CHECK(net_after({}, {.validation_fraction = 0.3}) == "chosen");
  CHECK(net_after({.hidden = {64, 64}}, {}) == usual);
  CHECK(net_after({.activation = tanh()}, {}) == usual);
  CHECK(net_after({.network = {.initialization = {.scale = 2}}}, {}) == usual);
  CHECK(net_after({}, {.validation_fraction = 0}) == usual);
  CHECK(net_after({}, {.training = {.weight_decay = 0.1}}) == usual);
  CHECK(net_after({}, {.training = {.frozen = {{0, 2}}}}) == usual);
  CHECK(net_after({}, {.training = {.method = Method::adam}}) == usual);
}

TEST_CASE("only the first fit chooses the net, and not if the weights have been set") {
  const Table table(rows_of(smooth_truth, 60, 3, 0.1, 1));
  const FitOptions brief{.training = {.max_updates = 120}};
  FittedModel fitted(table, {}, brief);
  const Architecture chosen = fitted.model.network().architecture();
  CHECK(fit(fitted.model, table, {.training = {.max_updates = 2}}).ensemble.empty());
  CHECK(fitted.model.network().architecture() == chosen);

  LoggedModel set(table);
  set.model.network().set_parameters(set.model.network().parameters());
  CHECK(fit(set.model, table, {.training = {.max_updates = 2}}).ensemble.empty());
}

TEST_CASE("while a fit tries nets, the model holds the one of each update") {
  const Table table(rows_of(smooth_truth, 60, 3, 0.1, 1));
  LoggedModel open(table);
  Index checked = 0;
  const auto compare = [&](const Update& update) {
    // The fold has 9 of the 60 rows.
    CHECK(open.model.evaluate(table).loss ==
          near((51 * update.loss + 9 * update.validation_loss.value()) / 60, 1e-3));
    checked += update.member == 2 ? 1 : 0;
    return checked < 2 ? Next::proceed : Next::stop;
  };
  CHECK(fit(open.model, table, {.training = {.callback = compare}}).summary.stop == StopReason::callback);
  CHECK(open.model.network().dtype() == DType::f32);
}

TEST_CASE("a fit that chooses its net passes the cross-check") {
  const Table table(rows_of(smooth_truth, 60, 3, 0.1, 1));
  Model model(backend({.cross_check = true}), table);
  const auto until_third = [](const Update& update) {
    return update.member < 2 ? Next::proceed : Next::stop;
  };
  CHECK(fit(model, table, {.training = {.cg = {.max_steps = 2}, .callback = until_third}}).train.loss < 0.4);
  CHECK(model.predict(table, {.interval = 0.5}).cols() == 3);
}

}  // namespace hf::test
