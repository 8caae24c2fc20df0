#include <cmath>

#include "tests/net/computed.hpp"
#include "tests/net/custom_parts.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

/// Its outputs are its inputs.
Network identity_net(Index width, const Loss& loss, const std::vector<LossTerm>& terms = {}) {
  Network net(backend(), {width, {{.width = width, .name = "out"}}, loss, terms}, {.dtype = DType::f64});
  Vector flat(net.parameter_count());
  for (Index k = 0; k < width; ++k) flat[k * width + k] = 1;
  net.set_parameters(flat);
  return net;
}

}  // namespace

TEST_CASE(
    "Huber's loss and the absolute error have their values, and the curvature of a parabola above them") {
  const Matrix outputs{{0.25}, {-3}, {7}}, targets{{0}, {1}, {NAN}};
  const Network huber = identity_net(1, huber_loss(0.5)), absolute = identity_net(1, absolute_loss());
  Computed of_huber(huber, {outputs, targets}), of_absolute(absolute, {outputs, targets});
  CHECK(of_huber.loss == near((0.25 * 0.25 / 2 + 0.5 * (4 - 0.25)) / 3, 1e-15));
  CHECK(of_huber.gradient[1] == near((0.25 - 0.5) / 3, 1e-15));
  CHECK(of_huber.curvature()(1, 1) == near((1 + 0.5 / 4) / 3, 1e-15));
  CHECK(of_absolute.loss == near(4.25 / 3, 1e-15));
  CHECK(of_absolute.curvature()(1, 1) == near((4 + 0.25) / 3, 1e-15));
  CHECK(
      std::isnan(mean_loss(identity_net(1, custom_loss("nan", [](double, double) { return LossValue{NAN}; })),
                           {outputs, targets})));
}

TEST_CASE("the absolute error finds the median, and Huber's loss lies between that and the mean") {
  const Matrix zeros(5, 1), targets{{1}, {2}, {3}, {4}, {100}};
  const auto fitted = [&](const Loss& loss) {
    Network net = identity_net(1, loss);
    train(net, {zeros, targets});
    return net.parameters()[1];
  };
  CHECK(fitted(absolute_loss()) == near(3, 1e-3));
  CHECK(fitted(huber_loss(10)) == near((1 + 2 + 3 + 4 + 10) / 4.0, 1e-7));
}

TEST_CASE("weights for outputs and for cases multiply") {
  const Matrix outputs{{1, 2}, {3, 4}, {5, 6}}, zeros(3, 2), each{{1, 0}, {0.5, 2}, {0, 0}};
  const Vector of_outputs{10, 0.5}, of_cases{1, 2, 0};
  const Network net = identity_net(2, squared_loss());
  CHECK(mean_loss(net,
                  {.inputs = outputs, .targets = zeros, .weights = of_cases, .output_weights = of_outputs}) ==
        near((10 + 2 + 2 * (90 + 8)) / 6.0, 1e-15));
  const Dataset data{.inputs = outputs, .targets = zeros, .output_weights = each};
  CHECK(mean_loss(net, data) == near((1 + 4.5 + 32) / 6.0, 1e-15));
  CHECK(Computed(net, data).curvature()(5, 5) == near(2 / 3.0, 1e-15));
}

TEST_CASE("a softmax's output weights are those of its classes, for labels and for probabilities") {
  const Matrix logits{{0, std::log(3.0)}, {0, std::log(3.0)}}, labels{{0}, {1}}, chances{{1, 0}, {0, 1}};
  const Vector weights{5, 2};
  const Network net = identity_net(2, softmax_loss());
  for (const Matrix* targets : {&labels, &chances}) {
    CHECK(mean_loss(net, {.inputs = logits, .targets = *targets, .output_weights = weights}) ==
          near(-(5 * std::log(0.25) + 2 * std::log(0.75)) / 2, 1e-15));
  }
}

TEST_CASE("penalties have a level, and count on rows whose targets are missing but not in the warm-up") {
  const Matrix outputs{{100}, {2}, {-1}}, targets{{0}, {NAN}, {0}};
  const Network net = identity_net(1, squared_loss(), {l1_penalty("out", 0.1, 0.5), l2_penalty("", 3, 1)});
  CHECK(mean_loss(net, {.inputs = outputs, .targets = targets, .steps = 3, .warm_up = 1}) ==
        near(0.5 + 0.1 * (1.5 + 1.5) + 3 * (0.5 + 2), 1e-15));
}

TEST_CASE("a second head learns its own targets") {
  const Matrix inputs{{0, 0}, {0, 1}, {1, 0}, {1, 1}}, sums{{0}, {1}, {1}, {2}}, parities{{0}, {1}, {1}, {0}};
  Network net(backend(), {.inputs = 2,
                          .layers = {{.width = 8, .activation = tanh(), .name = "trunk"},
                                     {.width = 2, .name = "parity"},
                                     {.width = 1, .from = {"trunk"}}},
                          .terms = {{"parity", softmax_loss(), 0.5}}});
  train(net, {.inputs = inputs, .targets = sums, .layer_targets = {{"parity", parities}}},
        {.target_loss = 1e-5});
  CHECK(relative_distance(net.predict(inputs), sums) < 0.01);
  CHECK(classification_error(net, {.inputs = inputs, .layer_targets = {{"parity", parities}}}, "parity") ==
        0);
  CHECK(classification_error(net, {.inputs = inputs, .layer_targets = {{"parity", Matrix(4, 1)}}},
                             "parity") == 0.5);
  check_rejected([&] { classification_error(net, {inputs, sums}); }, {"a target is 2"});
  check_rejected([&] { classification_error(net, {inputs, sums}, "trunk"); }, {"'trunk'", "no classes"});
}

TEST_CASE("training leaves out the negative curvature of a custom loss") {
  const Matrix zero(1, 1), far{{3}}, zeros(1, 2), far_along_first{{3, 0}};
  CHECK(Computed(identity_net(1, cauchy_loss()), {zero, far}).curvature()(1, 1) == 0);
  const Matrix curvature = Computed(identity_net(2, radial_loss()), {zeros, far_along_first}).curvature();
  CHECK(curvature(4, 4) == 0);
  CHECK(curvature(5, 5) == near(0.2, 1e-15));
}

TEST_CASE("a loss on whole rows may have fewer targets than outputs, and an approximate curvature") {
  // The outputs are a Gaussian's mean and the logarithm of its deviation. The curvature is Fisher's
  // information.
  const auto likelihood = [](std::span<const double> outputs, std::span<const double> targets,
                             std::span<double> gradient, Matrix& curvature) {
    const double precision = std::exp(-2 * outputs[1]), error = outputs[0] - targets[0];
    gradient[0] = precision * error;
    gradient[1] = 1 - precision * error * error;
    curvature = {{precision, 0}, {0, 2}};
    return precision * error * error / 2 + outputs[1];
  };
  const Matrix zeros(4, 2), targets{{1}, {5}, {1}, {5}};
  Network net = identity_net(2, custom_loss("gaussian", likelihood, 1));
  check_rejected([&] { mean_loss(net, {zeros}); }, {"4 rows of inputs, but 0 of targets"});
  check_rejected([&] { mean_loss(net, {zeros, zeros}); }, {"'gaussian' takes 1 targets", "2 columns"});
  CHECK_FALSE(check_derivatives(net, {zeros, targets}).passed);
  CHECK(check_derivatives(net, {zeros, targets}, {.compares_curvature = false}).passed);
  train(net, {zeros, targets});
  CHECK(relative_distance(net.predict(Matrix(1, 2)), Matrix{{3, std::log(2.0)}}) < 1e-6);
}

TEST_CASE("a loss on whole rows may have no targets, and be negative") {
  const auto bowl = [](std::span<const double> outputs, std::span<const double> targets,
                       std::span<double> gradient, Matrix& curvature) {
    CHECK(targets.empty());
    gradient[0] = outputs[0] - 2;
    curvature(0, 0) = 1;
    return gradient[0] * gradient[0] / 2 - 7;
  };
  Network net = identity_net(1, custom_loss("bowl", bowl, 0));
  CHECK(train(net, {Matrix(3, 1)}, {.curvature_batch = 2}).loss == near(-7, 1e-12));
}

TEST_CASE("the classification error counts the targets that are there, by their weights") {
  const Matrix outputs{{2, 1, 0}, {0, 1, 2}, {1, 1, 0}, {0, 5, 0}}, labels{{0}, {1}, {1}, {NAN}};
  const Matrix one_hot{{1, 0, 0}, {0, 1, 0}, {0, 1, 0}, {NAN, NAN, NAN}},
      flags{{1, 1, 1}, {0, 0, NAN}, {1, 1, 0}, {0, 1, 0}};
  const Vector weights{6, 1, 1, 1};
  CHECK(classification_error(identity_net(3, softmax_loss()), {outputs, labels}) == 2.0 / 3);
  CHECK(classification_error(identity_net(3, softmax_loss()), {outputs, one_hot, weights}) == 0.25);
  CHECK(classification_error(identity_net(3, squared_loss(), {l1_penalty("out", 1)}), {outputs, one_hot}) ==
        2.0 / 3);
  CHECK(classification_error(identity_net(3, logistic_loss()), {outputs, flags}) == 2.0 / 11);
}

TEST_CASE("loss terms and weights that do not fit are errors that name the layer") {
  const auto with_term = [](const LossTerm& term) {
    return Network(backend(),
                   {2,
                    {{.width = 3, .activation = tanh(), .name = "h"}, {.width = 2, .name = "l"}, {2}},
                    squared_loss(),
                    {term}});
  };
  check_rejected([&] { with_term(l1_penalty("x", 1)); }, {"'x', which does not exist"});
  check_rejected([&] { with_term(l1_penalty("input", 1)); }, {"'input', which is no layer"});
  check_rejected([&] { with_term(l2_penalty("h", -1)); }, {"layer 'h'", "not -1"});
  check_rejected([&] { with_term({"h", softmax_loss()}); }, {"layer 'h' must be linear"});
  check_rejected([&] { with_term({"l", softmax_loss(), 1, 0.5}); }, {"layer 'l'", "not a level"});
  check_rejected([&] { with_term({"l", logistic_loss(), 1, 2}); }, {"layer 'l'", "from 0 to 1"});
  check_rejected([] { huber_loss(0); }, {"delta", "not 0"});

  const Matrix two(4, 2), three(4, 3), negative{{1, -1}};
  const auto check_data = [&](const LossTerm& term, const std::vector<LayerTargets>& given,
                              const ConstView& weights, const std::vector<std::string>& parts) {
    check_rejected(
        [&] {
          mean_loss(with_term(term),
                    {.inputs = two, .targets = two, .output_weights = weights, .layer_targets = given});
        },
        parts);
  };
  check_data({"h"}, {}, {}, {"layer 'h'", "needs layer_targets"});
  check_data({"h"}, {{"h", two}}, {}, {"layer 'h'", "3 units", "2 columns"});
  check_data(l1_penalty("h", 1), {{"h", three}}, {}, {"'h'", "no loss term takes them"});
  check_data(l1_penalty("h", 1), {}, three, {"output_weights must be 2 numbers or 4 x 2, not 4 x 3"});
  check_data(l1_penalty("h", 1), {}, negative, {"output weight", "column 1", "-1"});
  Network custom = identity_net(2, cauchy_loss());
  check_rejected(
      [&] {
        train(custom, {two, two}, {.tunes_weight_decay = true});
      },
      {"tunes_weight_decay", "built-in loss"});
}

TEST_CASE(
    "the tuned weight decay minds neither a faint penalty nor, with a robust loss, how far the outliers "
    "lie") {
  const Matrix inputs = random_matrix(200, 1, 1), noise = random_matrix(200, 1, 2);
  const auto error_of = [&](const Architecture& architecture, double outlier) {
    Matrix clean(200, 1), targets(200, 1);
    for (Index row = 0; row < 200; ++row) {
      clean(row, 0) = std::sin(2 * inputs(row, 0));
      targets(row, 0) = clean(row, 0) + 0.05 * noise(row, 0) + (row % 20 == 0 ? outlier : 0);
    }
    Network net(backend(), architecture);
    CHECK(train(net, {inputs, targets}).weight_decay > 0);
    return relative_distance(net.predict(inputs), clean);
  };
  Architecture penalised = mlp({1, 12, 1});
  penalised.terms = {l2_penalty("layers.0", 1e-9)};
  CHECK(error_of(penalised, 0) < 0.05);
  for (const Loss& loss : {huber_loss(0.1), absolute_loss()})
    CHECK(error_of(mlp({1, 12, 1}, tanh(), loss), 500) < 0.07);
}

}  // namespace hf::test
