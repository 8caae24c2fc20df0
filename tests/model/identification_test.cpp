#include <cmath>

#include <fmt/core.h>

#include "hf/core/backend/transfer.hpp"
#include "hf/model/series/memory.hpp"
#include "hf/model/series/series.hpp"
#include "hf/model/series/windows.hpp"
#include "hf/plan/recurrent_candidates.hpp"
#include "tests/model/made_tables.hpp"

namespace hf::test {
namespace {

/// The columns u and y of y = sensor(x), where x <- pole x + u, and x begins at `start`.
Matrix record_of(
    double pole, Index rows, std::uint64_t seed, double start = 0,
    const std::function<double(double)>& sensor = [](double x) { return x; }) {
  Matrix record = random_matrix(rows, 2, seed);
  for (Index row = 0; row < rows; ++row) record(row, 1) = sensor(start = pole * start + record(row, 0));
  return record;
}

Table table_of_record(const Matrix& record) { return Table(record, {"u", "y"}); }

/// The same record, without its outputs from that row on.
Table known_until(Matrix record, Index end) {
  for (Index row = end; row < record.rows(); ++row) record(row, 1) = NAN;
  return table_of_record(record);
}

/// Stops within the first heat, which is that of the linear net.
const FitOptions brief{.training = {.callback = [](const Update& update) {
                         return update.member == 0 && update.number < 25 ? Next::proceed : Next::stop;
                       }}};

}  // namespace

TEST_CASE("a system's memory follows its slowest pole, and a running sum has no end" *
          doctest::test_suite("host")) {
  const SystemMemory quick = system_memory({record_of(0.5, 4000, 1)}),
                     slow = system_memory({record_of(0.98, 4000, 1)});
  CHECK(quick.steps < 20);
  CHECK(slow.steps > 100);
  CHECK(slow.steps < 500);
  CHECK(!slow.integrates);
  CHECK(!system_memory({record_of(0.9975, 600, 1, 0, [](double x) { return x / 10; })}).integrates);
  CHECK(system_memory({record_of(1, 4000, 1, 0, [](double x) { return x / 30; })}).integrates);
}

TEST_CASE("a model finds its state from the outputs of the warm-up, and reads no later one" *
          doctest::test_suite("slow")) {
  const FittedModel fitted(table_of_record(record_of(0.95, 1000, 1)),
                           {.cell = Cell::automatic, .warm_up = 5});
  const Matrix record = record_of(0.95, 300, 2, 6);
  const Table informed = fitted.model.predict(table_of_record(record)),
              warmed = fitted.model.predict(known_until(record, 5)),
              blind = fitted.model.predict(known_until(record, 0));
  for (const Index row : {5, 6, 299}) CHECK(warmed.number(row, 0) == informed.number(row, 0));
  CHECK(std::abs(informed.number(6, 0) - record(6, 1)) < 0.3 * std::abs(blind.number(6, 0) - record(6, 1)));

  // Without any outputs, the start is soon forgotten.
  Matrix inputs(300, 1);
  for (Index row = 0; row < 300; ++row) inputs(row, 0) = record(row, 0);
  const Table simulated = fitted.model.predict(Table(inputs, {"u"}));
  CHECK(simulated.number(299, 0) == blind.number(299, 0));
  CHECK(std::abs(simulated.number(299, 0) - record(299, 1)) < 0.1);
}

TEST_CASE("a warm-up that is shorter than the memory is lengthened, and a short record's windows overlap") {
  const Table table = table_of_record(record_of(0.97, 3000, 1));
  const FittedModel fitted(table, {.cell = Cell::automatic, .warm_up = 5}, {.training = {.max_updates = 0}});
  check_contains(fitted.log, {"remembers longer than the warm-up of 5"});
  const Cuts cuts = choose_cuts(ModelAccess::preprocessing(fitted.model),
                                encode_series(fitted.model, TableData::of(table), Targets::needed), {});
  CHECK(std::pow(0.97, static_cast<double>(cuts.lead)) < 0.1);
  CHECK(cuts.overlap == 2);
  CHECK(fitted.model.evaluate(table).rows == 2995);
}

TEST_CASE("a running sum is learned by its changes, and goes on from the level of the warm-up") {
  const FittedModel fitted(table_of_record(record_of(1, 1000, 1)), {.cell = Cell::automatic}, brief);
  check_contains(fitted.log, {"'y'", "sums up its inputs"});
  CHECK(fitted.rmse(table_of_record(record_of(1, 400, 2, 500))) < 0.1);
  CHECK(LoggedModel(table_of_record(record_of(1, 1000, 1)), {.cell = Cell::automatic, .integrates = false})
            .log.find("sums up") == std::string::npos);
}

TEST_CASE("separate runs of a sum each begin at their own level") {
  const Matrix record = record_of(1, 2400, 1);
  const Table table = table_from(
      "run,u,y", 2400, [&](Index k) { return fmt::format("{},{},{}", k / 300, record(k, 0), record(k, 1)); });
  CHECK(FittedModel(table, {.cell = Cell::automatic, .sequence = "run"}, brief).rmse(table) < 0.1);
}

TEST_CASE("a dead time is found, and the net gets the input of that long ago") {
  const auto delayed = [](std::uint64_t seed) {
    Matrix record = record_of(0.7, 1000, seed);
    for (Index row = 1000; row-- > 0;) record(row, 1) = row >= 70 ? record(row - 70, 1) : 0;
    return table_of_record(record);
  };
  const FittedModel fitted(delayed(1), {.cell = Cell::automatic}, brief);
  check_contains(fitted.log, {"follows 'u' about 69 steps later"});
  CHECK(model_from_bytes(backend(), to_bytes(fitted.model)).evaluate(delayed(2)).rmse.value() < 0.15);
  CHECK(dead_times({record_of(0.7, 1000, 1)}) == std::vector<Index>{0});
}

TEST_CASE("a longer warm-up than that of the training leaves the free run as it is") {
  const Table table = table_of_record(record_of(0.9, 300, 1));
  FittedModel fitted(table, {.cell = Cell::automatic}, {.training = {.max_updates = 3}});
  const double before = fitted.model.predict(table).number(101, 0);
  fitted.model.set_warm_up(100);
  CHECK(fitted.model.predict(table).number(101, 0) == before);
}

TEST_CASE("a system's model and a forecast come back from their files whole") {
  const Table table = table_from("day,u,y", 300, [record = record_of(1, 300, 1)](Index k) {
    return fmt::format("{},{},{}", 2 * k, record(k, 0), record(k, 1) + (k % 6 == 0 ? 1e-3 : 0));
  });
  for (const ModelOptions& options : {ModelOptions{.cell = Cell::automatic, .integrates = true},
                                      ModelOptions{.hidden = {3}, .horizon = 2}}) {
    const FittedModel saved(table, options, {.training = {.max_updates = 2}});
    const Model loaded = model_from_bytes(backend(), to_bytes(saved.model));
    const PredictOptions form{.is_future = options.horizon > 0};
    const Table expected = saved.model.predict(table, form), answers = loaded.predict(table, form);
    for (Index col = 0; col < expected.cols(); ++col)
      CHECK(answers.number(expected.rows() - 1, col) == expected.number(expected.rows() - 1, col));
    CHECK(to_bytes(loaded) == to_bytes(saved.model));
  }
}

TEST_CASE("one long sequence among many short ones is not padded, and counts by its rows") {
  const Matrix record = record_of(0.5, 6000, 1);
  const Table table = table_from("run,u,y", 6000, [&](Index k) {
    return fmt::format("{},{},{}", std::min<Index>(k / 5, 1000), record(k, 0), record(k, 1));
  });
  const ModelOptions options{.hidden = {3}, .network = {.dtype = DType::f64}, .sequence = "run"};
  const Model model(backend(), table, options);
  const CaseSource cases =
      windows_of(encode_series(model, TableData::of(table), Targets::needed), {}, {}, true);
  REQUIRE(cases.further.size() == 1);
  CHECK(cases.data.inputs.rows + cases.further.front().inputs.rows == 6000);

  const FittedModel fitted(table, options, {0, {.max_updates = 3, .weight_decay = 0}});
  CHECK(fitted.outcome.summary.loss == near(fitted.outcome.train.loss, 1e-9));
  CHECK(fitted.outcome.train.loss < 0.3 * model.evaluate(table).loss);
}

TEST_CASE("a linear layer's poles are kept within the unit circle") {
  Network net(backend(), rnn({1, 1, 1}, Cell::elman, linear()), {.dtype = DType::f64});
  const ParameterRange weights = net.weight_range(0);
  for (const auto& [pole, stable] : {std::pair{-0.9, -0.9}, {-1.2, -1.0}}) {
    std::vector<double> flat = net.parameters();
    flat[weights.first + weights.count - 1] = pole;
    net.set_parameters(flat);
    stabilise_linear_layers(net);
    flat[weights.first + weights.count - 1] = stable;
    CHECK(relative_distance(net.parameters(), flat) < 1e-5);
  }
}

TEST_CASE("a race of recurrent nets passes the cross-check, and keeps to a memory budget") {
  const Table table = table_of_record(record_of(0.5, 120, 1));
  for (const BackendOptions& machine :
       {BackendOptions{.cross_check = true}, BackendOptions{.memory_budget = 6e7}}) {
    Model model(backend(machine), table, {.cell = Cell::automatic});
    const auto until_third = [](const Update& update) {
      return update.member < 2 ? Next::proceed : Next::stop;
    };
    const Fit outcome = fit(model, table, {.training = {.cg = {.max_steps = 2}, .callback = until_third}});
    CHECK(outcome.train.loss < 0.05);
  }
}

TEST_CASE("the default race identifies a Wiener system from a short record" * doctest::test_suite("slow")) {
  const auto saturate = [](double x) { return std::tanh(x / 2); };
  const FittedModel fitted(table_of_record(record_of(0.8, 600, 1, 0, saturate)), {.cell = Cell::automatic});
  // The best linear model is off by 0.1.
  CHECK(fitted.rmse(table_of_record(record_of(0.8, 500, 2, 0, saturate))) < 3e-3);
  CHECK(fitted.outcome.is_refitted);
  CHECK(fitted.outcome.ensemble.size() == 1);
}

}  // namespace hf::test
