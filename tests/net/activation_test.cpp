#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/net/computed.hpp"
#include "tests/net/custom_parts.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

using Long = long double;

Long lif_rate(Long j, const SoftLif& unit) {
  return unit.amplitude / (unit.tau_ref + unit.tau_rc * std::log1p(1 / j));
}

/// The value and the slope.
std::pair<double, double> activated(const Activation& activation, double x, DType dtype) {
  std::pair<double, double> result;
  with_real(dtype, [&]<class T>() {
    std::array<T, 1> in{static_cast<T>(x)}, out{}, slope{};
    kernels::activate(backend(), activation, in, out, slope);
    result = {out[0], slope[0]};
  });
  return result;
}

Activation own_tanh() {
  return custom_activation("own_tanh", [](double x) {
    return ActivationValue{std::tanh(x), 1 - std::pow(std::tanh(x), 2)};
  });
}

}  // namespace

TEST_CASE("each activation follows its definition, and its slope the definition's differences") {
  const SoftLif unit{0.5, 0.03, 0.004, 2};
  const std::vector<std::pair<Activation, std::function<Long(Long)>>> definitions{
      {gaussian(), [](Long x) { return std::exp(-x * x); }},
      {softplus(), [](Long x) { return std::log1p(std::exp(x)); }},
      {sine(), [](Long x) { return std::sin(x); }},
      {silu(), [](Long x) { return x / (1 + std::exp(-x)); }},
      {gelu(), [](Long x) { return x * (1 + std::erf(x / std::numbers::sqrt2_v<Long>)) / 2; }},
      {soft_lif(unit),
       [&](Long x) { return lif_rate(unit.sigma * std::log1p(std::exp(x / unit.sigma)), unit); }}};
  for (const auto& [activation, definition] : definitions) {
    for (const double x : {-500.0, -20.5, -19.5, -2.25, -0.5, 0.0, 0.75, 3.0, 40.0}) {
      const std::string name(activation.name());
      INFO(name, " at ", x);
      const auto value = static_cast<double>(definition(x));
      const auto slope = static_cast<double>((definition(x + 1e-6L) - definition(x - 1e-6L)) / 2e-6L);
      for (const DType dtype : {DType::f32, DType::f64}) {
        const std::pair got = activated(activation, x, dtype);
        CHECK(got.first == doctest::Approx(value).epsilon(dtype == DType::f32 ? 1e-6 : 1e-14));
        CHECK(got.second == doctest::Approx(slope).epsilon(dtype == DType::f32 ? 1e-6 : 1e-10));
      }
    }
  }
}

TEST_CASE("a soft LIF unit with sigma 0.02 has an inner softplus of 0.69 at 0.69") {
  const SoftLif unit{.sigma = 0.02};
  for_both_types([&](DType dtype) {
    CHECK(activated(soft_lif(unit), 0.69, dtype).first ==
          near(static_cast<double>(lif_rate(0.69L, unit)), 4 * epsilon(dtype)));
  });
}

TEST_CASE("the smooth activations stay finite at huge sums, and pass a NaN on") {
  for (const Activation& activation :
       {gaussian(), softplus(), sine(), silu(), gelu(), soft_lif({.sigma = 0.02})}) {
    INFO(std::string(activation.name()));
    for_both_types([&](DType dtype) {
      for (const double x : {-1e30, -1e4, -100.0, 100.0, 1e4, 1e30}) {
        const std::pair got = activated(activation, x, dtype);
        CHECK(std::isfinite(got.first + got.second));
      }
      CHECK(std::isnan(activated(activation, NAN, dtype).first));
    });
  }
}

TEST_CASE("a hidden softmax normalises its layer") {
  Network net(backend(), {1, {{2, softmax()}, {1}}}, {.dtype = DType::f64});
  net.set_parameters({1, 0, 0, std::log(3.0), 8, 4, 1});
  CHECK(net.predict(Matrix{{0}})(0, 0) == near(8 * 0.25 + 4 * 0.75 + 1, 1e-15));
}

TEST_CASE("a custom activation gives what the built-in gives, in dense and recurrent layers") {
  const Matrix inputs = random_matrix(12, 2, 1), targets = random_matrix(12, 2, 2);
  const std::array lengths{4, 2, 3};
  const Dataset data{.inputs = inputs, .targets = targets, .steps = 4, .lengths = lengths};
  for (const Cell cell : {Cell::none, Cell::elman, Cell::leaky}) {
    const auto net_with = [&](const Activation& activation) {
      const std::vector<Index> widths{2, 3, 3, 2};
      return Network(backend(), cell == Cell::none ? mlp(widths, activation) : rnn(widths, cell, activation),
                     {.dtype = DType::f64});
    };
    const Network built_in = net_with(tanh()), custom = net_with(own_tanh());
    Computed expected(built_in, data), got(custom, data);
    CHECK(relative_distance(custom.predict(inputs), built_in.predict(inputs)) < 1e-14);
    CHECK(relative_distance(got.gradient, expected.gradient) < 1e-13);
    CHECK(relative_distance(got.curvature(), expected.curvature()) < 1e-13);
  }
}

TEST_CASE("CG's products never call a custom activation") {
  Index calls = 0;
  const Activation counted = custom_activation("counted", [&](double x) {
    ++calls;
    return ActivationValue{std::sin(x), std::cos(x)};
  });
  const Network net(backend(), mlp({2, 3, 1}, counted));
  const Curvature curvature(net, {random_matrix(5, 2, 1), random_matrix(5, 1, 2)});
  CHECK(calls == 15);
  CHECK(curvature.solve(Vector(13, 1), 0.01, {.preconditioner = Preconditioner::none}).steps > 2);
  CHECK(calls == 15);
}

TEST_CASE("the derivative check notices a wrong slope, second derivative or Jacobian") {
  const auto check_with = [](const Activation& activation) {
    return check_derivatives(Network(backend(), mlp({2, 3, 1}, activation)),
                             {random_matrix(5, 2, 1), random_matrix(5, 1, 2)});
  };
  CHECK(check_with(custom_activation("slope", [](double x) {
          return ActivationValue{x * x, x};
        })).gradient_error > 0.1);
  const DerivativeCheck second = check_with(custom_activation("second", [](double x) {
    return ActivationValue{x * x, 2 * x, 1};
  }));
  CHECK(second.gradient_error < 1e-6);
  CHECK(second.hessian_error.value() > 0.01);
  CHECK_FALSE(second.passed);
  const auto transposed = [](std::span<const double> sums, std::span<double> outputs, Matrix& jacobian) {
    outputs[0] = sums[1];
    jacobian(1, 0) = 1;
  };
  CHECK_FALSE(check_with(custom_activation("transposed", transposed)).passed);
}

TEST_CASE("an activation that cannot work is an error that says why") {
  check_rejected([] { soft_lif({.sigma = 0}); }, {"sigma", "not 0"});
  check_rejected([] { soft_lif({.tau_ref = NAN}); }, {"tau_ref", "nan"});
  check_rejected([] { custom_activation("", [](double x) {
                        return ActivationValue{x, 1};
                      }); },
                 {"needs a name"});
  check_rejected([] { custom_activation("empty", UnitActivation()); }, {"'empty' has no function"});
  check_rejected(
      [] {
        Network(backend(), rnn({2, 3, 1}, Cell::elman, gated_ring()));
      },
      {"layer 0", "unit by unit", "ring"});
  check_rejected([] { Network(backend(), mlp({2, 1, 1}, softmax())); }, {"layer 0", "always 1"});
  check_rejected([] { activated(snake(), 0, DType::f64); }, {"'snake'", "built-in"});
  const auto too_small = [](std::span<const double> /*sums*/, std::span<double> /*outputs*/,
                            Matrix& jacobian) { jacobian = {{1}}; };
  check_rejected(
      [&] {
        Network(backend(), mlp({2, 3, 1}, custom_activation("small", too_small))).predict(Matrix(1, 2));
      },
      {"'small' must be 3 x 3, not 1 x 1"});
  const Activation flat = batch_layer_activation("flat", [](const Matrix& sums) {
    return ActivationValues{sums, sums};
  });
  check_rejected(
      [&] {
        Network(backend(), mlp({2, 3, 1}, flat)).predict(Matrix(2, 2));
      },
      {"slopes of 'flat' must be 6 x 3, not 2 x 3"});
}

TEST_CASE("an exception in a custom activation ends training, and leaves the weights of the last update") {
  bool fails = false;
  const Activation fragile = custom_activation("fragile", [&](double x) {
    if (fails) throw std::range_error("mine");
    return ActivationValue{std::sin(x), std::cos(x)};
  });
  Network net(backend(), mlp({2, 3, 1}, fragile));
  const Matrix inputs = random_matrix(20, 2, 1), targets = random_matrix(20, 1, 2);
  double last_loss = 0;
  const auto break_after_two = [&](const Update& update) {
    last_loss = update.loss;
    fails = update.number == 2;
    return Next::proceed;
  };
  CHECK(message_of<std::range_error>([&] {
          train(net, {inputs, targets}, {.callback = break_after_two});
        }) == "mine");
  fails = false;
  CHECK(mean_loss(net, {inputs, targets}) == near(last_loss, 1e-6));
}

}  // namespace hf::test
