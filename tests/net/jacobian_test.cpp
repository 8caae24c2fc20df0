#include "tests/net/random_problem.hpp"
#include "tests/support/memory_meter.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

/// Central differences of each row's predictions, with only that row's input moved.
Matrix differences_of(const Network& net, Matrix inputs) {
  constexpr double step = 1e-6;
  const Index outputs = net.architecture().layers.back().width;
  Matrix jacobian(inputs.rows() * outputs, inputs.cols());
  for (Index row = 0; row < inputs.rows(); ++row) {
    for (Index col = 0; col < inputs.cols(); ++col) {
      for (const double middle = inputs(row, col); const double sign : {1, -1}) {
        inputs(row, col) = middle + sign * step;
        const Matrix moved = net.predict(inputs);
        for (Index k = 0; k < outputs; ++k)
          jacobian(row * outputs + k, col) += sign * moved(row, k) / (2 * step);
        inputs(row, col) = middle;
      }
    }
  }
  return jacobian;
}

}  // namespace

TEST_CASE("the Jacobian of a random net matches its differences, in chunks of any size") {
  const BackendHandle handle = backend();
  for (std::uint64_t seed = 0; seed < 80; ++seed) {
    const Network net = RandomProblem(seed).network(handle);
    INFO("seed ", seed, ": ", to_string(net.architecture()));
    const Matrix inputs = random_matrix(5, net.architecture().inputs, seed), whole = net.jacobian(inputs),
                 expected = differences_of(net, inputs);
    CHECK(std::ranges::equal(whole, expected,
                             [](double a, double b) { return a == doctest::Approx(b).epsilon(1e-7); }));
    BackendAccess::allowance(handle).usual_memory = 1;
    CHECK(std::ranges::equal(net.jacobian(inputs), whole,
                             [](double a, double b) { return a == doctest::Approx(b).epsilon(1e-12); }));
    BackendAccess::allowance(handle).usual_memory = 1e9;
  }
}

TEST_CASE("the Jacobian of a larger net in f32 is that in f64, from either end") {
  const BackendHandle handle = backend({.math = Math::exact});
  for (const Architecture& architecture :
       {mlp({3, 64, 64, 9}, gelu()), mlp({9, 64, 3}, tanh(), softmax_loss()), rnn({3, 32, 9}, Cell::gru),
        rnn({9, 32, 3}, Cell::lstm, tanh(), logistic_loss())}) {
    const Network narrow(handle, architecture);
    Network wide(handle, architecture, {.dtype = DType::f64});
    wide.set_parameters(narrow.parameters());
    const Matrix inputs = random_matrix(301, architecture.inputs, 1);
    CHECK(relative_distance(narrow.jacobian(inputs), wide.jacobian(inputs)) < 1e-5);
  }
}

TEST_CASE("the Jacobian stays within the memory budget") {
  constexpr double budget = 2e5;
  const auto [meter, handle] = make_metered_backend({.device = device()});
  const Network net(handle, rnn({3, 8, 2}, Cell::lstm), {.dtype = DType::f64});
  const Matrix inputs = random_matrix(2000, 3, 1), expected = net.jacobian(inputs);
  BackendAccess::allowance(handle).given_memory = budget;
  meter->forget_peak();
  const std::size_t before = meter->peak();
  CHECK(relative_distance(net.jacobian(inputs), expected) < 1e-12);
  CHECK(static_cast<double>(meter->peak() - before) < budget);
}

TEST_CASE("the Jacobian checks its inputs, and may have no rows") {
  const Network net(backend(), mlp({3, 4, 2}));
  check_rejected([&] { net.jacobian(Matrix(5, 2)); }, {"the net has 3 inputs"});
  CHECK(net.jacobian(Matrix(0, 3)) == Matrix(0, 3));
}

}  // namespace hf::test
