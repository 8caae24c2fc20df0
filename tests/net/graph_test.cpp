#include <algorithm>
#include <cmath>

#include "tests/net/custom_parts.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

void check_architecture_rejected(const Architecture& architecture, const std::vector<std::string>& parts,
                                 const NetworkOptions& options = {}) {
  check_rejected([&] { Network(backend(), architecture, options); }, parts);
}

}  // namespace

TEST_CASE("a layer weighs its sources side by side, and adds its addends before the activation") {
  // The list's order is that of the parameters, and need not be that of the sweep.
  Network net(backend(),
              {2,
               {{.width = 1, .activation = tanh(), .name = "b", .from = {"input", "a"}, .adds = {"a"}},
                {.width = 1, .activation = sine(), .name = "a", .from = {"input"}},
                {.width = 2, .name = "out", .from = {"b"}, .adds = {"input"}}}},
              {.dtype = DType::f64});
  net.set_parameters({0.1, 0.2, 0.3, 0.4, /* a */ 0.5, 0.6, 0.7, /* out */ 2, 3, 4, 5});
  const double x = 0.3, y = -0.8, a = std::sin(0.5 * x + 0.6 * y + 0.7);
  const double b = std::tanh(0.1 * x + 0.2 * y + 0.3 * a + 0.4 + a);
  const Matrix inputs{{x, y}};
  CHECK(relative_distance(net.predict(inputs), Matrix{{2 * b + 4 + x, 3 * b + 5 + y}}) < 1e-15);
  CHECK(layer_outputs(net, {inputs}, "a")(0, 0) == near(a, 1e-15));
  CHECK(net.tensors().front().name == "b.weight");
  CHECK(net.tensors().front().shape == std::vector<Index>{1, 3});
  CHECK(to_string(net.architecture()) ==
        "2 inputs; b: input, a -> 1 tanh (adds a); a: input -> 1 sine; out: b -> 2 linear (adds input); "
        "squared loss");
}

TEST_CASE("recurrent layers in parallel branches keep their own states, step by step or all at once") {
  const Network net(backend(),
                    {2,
                     {{.width = 3, .activation = tanh(), .cell = Cell::lstm, .name = "slow"},
                      {.width = 3,
                       .activation = soft_lif(),
                       .cell = Cell::elman,
                       .learns_initial_state = true,
                       .name = "fast",
                       .from = {"input", "slow"},
                       .adds = {"slow"}},
                      {.width = 1, .from = {"fast", "slow", "input"}}}},
                    {.dtype = DType::f64});
  const Matrix inputs = random_matrix(6, 2, 1), whole = net.predict(inputs);
  Matrix state = net.initial_state();
  REQUIRE(state.cols() == 9);
  CHECK(layer_outputs(net, {.inputs = inputs, .steps = 6}, "layers.2") == whole);
  check_rejected([&] { layer_outputs(net, {inputs}, "slow"); }, {"several steps"});
  for (Index step = 0; step < 6; ++step)
    CHECK(net.advance(Matrix{{inputs(step, 0), inputs(step, 1)}}, state)(0, 0) ==
          near(whole(step, 0), 1e-12));
}

TEST_CASE("spelling out a chain's names and sources changes nothing") {
  const Architecture plain = mlp({2, 3, 1});
  const Architecture spelled{2,
                             {{.width = 3, .activation = tanh(), .name = "layers.0", .from = {"input"}},
                              {.width = 1, .from = {"layers.0"}}}};
  CHECK(spelled == plain);
  CHECK(to_string(spelled) == "2 -> 3 tanh -> 1 linear, squared loss");
  CHECK(Network(backend(), spelled).parameters() == Network(backend(), plain).parameters());
}

TEST_CASE("each connection can have its own initialisation") {
  const Architecture architecture{50,
                                  {{.width = 30, .activation = tanh(), .cell = Cell::elman, .name = "a"},
                                   {.width = 40, .name = "b", .from = {"input", "a"}}}};
  const Network net(
      backend(), architecture,
      {.dtype = DType::f64,
       .initialization = {.scale = 3},
       .connections = {{"input", "b", {.scheme = Initialization::Scheme::sparse, .connections = 4}},
                       {"a", "a", {.spectral_radius = 0.25}}}});
  const std::vector<double> flat = net.parameters();
  double squares_from_a = 0;
  for (Index unit = 0; unit < 40; ++unit) {
    const double* row = &flat[net.weight_range(1).first + 80 * unit];
    CHECK(std::count(row, row + 50, 0.0) == 46);
    for (Index col = 50; col < 80; ++col) squares_from_a += row[col] * row[col];
  }
  CHECK(squares_from_a / (40 * 30) == near(9.0 / 80, 0.15));
  const ConstView recurrent(&flat[net.tensors()[1].range.first], 30, 30);
  CHECK(kernels::norm(net.backend(), recurrent) == near(0.25 * std::sqrt(30), 1e-12));

  check_architecture_rejected(architecture, {"no weights from 'b' to 'a'"}, {.connections = {{"b", "a"}}});
  check_architecture_rejected(architecture, {"no weights from 'b' to 'b'"}, {.connections = {{"b", "b"}}});
  check_architecture_rejected(architecture, {"'c', which does not exist", "input, a, b"},
                              {.connections = {{"c", "b"}}});
  check_architecture_rejected(architecture, {"twice"}, {.connections = {{"a", "b"}, {"a", "b"}}});
  check_architecture_rejected(architecture, {"scale", "-1"}, {.connections = {{"a", "b", {.scale = -1}}}});
}

TEST_CASE("a cycle is an error that names its layers, and no others") {
  const Architecture architecture{1,
                                  {{.width = 1, .name = "before"},
                                   {.width = 1, .name = "a", .from = {"before", "c"}},
                                   {.width = 1, .name = "b"},
                                   {.width = 1, .name = "c", .from = {"input"}, .adds = {"b"}},
                                   {.width = 1, .name = "after"}}};
  const std::string message = message_of([&] { Network(backend(), architecture); });
  check_contains(message, {"cycle", "'a'", "'b'", "'c'"});
  CHECK(message.find("before") == std::string::npos);
  CHECK(message.find("after") == std::string::npos);
  check_architecture_rejected({1, {{.width = 1, .name = "a", .from = {"a"}}}},
                              {"'a' reads 'a'", "needs a cell"});
}

TEST_CASE("names and shapes that do not fit are errors that name the layers") {
  const Layer a{.width = 3, .name = "a"};
  check_architecture_rejected({2, {a, {.width = 4, .name = "b", .adds = {"a"}}}},
                              {"layer 'b' has 4 units", "layer 'a', which has 3"});
  check_architecture_rejected({2, {a, {.width = 4, .adds = {"input"}}}},
                              {"layer 1 (from 0)", "the input, which has 2"});
  check_architecture_rejected({2, {a, {.width = 1, .name = "b", .from = {"x"}}}},
                              {"layer 'b' reads 'x'", "input, a, b"});
  check_architecture_rejected({2, {a, {.width = 1, .from = {"a", "a"}}}}, {"'a' twice"});
  check_architecture_rejected({2, {a, a}}, {"layers 0 and 1", "'a'"});
  check_architecture_rejected({2, {{.width = 1, .name = "input"}}}, {"layer 0", "named 'input'"});
  check_architecture_rejected({2, {a, {.width = 1, .from = {"input"}}}}, {"layer 'a' leads nowhere"});
  check_architecture_rejected(
      {3, {{.width = 3, .activation = tanh(), .cell = Cell::gru, .name = "g", .adds = {"input"}}}},
      {"layer 'g'", "gru"});
  const Network net(backend(), {2, {a}});
  check_rejected([&] { layer_outputs(net, {Matrix(1, 2)}, "b"); }, {"'b', which does not exist"});
}

TEST_CASE("a file whose custom parts are not given is an error that names each of them") {
  const Folder folder;
  const std::string path = folder.path("net");
  save(Network(backend(), {2, {{3, snake()}, {3, gated_ring()}, {1}}, cauchy_loss()}), path);
  check_rejected([&] { load_model(backend(), path); },
                 {path, "activation 'snake'", "activation 'ring'", "loss 'cauchy'"});
  const std::string message = message_of([&] { load_network(backend(), path, {{snake(), gated_ring()}}); });
  check_contains(message, {"loss 'cauchy'"});
  CHECK(message.find("snake") == std::string::npos);
  check_rejected([&] { load_network(backend(), path, {{snake(), snake()}}); }, {"'snake' is given twice"});
}

TEST_CASE("two different custom functions cannot share a name") {
  const auto leaky = [](double share) {
    return custom_activation("leaky", [=](double x) {
      return ActivationValue{x < 0 ? share * x : x, x < 0 ? share : 1};
    });
  };
  CHECK(Network(backend(), {1, {{2, leaky(0.1)}, {2, leaky(0.1)}}}).parameter_count() == 10);
  check_architecture_rejected({1, {{2, leaky(0.1)}, {2, leaky(0.2)}}}, {"both named 'leaky'"});
}

TEST_CASE("a custom part may have a built-in's name, and is never taken for it") {
  const Folder folder;
  const Activation doubling = custom_activation("tanh", [](double x) { return ActivationValue{2 * x, 2}; });
  CHECK(doubling != tanh());
  save(Network(backend(), mlp({1, 1, 1}, doubling)), folder.path("net"));
  check_rejected([&] { load_network(backend(), folder.path("net"), {{tanh()}}); },
                 {"custom activation 'tanh'"});
}

}  // namespace hf::test
