#include <algorithm>
#include <cmath>
#include <set>

#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

Table noisy_wave(Index rows) {
  Matrix numbers = random_matrix(rows, 3, 1);
  for (Index row = 0; row < rows; ++row)
    numbers(row, 2) = std::sin(2 * numbers(row, 0)) * numbers(row, 1) + numbers(row, 2) / 4;
  return Table(numbers);
}

std::vector<double> course_of(const Summary& summary) {
  std::vector<double> numbers{summary.loss, static_cast<double>(summary.kept_update),
                              static_cast<double>(summary.stop)};
  for (const Update& update : summary.history)
    numbers.insert(numbers.end(),
                   {update.loss, update.damping, update.weight_decay, static_cast<double>(update.products)});
  return numbers;
}

/// Runs once without a break, and once in pieces of `stride` updates that pass through a file. The pieces end
/// in turn at a limit, at the callback's wish, and as if the program were killed after a save from the
/// callback.
Summary check_pieces_give_the_same(const Table& table, const ModelOptions& shape, FitOptions options,
                                   Index stride) {
  const BackendHandle handle = backend();
  Model whole(handle, table, shape);
  Summary expected = fit(whole, table, options).summary;
  const Folder folder;
  const std::string path = folder.path("model");
  const bool limit_is_schedule = options.training.method == Method::adam;
  save(Model(handle, table, shape), path);
  options.training.is_resumable = true;
  for (Index end = stride; end < expected.updates; end += stride, options.training.resumes = true) {
    Model model = load_model(handle, path);
    const Index way = limit_is_schedule ? 1 + end / stride % 2 : end / stride % 3;
    FitOptions piece = options;
    if (way == 0) piece.training.max_updates = end;
    piece.training.callback = [&](const Update& update) {
      if (update.number == end && way == 2) save(model, path);
      return update.number == end && way > 0 ? Next::stop : Next::proceed;
    };
    REQUIRE(fit(model, table, piece).summary.updates == end);
    if (way != 2) save(model, path);
  }
  Model last = load_model(handle, path);
  CHECK(course_of(fit(last, table, options).summary) == course_of(expected));
  CHECK(last.network().parameters() == whole.network().parameters());
  // A run that has ended stays so.
  CHECK(course_of(fit(last, table, options).summary) == course_of(expected));
  CHECK(last.network().parameters() == whole.network().parameters());
  return expected;
}

}  // namespace

TEST_CASE("a default run gives the same bits however it is broken up, through all its stages") {
  std::set<Stage> stages;
  for (const Update& update : check_pieces_give_the_same(noisy_wave(150), {.hidden = {6}}, {}, 1).history)
    stages.insert(update.stage);
  CHECK(stages.size() == 3);
}

TEST_CASE("so does a fit that chooses its net" * doctest::test_suite("slow")) {
  const Summary summary = check_pieces_give_the_same(noisy_wave(40), {}, {}, 97);
  CHECK(std::ranges::max(summary.history, {}, &Update::member).member > 5);
  CHECK(summary.history.back().stage == Stage::more_cases);
}

TEST_CASE("so does a race of recurrent nets" * doctest::test_suite("slow")) {
  for (const ModelOptions& shape : {ModelOptions{.cell = Cell::automatic}, ModelOptions{.horizon = 1}}) {
    const Summary summary =
        check_pieces_give_the_same(noisy_wave(120), shape, {.training = {.cg = {.max_steps = 4}}}, 23);
    CHECK(std::ranges::max(summary.history, {}, &Update::member).member >= 4);
  }
}

TEST_CASE("the checkpoints of a fit that chooses its net hold the best net so far, in the model's type") {
  const Table table = noisy_wave(100);
  const BackendHandle handle = backend();
  Model model(handle, table);
  std::string file;
  const auto save_in_third_net = [&](const Update& update) {
    if (update.member == 2) file = to_bytes(model);
    return update.member == 2 ? Next::stop : Next::proceed;
  };
  fit(model, table, {.training = {.callback = save_in_third_net, .is_resumable = true}});
  Model saved = model_from_bytes(handle, file);
  CHECK(saved.network().dtype() == DType::f32);
  CHECK(saved.describe().find("sine") == std::string::npos);
  const TargetScore score = saved.evaluate(table).targets.at(0);
  CHECK(score.model < 0.7 * score.trivial);

  const std::vector<double> weights = saved.network().parameters();
  check_rejected([&] { fit(saved, noisy_wave(101), {.training = {.resumes = true}}); }, {"other data"});
  CHECK(saved.network().parameters() == weights);
}

TEST_CASE("every method, preconditioner and kind of net gives the same bits however it is broken up") {
  const Table table = noisy_wave(150);
  for (const TrainOptions& training : std::vector<TrainOptions>{
           {.weight_decay = 0},
           {.method = Method::classic},
           {.method = Method::adam},
           {.weight_decay = 0.01, .gradient_batch = 60, .frozen = {{3, 4}}},
           {.preconditioner = Preconditioner::none, .first_order = {.pretraining = 5}}}) {
    FitOptions options{0.2, training};
    options.training.max_updates = 14;
    check_pieces_give_the_same(table, {.hidden = {5}, .network = {.dtype = DType::f64}}, options, 2);
  }
  check_pieces_give_the_same(
      table, {.hidden = {4}, .cell = Cell::gru, .learns_initial_state = true},
      {.training = {.max_updates = 12, .truncation = 5, .structural_damping = 0.1}, .window = 10}, 2);
}

TEST_CASE("so does a run whose curvature batch grows" * doctest::test_suite("slow")) {
  const Summary summary = check_pieces_give_the_same(
      noisy_wave(9000), {.hidden = {24, 24}},
      {0, {.max_updates = 40, .weight_decay = 0, .preconditioner = Preconditioner::low_rank}}, 7);
  CHECK(summary.history[34].curvature_batch > summary.history.front().curvature_batch);
}

TEST_CASE("so does a run that begins on a part of its cases" * doctest::test_suite("slow")) {
  const Summary summary = check_pieces_give_the_same(noisy_wave(40'000), {.hidden = {8}},
                                                     {0, {.max_updates = 30, .weight_decay = 1e-5}}, 2);
  CHECK(summary.history.front().curvature_batch == 10'000 / 8);
  CHECK(summary.history.back().curvature_batch == 10'000);
}

TEST_CASE("so does a precise fit, whose preconditioner grows" * doctest::test_suite("slow")) {
  Matrix numbers = random_matrix(1500, 3, 1);
  for (Index row = 0; row < 1500; ++row) numbers(row, 2) = std::sin(2 * numbers(row, 0)) * numbers(row, 1);
  const Summary summary =
      check_pieces_give_the_same(Table(numbers), {.hidden = {24, 24}, .network = {.dtype = DType::f64}},
                                 {0, {.max_updates = 70, .weight_decay = 0}}, 2);
  CHECK(summary.loss < 1e-9);
}

TEST_CASE("a checkpoint from within a trial holds the weights that the trial has to beat") {
  const Table table = noisy_wave(150);
  const Folder folder;
  Model model(backend(), table, {.hidden = {6}});
  std::vector<double> before_trial;
  const auto save_in_trial = [&](const Update& update) {
    if (update.stage == Stage::first) before_trial = model.network().parameters();
    if (update.stage == Stage::trial) save(model, folder.path("model"));
    return update.stage == Stage::first ? Next::proceed : Next::stop;
  };
  fit(model, table, {0, {.callback = save_in_trial, .is_resumable = true}});
  CHECK(load_network(backend(), folder.path("model")).parameters() == before_trial);
}

TEST_CASE("a run whose limit comes within the trial says so, since more updates may change its result") {
  const Table table = noisy_wave(150);
  const auto run = [&](Index updates) {
    Model model(backend(), table, {.hidden = {6}});
    return fit(model, table, {0, {.max_updates = updates}}).summary;
  };
  const Summary whole = run(200);
  const auto first_of_trial = std::ranges::find(whole.history, Stage::trial, &Update::stage);
  REQUIRE(first_of_trial != whole.history.end());
  CHECK(run(first_of_trial->number).stop == StopReason::max_updates);
}

TEST_CASE("resuming with other data or options is an error that loses nothing") {
  const Table table = noisy_wave(60);
  Model model(backend(), table, {.hidden = {3}});
  check_rejected([&] { fit(model, table, {.training = {.resumes = true}}); }, {"no run to resume"});
  fit(model, table, {.training = {.max_updates = 4, .is_resumable = true}});
  const std::vector<double> weights = model.network().parameters();
  check_rejected([&] { fit(model, noisy_wave(61), {.training = {.resumes = true}}); }, {"other data"});
  check_rejected([&] { fit(model, table, {.training = {.cg = {.max_steps = 3}, .resumes = true}}); },
                 {"another `cg.max_steps`"});
  check_rejected([&] { fit(model, table, {.training = {.max_updates = 3, .resumes = true}}); },
                 {"has had 4 updates"});
  CHECK(model.network().parameters() == weights);
  CHECK(fit(model, table, {.training = {.max_updates = 6, .resumes = true}}).summary.history.size() == 6);
  model.network().set_parameters(weights);
  check_rejected([&] { fit(model, table, {.training = {.resumes = true}}); }, {"no run to resume"});
}

// It was written after update 34, on the CPU, so on a GPU this is also a checkpoint from the other backend.
TEST_CASE("a checkpoint of format 1 keeps its history, and goes on from its weights") {
  const BackendHandle handle = backend();
  const Table table = read_table("tests/io/format1-checkpoint.csv");
  Model resumed = load_model(handle, "tests/io/format1-checkpoint.safetensors");
  const Summary summary = fit(resumed, table,
                              {.training = {.max_updates = 200,
                                            .preconditioner = Preconditioner::kronecker,
                                            .cg = {.max_steps = 4},
                                            .resumes = true}})
                              .summary;
  REQUIRE(summary.updates > 36);
  const Update &last_stored = summary.history[33], &first_new = summary.history[34];
  // The stored updates are facts of the file. Of the new ones, only what any sound solver gives is checked.
  CHECK(last_stored.loss == near(0.18627, 1e-5));
  CHECK(first_new.stage == last_stored.stage);
  CHECK(first_new.products > last_stored.products);
  CHECK(first_new.loss <= last_stored.loss);
  CHECK(first_new.loss == near(last_stored.loss, 0.1));
  CHECK(first_new.damping == near(last_stored.damping, 1.5));
}

TEST_CASE("a checkpoint from this backend goes on on the CPU") {
  const Table table = noisy_wave(100);
  const Folder folder;
  Model model(backend(), table, {.hidden = {4}, .network = {.dtype = DType::f64}});
  fit(model, table, {.training = {.max_updates = 5, .is_resumable = true}});
  save(model, folder.path("model"));
  Model moved = load_model(make_backend({.device = Device::cpu}), folder.path("model"));
  const FitOptions more{.training = {.max_updates = 8, .resumes = true}};
  CHECK(fit(moved, table, more).summary.loss == near(fit(model, table, more).summary.loss, 1e-7));
}

}  // namespace hf::test
