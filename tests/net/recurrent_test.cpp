#include <algorithm>
#include <cmath>
#include <numeric>

#include "hf/core/base/host_algebra.hpp"
#include "tests/net/recurrent_nets.hpp"
#include "tests/net/reference_rnn.hpp"

namespace hf::test {
namespace {

Matrix expected_outputs(const Network& net, const double* inputs, Index steps) {
  const std::vector<double> flat = net.parameters();
  Matrix outputs(steps, net.architecture().layers.back().width);
  double* next = outputs.data();
  for (const Values& row :
       reference_run(net.architecture(), Values(flat.begin(), flat.end()), inputs, steps).outputs) {
    for (const Complex& value : row) *next++ = value.real();
  }
  return outputs;
}

/// Each target is the input of two steps before.
struct Echo {
  Echo(Index cases, Index step_count, std::uint64_t seed)
      : steps(step_count), inputs(random_matrix(cases * steps, 1, seed)), targets(cases * steps, 1) {
    for (Index row = 2; row < inputs.rows(); ++row) targets(row, 0) = inputs(row - 2, 0) / 4;
  }
  operator Dataset() const { return {.inputs = inputs, .targets = targets, .steps = steps, .warm_up = 2}; }

  Index steps;
  Matrix inputs, targets;
};

}  // namespace

TEST_CASE("a recurrent net predicts one sequence, however many chunks it takes") {
  for (const Index steps : {1, 7, 20000}) {
    const Network net = random_net(steps < 100 ? mixed_stack() : rnn({2, 2, 2}, Cell::leaky));
    const Matrix inputs = random_matrix(steps, 2, 1);
    CHECK(relative_distance(net.predict(inputs), expected_outputs(net, inputs.data(), steps)) < 1e-12);
  }
}

TEST_CASE("advancing step by step, or many sequences at once, gives the same outputs") {
  constexpr Index sequences = 3, steps = 5;
  const Network net = random_net(mixed_stack());
  const Matrix inputs = random_matrix(sequences * steps, 2, 1);
  Matrix together = net.initial_state(sequences), stepwise = together;
  CHECK(together.cols() == 4 + 3 + 2 + 2);
  const Matrix outputs = net.advance(inputs, together);
  for (Index k = 0; k < sequences; ++k) {
    CHECK(relative_distance({outputs.data() + k * steps * 2, steps, 2},
                            expected_outputs(net, inputs.data() + k * steps * 2, steps)) < 1e-12);
  }
  for (Index t = 0; t < steps; ++t) {
    const auto at_step = [&](const Matrix& all) {
      return ConstView(all.data() + t * 2, sequences, 2, steps * 2);
    };
    CHECK(relative_distance(net.advance(at_step(inputs), stepwise), at_step(outputs)) < 1e-12);
  }
  CHECK(relative_distance(stepwise, together) < 1e-12);

  const Matrix many = random_matrix(6000 * 3, 2, 2);
  Matrix states = net.initial_state(6000);
  const Matrix all = net.advance(many, states);
  CHECK(relative_distance({all.end() - 6, 3, 2}, expected_outputs(net, many.end() - 6, 3)) < 1e-12);
}

TEST_CASE("a feed-forward net advances with a state of no columns") {
  const Network net = random_net(mlp({2, 3, 1}));
  const Matrix inputs = random_matrix(4, 2, 1);
  Matrix state = net.initial_state(2);
  CHECK(net.advance(inputs, state) == net.predict(inputs));
}

TEST_CASE("tensors have PyTorch's names, shapes and order") {
  const Network net(backend(), rnn({3, 5, 2}, Cell::lstm));
  const std::vector<ParameterTensor> tensors = net.tensors();
  std::string list;
  for (const ParameterTensor& tensor : tensors)
    list += tensor.name + ":" + std::to_string(tensor.range.first) + " ";
  CHECK(list ==
        "layers.0.weight_ih:0 layers.0.weight_hh:60 layers.0.bias_ih:160 layers.0.bias_hh:180 "
        "layers.1.weight:200 layers.1.bias:210 ");
  CHECK(tensors[1].shape == std::vector<Index>{20, 5});
  CHECK(net.weight_range(0).count == 160);
  CHECK(net.bias_range(0).first == 160);
  CHECK(net.bias_range(0).count == 40);
  CHECK(net.parameters()[165] == 1);
}

TEST_CASE("each recurrent matrix starts with the spectral radius that was asked for") {
  constexpr Index n = 20;
  for (const bool orthogonal : {true, false}) {
    const Initialization initialization{.scheme = Initialization::Scheme::sparse,
                                        .connections = 4,
                                        .spectral_radius = 1.1,
                                        .orthogonal = orthogonal};
    const Network net(backend(), rnn({1, n, 1}, Cell::gru),
                      {.dtype = DType::f64, .initialization = initialization});
    const std::vector<double> flat = net.parameters();
    for (Index gate = 0; gate < 3; ++gate) {
      Matrix square(n, n);
      std::copy_n(&flat[net.tensors()[1].range.first + gate * n * n], n * n, square.begin());
      CHECK(spectral_radius(square) == near(1.1, 1e-5));
      CHECK(std::ranges::count(square, 0.0) == (orthogonal ? 0 : n * (n - 4)));
      if (orthogonal) CHECK(kernels::norm(net.backend(), square) == near(1.1 * std::sqrt(n), 1e-12));
    }
  }
}

TEST_CASE("windows score each step after the warm-up exactly once") {
  std::vector<double> times(23), targets(23);
  std::iota(times.begin(), times.end(), 0);
  for (Index t = 0; t < 23; ++t) targets[t] = t >= 8 && t < 14 ? NAN : 100 + times[t];
  const Dataset windows = sequences({{times, targets}, {{times.data(), 2, 1}, {targets.data(), 2, 1}}},
                                    {.window = 5, .warm_up = 3});
  CHECK(windows.lengths.rows == 3);
  CHECK(windows.steps == 8);
  CHECK(static_cast<const double*>(windows.inputs.data)[windows.steps] == 10);

  // The outputs are all 0, so the loss adds up the squares of the scored targets.
  Network net(backend(), rnn({1, 1, 1}), {.dtype = DType::f64});
  net.set_parameters(std::vector<double>(6));
  double squares = 0;
  for (Index t = 3; t < 23; ++t) squares += std::isnan(targets[t]) ? 0 : targets[t] * targets[t];
  CHECK(mean_loss(net, windows) == near(squares / 2 / 3, 1e-12));
  CHECK(mean_loss(net, sequences({{times, targets}}, {.warm_up = 3})) == near(squares / 2, 1e-12));
}

TEST_CASE("each cell learns to echo its input, on sampled batches and with longer validation sequences") {
  const Echo training(40, 10, 1), validation(3, 50, 2);
  for (const Cell cell : all_cells) {
    Architecture architecture = rnn({1, 6, 1}, cell);
    if (cell == Cell::leaky) architecture.layers[0].time_constants = {1.5};
    Network net(backend(), architecture);
    const double before = mean_loss(net, validation);
    const Summary summary = train(net, training, validation,
                                  {.max_updates = 25,
                                   .gradient_batch = 30,
                                   .curvature_batch = 20,
                                   .chunk_size = 7,
                                   .cg = {.max_steps = 30},
                                   .structural_damping = 0.01});
    CHECK_MESSAGE(summary.validation_loss.value() < before / 100, std::string(to_string(cell)));
    CHECK(summary.validation_loss.value() == near(mean_loss(net, validation), 1e-5));
  }
}

TEST_CASE("a sampled sequence keeps its own length and initial state") {
  // The net copies its state to its output, so the loss is 0 only if they stay together.
  Network net(backend(), rnn({1, 1, 1}, Cell::elman, linear()), {.dtype = DType::f64});
  net.set_parameters({0, 1, 0, 0, 1, 0});
  const std::vector<double> inputs(8), targets{1, 9, 2, 2, 3, 9, 4, 4}, states{1, 2, 3, 4};
  const std::vector<int> lengths{1, 2, 1, 2};
  const Summary summary =
      train(net, {inputs, targets, {}, 2, lengths, 0, states}, {.max_updates = 6, .gradient_batch = 2});
  for (const Update& update : summary.history) CHECK(update.loss == 0);
}

TEST_CASE("recurrent training passes the cross-check, and gives the same bits with and without it") {
  const auto run = [](const BackendOptions& options) {
    Network net = random_net(mixed_stack(), DType::f32, backend(options));
    train(net, {.inputs = random_matrix(24, 2, 1), .targets = random_matrix(24, 2, 2), .steps = 6},
          {.max_updates = 2,
           .preconditioner = Preconditioner::diagonal,
           .cg = {.max_steps = 3},
           .truncation = 4,
           .structural_damping = 0.1});
    if (options.cross_check) check_contains(net.backend().cross_check_report(), {"scan", "0 mismatches"});
    return net.parameters();
  };
  CHECK(run({.cross_check = true}) == run({}));
}

TEST_CASE("a scan over the grid, and one in single steps, run inside the CG loop" *
          doctest::test_suite("gpu")) {
  for (const Index cases : {4, 2000}) {
    const auto losses = [&](bool graphs) {
      Network net(backend({.graphs = graphs}), rnn({1, 300, 1}));
      const Echo data(cases, 4, 1);
      const double before = mean_loss(net, data);
      return std::pair(before, train(net, data, {.max_updates = 2, .cg = {.max_steps = 3}}).loss);
    };
    const auto [before, after] = losses(true);
    CHECK(after < before / 2);
    CHECK(after == losses(false).second);
  }
}

TEST_CASE("mistakes with recurrent nets are errors that name their cause") {
  const auto build = [](const Layer& layer) { return [=] { Network(backend(), {1, {layer}}); }; };
  check_rejected(build({2, relu(), Cell::gru}), {"layer 0", "must be tanh"});
  check_rejected(build({3, tanh(), Cell::leaky, {2, 3}}), {"3 units", "has 2"});
  check_rejected(build({3, tanh(), Cell::leaky, {0.5}}), {"0.5", "1 step or more"});
  check_rejected(build({3, tanh(), Cell::elman, {2}}), {"only leaky"});
  check_rejected(build({3, tanh(), Cell::none, {}, true}), {"not recurrent"});
  check_rejected([] { rnn({1, 1}); }, {"hidden layer"});

  Network net(backend(), rnn({1, 2, 1})), plain(backend(), mlp({1, 1}));
  const std::vector<double> x{1, 2, 3, 4}, gap{1, NAN, 3, 4};
  check_rejected([&] { train(net, {.inputs = gap, .targets = gap, .steps = 4}); }, {"input in row 1"});
  check_rejected([&] { train(net, {.inputs = x, .targets = x, .steps = 2, .warm_up = 2}); },
                 {"warm_up", "2 steps"});
  check_rejected([&] { train(net, {.inputs = x, .targets = x, .steps = 2, .initial_states = x}); },
                 {"2 x 2", "4 x 1"});
  check_rejected([&] { train(net, {x, x}, {.truncation = -1}); }, {"truncation", "-1"});
  check_rejected([&] { train(net, {x, x}); }, {"no memory", "sequences()"});
  check_rejected([] { rnn({1, 2, 1}, Cell::none); }, {"needs a cell"});
  check_rejected(
      [&] {
        train(plain, {x, x}, {.structural_damping = 1});
      },
      {"structural_damping", "no recurrent layer"});
  check_rejected([&] { sequences({{x, x}}, {.warm_up = 4}); }, {"warm-up of 4"});
  check_rejected([&] { sequences({{x, x}, {x, {x.data(), 3, 1}}}); }, {"series 1", "4 rows", "3 of targets"});
  Matrix three = net.initial_state(3), narrow(1, 1);
  check_rejected([&] { net.advance(x, three); }, {"4 rows", "3 sequences"});
  check_rejected([&] { net.advance(x, narrow); }, {"state must be 1 x 2"});
}

}  // namespace hf::test
