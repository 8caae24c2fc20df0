// Whatever the memory budget, the results are the same, and the memory stays within it.

#include "tests/net/random_problem.hpp"
#include "tests/net/results.hpp"
#include "tests/support/memory_meter.hpp"

namespace hf::test {
namespace {

void set_budget(const BackendHandle& handle, std::optional<double> bytes) {
  BackendAccess::allowance(handle).given_memory = bytes;
}

/// As the error about a budget of one byte names it.
double least_budget(const BackendHandle& handle, const std::function<void()>& call) {
  set_budget(handle, 1);
  const std::string message = message_of(call);
  check_contains(message, {"the memory budget is", "raise it"});
  return 1e6 * std::stod(message.substr(message.find("need ") + 5));
}

}  // namespace

TEST_CASE("random nets have the same loss and derivatives a case at a time") {
  const BackendHandle handle = backend();
  for (std::uint64_t seed = 0; seed < 25; ++seed) {
    INFO("seed ", seed);
    const RandomProblem problem(seed);
    const Network net = problem.network(handle);
    const Results whole(net, problem.data);
    const auto outputs = [&] {
      return layer_outputs(net, problem.data, problem.architecture.layers.back().name);
    };
    const Matrix whole_outputs = outputs();
    BackendAccess::allowance(handle).usual_memory = 1;
    Results(net, problem.data).check_against(whole, 1e-12);
    CHECK(relative_distance(outputs(), whole_outputs) < 1e-12);
    BackendAccess::allowance(handle).usual_memory = 1e9;
  }
}

TEST_CASE("training gives the same weights whether the cases and their traces are kept or not") {
  const Wave wave(300), other(50, 5);
  const BackendHandle handle = backend();
  for (const TrainOptions& options : varied_options()) {
    const auto weights = [&] {
      Network net(handle, mlp({3, 5, 1}, tanh(), huber_loss(0.5)), {.dtype = DType::f64});
      train(net, wave.data(), other.data(), options);
      return net.parameters();
    };
    set_budget(handle, {});
    const std::vector<double> expected = weights();
    const double least = least_budget(handle, weights);
    for (const double more : {0.0, 15e3, 50e3}) {
      set_budget(handle, least + more);
      CHECK(relative_distance(weights(), expected) < 1e-9);
    }
  }
}

TEST_CASE("a product in chunks of two sizes is the whole one, in each math") {
  const Matrix inputs = random_matrix(1001, 150, 1), targets = random_matrix(1001, 40, 2);
  for (const auto& [math, tolerance] :
       {std::pair{Math::exact, 1e-5}, {Math::tf32, 3e-3}, {Math::bf16, 2e-2}}) {
    const BackendHandle handle = backend({.math = math});
    if (handle.math() != math) continue;
    const Network net(handle, mlp({150, 400, 130, 40}));
    const std::vector<double> direction = net.parameters();
    const auto product = [&] { return Curvature(net, {inputs, targets}).gauss_newton_product(direction); };
    const std::vector<double> whole = product();
    set_budget(handle, least_budget(handle, product) + 4e6);
    CHECK(relative_distance(product(), whole) < tolerance);
  }
}

TEST_CASE("training stays within its budget, on data that is larger" * doctest::test_suite("slow")) {
  constexpr Index rows = 60'000, steps = 20;
  const Matrix inputs = random_matrix(rows, 30, 1), targets = random_matrix(rows, 2, 2);
  const auto [meter, handle] = make_metered_backend({.device = device(), .graphs = graphs_are_allowed()});
  for (const Architecture& shape :
       {mlp({30, 40, 2}), mlp({30, 20, 20, 2}, gelu()), rnn({30, 12, 2}, Cell::lstm)}) {
    set_budget(handle, {});
    Network net(handle, shape, {.dtype = DType::f64});
    const bool has_memory = shape.layers.front().cell != Cell::none;
    const auto run = [&] {
      train(net, {.inputs = inputs, .targets = targets, .steps = has_memory ? steps : 1},
            {.max_updates = 7, .cg = {.max_steps = 2}, .preconditioner_batch = 20, .is_resumable = true});
    };
    const double least = least_budget(handle, run);
    for (const double more : {2e6, 40e6}) {
      set_budget(handle, least + more);
      meter->forget_peak();
      const auto before = static_cast<double>(meter->peak());
      run();
      CHECK(static_cast<double>(meter->peak()) - before <= least + more);
    }
  }
}

TEST_CASE("a bad value is found before training, even if the data is not kept") {
  Wave wave(300);
  wave.inputs(287, 1) = INFINITY;
  const BackendHandle handle = backend();
  BackendAccess::allowance(handle).usual_memory = 1;
  Network net(handle, mlp({3, 1}));
  check_rejected([&] { train(net, wave.data(), {.max_updates = 0, .gradient_batch = 1}); },
                 {"training data", "row 287, column 1"});
  check_rejected([] { backend({.memory_budget = 0}); }, {"memory_budget", "above 0"});
}

TEST_CASE("a chunk size that the budget cannot hold is refused") {
  const Wave wave(5000);
  const BackendHandle handle = backend();
  Network net(handle, mlp({3, 20, 1}));
  TrainOptions options{.max_updates = 1, .preconditioner_batch = 20};
  const auto run = [&] { train(net, wave.data(), options); };
  set_budget(handle, least_budget(handle, run) + 1e5);
  options.chunk_size = 10;
  run();
  options.chunk_size = 5000;
  check_rejected(run, {"memory budget", "chunk_size"});
}

}  // namespace hf::test
