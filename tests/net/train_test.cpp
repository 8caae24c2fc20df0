#include <algorithm>
#include <array>
#include <cmath>

#include "hf/core/backend/factories.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

using Vector = std::vector<double>;

/// One weight and one bias, for y = scale * (2 x + 3) at x = 1, 2, 3.
struct Line {
  Network net;
  Vector x{1, 2, 3}, y{5, 7, 9};

  explicit Line(DType dtype, const Vector& start = {0, 0}, double scale = 1)
      : net(backend(), mlp({1, 1}), {.dtype = dtype}) {
    net.set_parameters(start);
    for (double& target : y) target *= scale;
  }

  Summary train(const TrainOptions& options = {}) { return hf::train(net, {x, y}, options); }
};

/// Noisy enough for a wide net to overfit.
struct Noisy {
  Matrix inputs, targets;

  Noisy(Index rows, std::uint64_t seed)
      : inputs(random_matrix(rows, 2, seed)), targets(random_matrix(rows, 1, seed + 100)) {
    for (Index row = 0; row < rows; ++row)
      targets(row, 0) = 0.3 * targets(row, 0) + std::sin(inputs(row, 0)) * inputs(row, 1);
  }

  Dataset data() const { return {inputs, targets}; }
};

constexpr std::array all_preconditioners{Preconditioner::none, Preconditioner::diagonal,
                                         Preconditioner::kronecker, Preconditioner::low_rank};

double tolerance(DType dtype) { return dtype == DType::f32 ? 1e-4 : 1e-9; }

}  // namespace

TEST_CASE("the first step solves the damped Gauss-Newton system") {
  for_both_types([](DType dtype) {
    for (const Preconditioner preconditioner : all_preconditioners) {
      Line line(dtype);
      line.train({.max_updates = 1,
                  .preconditioner = preconditioner,
                  .damping = {.initial = 1},
                  .cg = {.backtracking = false, .gain_tolerance = 0}});
      CHECK(relative_distance(line.net.parameters(), Vector{25.0 / 11, 27.0 / 22}) < tolerance(dtype) / 100);
    }
    Line line(dtype);
    line.train({.max_updates = 1, .preconditioner = Preconditioner::none, .damping = {.initial = 1}});
    CHECK(relative_distance(line.net.parameters(), Vector{25.0 / 11, 27.0 / 22}) < tolerance(dtype) / 100);
  });
}

TEST_CASE("at the solution, there is a zero step and convergence") {
  for_both_types([](DType dtype) {
    Line line(dtype, {2, 3});
    const Summary summary = line.train();
    CHECK(summary.stop == StopReason::converged);
    CHECK(summary.updates == 1);
    CHECK(summary.history[0].step_length == 0);
    CHECK(summary.loss == 0);
    CHECK(line.net.parameters() == Vector{2, 3});
  });
}

TEST_CASE("the solution scales with the targets") {
  for_both_types([](DType dtype) {
    for (const double scale : {1e-12, 1.0, 1e12}) {
      for (const Preconditioner preconditioner : all_preconditioners) {
        CAPTURE(scale);
        Line line(dtype, {0, 0}, scale);
        CHECK(line.train({.preconditioner = preconditioner}).stop == StopReason::converged);
        CHECK(relative_distance(line.net.parameters(), Vector{2 * scale, 3 * scale}) < tolerance(dtype));
      }
    }
  });
}

TEST_CASE("frozen parameters keep their bits, and the others solve the smaller problem") {
  for_both_types([](DType dtype) {
    for (const Preconditioner preconditioner : all_preconditioners) {
      Line line(dtype);
      // With next to no damping, one step gets there only if the mask is inside the solve.
      line.train({.max_updates = 1,
                  .frozen = {line.net.bias_range(0)},
                  .preconditioner = preconditioner,
                  .damping = {.initial = 1e-12}});
      CHECK(line.net.parameters()[0] == near(23.0 / 7, tolerance(dtype)));
      CHECK(line.net.parameters()[1] == 0);
    }
    Line decayed(dtype, {0, 0.75});
    decayed.train({.weight_decay = 1, .frozen = {{1, 1}}});
    CHECK(decayed.net.parameters()[1] == 0.75);
    CHECK(Line(dtype).train({.frozen = {{0, 2}}}).stop == StopReason::converged);
  });
}

TEST_CASE("weight decay gives the ridge solution, and stays out of the reported loss") {
  Line line(DType::f64);
  const Summary summary = line.train({.weight_decay = 1});
  CHECK(summary.stop == StopReason::converged);
  CHECK(relative_distance(line.net.parameters(), Vector{25.0 / 11, 27.0 / 22}) < 1e-7);
  CHECK(summary.loss == near(mean_loss(line.net, {line.x, line.y}), 1e-14));
}

TEST_CASE("on XOR the loss stays finite and never rises") {
  const Matrix inputs{{0, 0}, {0, 1}, {1, 0}, {1, 1}}, targets{{0}, {1}, {1}, {0}};
  for_both_types([&](DType dtype) {
    for (const Loss& loss : {squared_loss(), logistic_loss()}) {
      Network net(backend(), mlp({2, 4, 1}, tanh(), loss), {.dtype = dtype});
      double previous = mean_loss(net, {inputs, targets});
      // A run that converges is started again, so that all 500 updates are made.
      for (Index done = 0; done < 500;) {
        const Summary summary = train(net, {inputs, targets}, {.max_updates = 500 - done});
        done += summary.updates;
        for (const Update& update : summary.history) {
          REQUIRE(update.loss <= previous);
          REQUIRE(std::isfinite(update.damping + update.reduction_ratio));
          previous = update.loss;
        }
      }
      CHECK(previous < 1e-10);
      CHECK(std::ranges::all_of(net.parameters(), [](double w) { return std::isfinite(w); }));
    }
  });
}

TEST_CASE("a trial step that overflows is shortened") {
  for_both_types([](DType dtype) {
    Network net(backend({.cross_check = true}), {1, {{1, exponential()}}}, {.dtype = dtype});
    net.set_parameters({0, 0});
    const Summary summary = train(net, {Vector{1}, Vector{2000}});
    CHECK(summary.history[0].step_length < 0.01);
    CHECK(net.parameters()[0] + net.parameters()[1] == near(std::log(2000), 1e-6));
  });
}

TEST_CASE("backtracking returns to an earlier iterate when the last has gone too far") {
  const Noisy problem(40, 1);
  const auto first_update = [&](bool backtracking) {
    Network net(backend(), mlp({2, 16, 16, 1}), {.dtype = DType::f64});
    return train(net, problem.data(),
                 {.max_updates = 1,
                  .preconditioner = Preconditioner::none,
                  .damping = {.initial = 1e-7},
                  .cg = {.backtracking = backtracking}})
        .history[0];
  };
  const Update with = first_update(true), without = first_update(false);
  CHECK(with.chosen_cg_step < with.cg_steps);
  CHECK(without.chosen_cg_step == without.cg_steps);
  CHECK(with.reduction_ratio > without.reduction_ratio);
}

TEST_CASE("one logistic output is a binary classifier") {
  const Vector x{-2, -1, 1, 2}, y{0, 0, 1, 1};
  Network net(backend(), mlp({1, 1}, tanh(), logistic_loss()));
  train(net, {x, y}, {.max_updates = 20});
  CHECK(relative_distance(net.predict(x), y) < 0.01);
}

TEST_CASE("early stopping keeps the weights that did best on validation") {
  const Noisy training(30, 1), validation(100, 2);
  Network net(backend(), mlp({2, 32, 1}));
  std::vector<Vector> weights{net.parameters()};
  const auto keep = [&](const Update&) {
    weights.push_back(net.parameters());
    return Next::proceed;
  };
  const Summary summary = train(net, training.data(), validation.data(), {.patience = 7, .callback = keep});
  const Update& best = *std::ranges::min_element(summary.history, {}, &Update::validation_loss);
  CHECK(summary.stop == StopReason::early_stopping);
  CHECK(summary.kept_update == best.number);
  CHECK(summary.updates == best.number + 7);
  CHECK(net.parameters() == weights[best.number]);
  CHECK(summary.validation_loss == best.validation_loss);
  CHECK(summary.loss == best.loss);
}

TEST_CASE("each limit ends the run with its own reason") {
  const auto at_three = [](const Update& update) { return update.number == 3 ? Next::stop : Next::proceed; };
  const auto outcome = [](const TrainOptions& options) {
    const Summary summary = Line(DType::f64).train(options);
    CHECK(summary.updates == std::ssize(summary.history));
    return std::pair{summary.stop, summary.updates};
  };
  CHECK(outcome({.max_updates = 0}) == std::pair{StopReason::max_updates, Index{0}});
  CHECK(outcome({.max_updates = 2}) == std::pair{StopReason::max_updates, Index{2}});
  CHECK(outcome({.max_seconds = 0}) == std::pair{StopReason::max_seconds, Index{0}});
  CHECK(outcome({.callback = at_three}) == std::pair{StopReason::callback, Index{3}});

  const Summary summary = Line(DType::f64).train({.target_loss = 1e-3});
  CHECK(summary.stop == StopReason::target_loss);
  CHECK(summary.loss <= 1e-3);
  CHECK(summary.history[summary.updates - 2].loss > 1e-3);
}

TEST_CASE("sampled batches train, depend on the seed, and give the same bits for the same seed") {
  const Noisy problem(2000, 1);
  const auto run = [&](std::uint64_t seed, const BackendOptions& backend_options = {}) {
    Network net(backend(backend_options), mlp({2, 12, 1}));
    const Summary summary = train(
        net, problem.data(),
        {.max_updates = 25, .seed = seed, .gradient_batch = 800, .curvature_batch = 200, .chunk_size = 300});
    CHECK(summary.loss < 0.06);  // The noise alone is 0.045.
    return net.parameters();
  };
  const Vector first = run(1);
  CHECK(run(1) == first);
  CHECK(run(1, {.graphs = false}) == first);
  CHECK(run(2) != first);
  run(1, {.matmul = MatMulKernel::tiled, .cross_check = true});
}

TEST_CASE("a very wide net on few rows trains in memory that is linear in its parameters" *
          doctest::test_suite("slow")) {
  class Metered : public BackendWrapper {
   public:
    using BackendWrapper::BackendWrapper;
    void* allocate(std::size_t bytes) override {
      total += bytes;
      return inner().allocate(bytes);
    }
    std::size_t total = 0;
  };
  const auto metered =
      std::make_shared<Metered>(device() == Device::gpu ? make_gpu_backend({}) : make_cpu_backend(0));
  Network net(BackendAccess::wrap(metered, {}), mlp({45120, 300, 3}, tanh(), softmax_loss()));
  std::vector<int> labels(38);
  for (int row = 0; row < 38; ++row) labels[row] = row % 3;
  const Summary summary = train(net, {random_matrix(38, 45120, 1), labels}, {.max_updates = 3});
  CHECK(summary.loss < 0.1);
  CHECK(metered->total < 32 * sizeof(float) * net.parameter_count());
}

TEST_CASE("an impossible option is an error that names the field and its value") {
  const auto rejects = [](const TrainOptions& options, const std::vector<std::string>& parts) {
    check_rejected([&] { Line(DType::f32).train(options); }, parts);
  };
  rejects({.max_updates = -1}, {"max_updates", "-1"});
  rejects({.max_seconds = NAN}, {"max_seconds", "nan"});
  rejects({.weight_decay = -0.5}, {"weight_decay", "-0.5"});
  rejects({.gradient_batch = 0}, {"gradient_batch", "0"});
  rejects({.gradient_batch = 2, .curvature_batch = 3}, {"`curvature_batch` is 3", "`gradient_batch`, 2"});
  rejects({.frozen = {{1, 2}}}, {"frozen", "2 in all"});
  rejects({.damping = {.initial = 0}}, {"damping.initial", "0"});
  rejects({.damping = {.minimum = 2, .maximum = 1}}, {"`damping.minimum` is 2"});
  rejects({.cg = {.max_steps = 0}}, {"cg.max_steps", "0"});
  rejects({.cg = {.warm_start = 1.5}}, {"cg.warm_start", "1.5"});
  rejects({.cg = {.gain_tolerance = -1}}, {"cg.gain_tolerance", "-1"});
  rejects({.preconditioner_batch = 0}, {"preconditioner_batch", "0"});
  rejects({.first_order = {.learning_rate = 0}}, {"first_order.learning_rate", "0"});
  rejects({.first_order = {.momentum = 1}}, {"first_order.momentum", "not 1"});
  rejects({.first_order = {.batch = 0}}, {"first_order.batch", "0"});
  rejects({.first_order = {.pretraining = -2}}, {"first_order.pretraining", "-2"});
}

TEST_CASE("tiny weights give the fit that weights of 1 give, or an error where they would vanish") {
  const Matrix inputs{{0}, {1}, {2}}, targets{{1}, {3}, {5}};
  const auto fitted = [&](double weight, DType dtype, bool of_outputs) {
    Network net(backend(), mlp({1, 1}), {.dtype = dtype});
    const std::vector<double> weights(of_outputs ? 1 : 3, weight);
    Dataset data{inputs, targets};
    (of_outputs ? data.output_weights : data.weights) = weights;
    train(net, data, {.weight_decay = 0});
    return net.parameters();
  };
  for (const bool of_outputs : {false, true}) {
    CHECK(relative_distance(fitted(1e-29, DType::f32, of_outputs), std::vector<double>{2, 1}) < 1e-4);
    CHECK(relative_distance(fitted(1e-99, DType::f64, of_outputs), std::vector<double>{2, 1}) < 1e-4);
    check_rejected([&] { fitted(1e-46, DType::f32, of_outputs); }, {"about 1e-46", "f32"});
    check_rejected([&] { fitted(1e-200, DType::f64, of_outputs); }, {"about 1e-200", "f64"});
  }
}

TEST_CASE("a layer that does not learn its bias keeps it at 0, also after a file") {
  Architecture shape = rnn({2, 3, 1}, Cell::lstm);
  shape.layers[0].learns_bias = false;
  Network net = std::move(model_from_bytes(backend(), to_bytes(Network(backend(), shape))).network());
  const Matrix inputs = random_matrix(40, 2, 1), targets = random_matrix(40, 1, 2);
  train(net, {.inputs = inputs, .targets = targets, .steps = 4}, {.max_updates = 3});
  for (const ParameterTensor& tensor : net.tensors())
    CHECK((net.parameters()[tensor.range.first + tensor.range.count / 3] == 0) ==
          tensor.name.starts_with("layers.0.bias"));
}

}  // namespace hf::test
