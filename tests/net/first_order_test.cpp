#include <cmath>

#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

using Vector = std::vector<double>;

/// Trains y = w x + b from w = 0.5 and b = 1.
std::pair<Vector, Summary> train_line(const TrainOptions& options) {
  Network net(backend(), mlp({1, 1}), {.dtype = DType::f64});
  net.set_parameters({0.5, 1});
  const Summary summary = train(net, {Vector{1, 2, 3}, Vector{5, 7, 9}}, options);
  return {net.parameters(), summary};
}

/// With b frozen, and a weight decay of 0.25.
double gradient_at(double w) { return (14 * w + 6 - 46) / 3 + 0.25 * w; }

Vector after_three_steps(Method method) {
  return train_line({.max_updates = 3,
                     .weight_decay = 0.25,
                     .frozen = {{1, 1}},
                     .method = method,
                     .first_order = {.learning_rate = 0.06, .momentum = 0.8}})
      .first;
}

}  // namespace

TEST_CASE("SGD and Adam take the steps of their formulas, at a falling rate") {
  double heavy_ball = 0.5, velocity = 0, adam = 0.5, mean = 0, mean_square = 0;
  for (int step = 1; step <= 3; ++step) {
    const double rate = 0.02 * (4 - step), gradient = gradient_at(adam);
    velocity = 0.8 * velocity + gradient_at(heavy_ball);
    heavy_ball -= rate * velocity;
    mean = 0.8 * mean + 0.2 * gradient;
    mean_square = 0.999 * mean_square + 0.001 * gradient * gradient;
    adam -= rate * mean / (1 - std::pow(0.8, step)) / std::sqrt(mean_square / (1 - std::pow(0.999, step)));
  }
  CHECK(relative_distance(after_three_steps(Method::sgd), Vector{heavy_ball, 1}) < 1e-12);
  CHECK(relative_distance(after_three_steps(Method::adam), Vector{adam, 1}) < 1e-12);
}

TEST_CASE("both learn from minibatches, without curvature products") {
  const Matrix inputs = random_matrix(300, 2, 1);
  std::vector<int> labels(300);
  for (Index row = 0; row < 300; ++row) labels[row] = inputs(row, 0) * inputs(row, 1) > 0 ? 1 : 0;
  for (const Method method : {Method::adam, Method::sgd}) {
    Network net(backend(), mlp({2, 32, 2}, tanh(), softmax_loss()));
    const Summary summary =
        train(net, {inputs, labels}, {.max_updates = 80, .method = method, .first_order = {.batch = 16}});
    CHECK(summary.loss < 0.3);  // Chance is 0.69.
    CHECK(summary.products == 0);
  }
}

TEST_CASE("Adam can begin a Hessian-free run") {
  const auto [parameters, summary] = train_line({.first_order = {.pretraining = 4}});
  CHECK(summary.history[3].loss ==
        train_line({.max_updates = 4, .method = Method::adam}).second.history[3].loss);
  CHECK(summary.history[3].products == 0);
  CHECK(summary.history[4].products > 0);
  CHECK(relative_distance(parameters, Vector{2, 3}) < 1e-9);
}

TEST_CASE("a learning rate that diverges ends the run with finite weights") {
  const auto [parameters, summary] =
      train_line({.method = Method::sgd, .first_order = {.learning_rate = 1e30}});
  CHECK(summary.stop == StopReason::not_finite);
  CHECK(std::isfinite(parameters[0] + parameters[1] + summary.loss));
}

}  // namespace hf::test
