#include <algorithm>
#include <array>
#include <numeric>

#include "tests/net/computed.hpp"
#include "tests/net/reference_net.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

Matrix reference_predictions(const Network& net, const Matrix& inputs) {
  const std::vector<double> flat = net.parameters();
  Matrix outputs(inputs.rows(), net.architecture().layers.back().width);
  for (Index row = 0; row < inputs.rows(); ++row) {
    std::ranges::copy(reference_outputs(net.architecture(), flat, inputs.data() + row * inputs.cols()),
                      &outputs(row, 0));
  }
  return outputs;
}

std::vector<double> weights_of(const Network& net, Index layer) {
  const std::vector<double> flat = net.parameters();
  const auto [first, count] = net.weight_range(layer);
  return {flat.begin() + first, flat.begin() + first + count};
}

double mean_square(const std::vector<double>& values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
         static_cast<double>(values.size());
}

}  // namespace

TEST_CASE("the flat parameters are in PyTorch's order") {
  Network net(backend(), mlp({3, 2, 1}, relu()));
  const std::vector<double> flat{1, 2, 3, 4, 5, 6, 0.5, -100, 10, 20, 7};
  net.set_parameters(flat);
  CHECK(net.parameters() == flat);
  CHECK(net.predict(Matrix{{1, 0, 1}, {0, 30, 0}}) == Matrix{{52}, {1612}});
  CHECK(net.bias_range(0).first == 6);
  CHECK(net.weight_range(1).first == 8);
  CHECK(net.weight_range(1).count == 2);
}

TEST_CASE("every output is written and right, at any width and batch") {
  for (const std::vector<Index>& widths :
       {std::vector<Index>{19, 128, 64, 32, 12}, {16, 128, 64, 32, 3}, {19, 512, 256, 128, 12}}) {
    const Network net(backend(), mlp(widths));
    const Matrix inputs = random_matrix(1024, widths.front(), 1),
                 expected = reference_predictions(net, inputs);
    for (const Index batch : {1, 63, 1024}) {
      std::vector<float> outputs(batch * widths.back(), NAN);
      const View view(outputs.data(), batch, widths.back());
      net.predict({inputs.data(), batch, inputs.cols()}, view);
      CHECK(relative_distance(view, {expected.data(), batch, expected.cols()}) < 2e-6);
    }
  }
}

TEST_CASE("prediction takes no rows, or more than one chunk of them") {
  const Network net(backend(), mlp({2, 3, 2}), {.dtype = DType::f64});
  const Matrix inputs = random_matrix(40000, 2, 1);
  CHECK(relative_distance(net.predict(inputs), reference_predictions(net, inputs)) < 1e-14);
  CHECK(net.predict(Matrix(0, 2)).rows() == 0);
}

TEST_CASE("with a softmax or logistic loss, predictions are probabilities") {
  Network classes(backend(), mlp({1, 2}, tanh(), softmax_loss())),
      flags(backend(), mlp({1, 2}, tanh(), logistic_loss()));
  for (Network* net : {&classes, &flags}) net->set_parameters({0, 0, std::log(3.0), 0});
  CHECK(relative_distance(classes.predict(Matrix{{5}}), Matrix{{0.75, 0.25}}) < 1e-6);
  CHECK(relative_distance(flags.predict(Matrix{{5}}), Matrix{{0.75, 0.5}}) < 1e-6);
}

TEST_CASE("initial weights follow their scheme and their seed") {
  using Scheme = Initialization::Scheme;
  const BackendHandle handle = backend();
  const Architecture architecture{200, {{100, tanh()}, {200, relu()}, {4, linear()}}};
  const auto make = [&](Initialization initialization, std::uint64_t seed = 0) {
    return Network(handle, architecture, {.seed = seed, .initialization = initialization});
  };
  CHECK(make({}).parameters() == make({}).parameters());
  CHECK(make({}).parameters() != make({}, 1).parameters());
  CHECK(make({}).parameters() == Network(make_backend({.device = Device::cpu}), architecture).parameters());

  for (const Scheme scheme : {Scheme::gaussian, Scheme::uniform}) {
    const Network net = make({.scheme = scheme, .scale = 3});
    CHECK(mean_square(weights_of(net, 0)) == near(9.0 / 200, 0.05));
    CHECK(mean_square(weights_of(net, 1)) == near(9 * 2.0 / 100, 0.05));
    CHECK((std::ranges::max(weights_of(net, 0)) <= 3 * std::sqrt(3.0 / 200)) == (scheme == Scheme::uniform));
    CHECK(net.parameters()[net.bias_range(0).first] == 0);
  }

  const std::vector<double> sparse = weights_of(make({.scheme = Scheme::sparse}), 0);
  for (auto unit = sparse.begin(); unit != sparse.end(); unit += 200)
    CHECK(std::count(unit, unit + 200, 0.0) == 185);
  CHECK(mean_square(sparse) == near(15.0 / 200, 0.15));
  CHECK(std::ranges::count(weights_of(make({.scheme = Scheme::sparse, .connections = 999}), 0), 0.0) == 0);
}

TEST_CASE("a net that cannot be built or used is an error that says why") {
  const BackendHandle handle = backend();
  const auto build = [&](const Architecture& architecture) { return [=] { Network(handle, architecture); }; };
  check_rejected([] { mlp({3}); }, {"at least two widths"});
  check_rejected(build({3}), {"at least one layer"});
  check_rejected(build(mlp({3, 0, 1})), {"layer 0", "not 0"});
  check_rejected(build(mlp({1 << 30, 1 << 30, 1})), {"more than", "parameters"});
  check_rejected(build(mlp({3, 1}, tanh(), softmax_loss())), {"one output", "logistic"});
  check_rejected(build({3, {{1, logistic()}}, logistic_loss()}), {"must be linear"});
  check_rejected([] { Activation::named("mish"); }, {"'mish'", "tanh, logistic"});

  Network net(handle, mlp({2, 1}));
  Matrix too_short(1, 1);
  check_rejected(
      [&] {
        net.predict(std::array{1.0, 2.0});
      },
      {"2 inputs", "2 x 1", "a plain vector is one column", "give it a shape"});
  check_rejected([&] { net.predict(Matrix(2, 2), too_short); }, {"must be 2 x 1"});
  check_rejected([&] { net.set_parameters({1, 2}); }, {"3 parameters"});
  check_rejected([&] { net.set_parameters({1, 1e300, 2}); }, {"parameter 1", "f32"});
  check_rejected([&] { net.bias_range(1); }, {"no layer 1"});
}

TEST_CASE("bad data is an error that names the row, and leaves the weights alone") {
  const auto rejects = [](const Loss& loss, const Dataset& data, const std::vector<std::string>& parts) {
    Network net(backend(), mlp({1, loss == softmax_loss() ? 3 : 1}, tanh(), loss));
    const Vector before = net.parameters();
    check_rejected([&] { train(net, data); }, parts);
    CHECK(net.parameters() == before);
  };
  const Vector x{1, 2, 3}, y{0, 1, 0};
  rejects({}, {Vector{1, NAN, 3}, y}, {"training data", "input in row 1", "nan"});
  rejects({}, {Vector{1, 2, 1e300}, y}, {"input in row 2", "f32"});
  rejects({}, {x, Vector{0, 1, -INFINITY}}, {"target in row 2", "-inf"});
  rejects({}, {x, Vector{0, 1}}, {"3 rows of inputs, but 2 of targets"});
  rejects({}, {x, Matrix(3, 2)}, {"1 outputs", "2 columns"});
  rejects({}, {Vector{}, Vector{}}, {"no cases"});
  rejects({}, {x, Vector(3, NAN)}, {"every target is missing"});
  rejects({}, {x, y, Vector{1, -1, 1}}, {"weight in row 1", "-1"});
  rejects({}, {.inputs = x, .targets = y, .steps = 2}, {"3 rows", "2 steps"});
  rejects({}, {.inputs = x, .targets = y, .steps = 3, .lengths = Vector{4}}, {"length of case 0", "0 to 3"});
  rejects(logistic_loss(), {x, Vector{1, -1, 1}}, {"row 1", "from 0 to 1"});
  rejects(softmax_loss(), {x, Vector{0, 1, 3}}, {"row 2", "is 3", "0 to 2"});
  rejects(softmax_loss(), {x, Vector{0, -1, 2}}, {"row 1", "is -1"});
  rejects(softmax_loss(), {x, Vector{0.5, 1, 2}}, {"row 0", "0.5"});
}

}  // namespace hf::test
