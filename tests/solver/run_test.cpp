// The optimizer on objectives of one parameter, which have no net behind them.

#include "hf/solver/run/run.hpp"

#include <cmath>

#include "hf/core/backend/buffer.hpp"
#include "hf/solver/update/trust_region.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

using Function = std::function<double(double)>;

/// Its gradient and curvature are whatever the test claims, right or wrong.
class Scripted : public Objective, public LinearOperator {
 public:
  Scripted(Function loss, Function gradient, double curvature)
      : loss_(std::move(loss)), gradient_(std::move(gradient)), curvature_(curvature) {}

  Summary minimize_from(double start, const TrainOptions& options) {
    device_.run(op::Fill{parameter_, start});
    return minimize(*this, variables(), options, Communicator::of({}));
  }

  Variables variables() const { return {device_, parameter_}; }

  double parameter() const { return device_.read(parameter_); }

  ProblemShape shape() const override { return {}; }
  Linearization set_batch_sizes(BatchSizes /*sizes*/) override { return {.curvature = this}; }
  void choose_batches(std::uint64_t /*seed*/, Index /*update*/) override {}
  double loss(Cases /*cases*/, const Tensor& point) override { return loss_(device_.read(point)); }
  void linearize(const Tensor& /*point*/) override {}

  double gradient(const Tensor& point, const Tensor& gradient, const Tensor& squares) override {
    device_.run(op::Fill{gradient, gradient_(device_.read(point))});
    if (squares) device_.run(op::Multiply{gradient, gradient, squares});
    return loss(Cases::gradient_batch, point);
  }

  // It reads from the backend, so it also tests the loop that the host drives.
  void apply(const Tensor& vector, const Tensor& product) override {
    device_.run(op::Fill{product, curvature_ * device_.read(vector)});
  }
  bool can_be_recorded() const override { return false; }

 private:
  BackendHandle handle_ = backend();
  Backend& device_ = inside(handle_);
  Buffer parameter_{device_, DType::f64, 1, 1};
  Function loss_, gradient_;
  double curvature_;
};

double half_square(double w) { return w * w / 2; }
double identity(double w) { return w; }

}  // namespace

TEST_CASE("if every trial step is worse, the weights keep their bits and the run ends with a reason") {
  for (const double elsewhere : {2.0, static_cast<double>(INFINITY), static_cast<double>(NAN)}) {
    CAPTURE(elsewhere);
    Scripted objective([=](double w) { return w == 0.1 ? 1 : elsewhere; }, [](double) { return 1; }, 1);
    const Summary summary = objective.minimize_from(0.1, {.max_updates = 1000});
    CHECK(objective.parameter() == 0.1);
    CHECK(summary.stop == StopReason::stalled);
    CHECK(summary.updates < 50);
    CHECK(std::isfinite(summary.history.back().damping));
    CHECK(summary.loss == 1);
  }
}

TEST_CASE("the reduction ratio compares the loss with the undamped model, and steers the damping") {
  // The model's curvature is right, so the ratio is 1.
  const Summary trusted =
      Scripted(half_square, identity, 1).minimize_from(1, {.max_updates = 2, .damping = {.initial = 3}});
  CHECK(trusted.history[0].reduction_ratio == near(1, 1e-12));
  CHECK(trusted.history[1].damping == near(2, 1e-12));

  // The step is -1/0.55, which gains 20/121 where the model promises 120/121.
  const Summary poor =
      Scripted(half_square, identity, 0.5).minimize_from(1, {.max_updates = 2, .damping = {.initial = 0.05}});
  CHECK(poor.history[0].reduction_ratio == near(1.0 / 6, 1e-12));
  CHECK(poor.history[1].damping == near(0.075, 1e-12));
}

TEST_CASE("a run can be stepped by hand, and outlives the options that it was made from") {
  const auto loss = [](double w) { return half_square(w - 1); };
  const auto gradient = [](double w) { return w - 1; };
  Scripted stepped(loss, gradient, 1);
  Run run(stepped, stepped.variables(), {.max_updates = 2, .damping = {.initial = 3}}, Communicator::of({}));
  run.step();
  CHECK(stepped.parameter() == near(1.0 / 4, 1e-12));
  CHECK_FALSE(run.stop());
  run.step();
  CHECK(stepped.parameter() == near(1.0 / 4 + 3.0 / 4 / 3, 1e-12));
  CHECK(run.stop() == StopReason::max_updates);
  CHECK(run.finish().loss == near(loss(0.5), 1e-12));
}

TEST_CASE("the line search takes the first length 0.8^k that meets Armijo's condition") {
  // The whole step is -5. The loss falls enough below a length of 0.396.
  Scripted objective(half_square, identity, 0.1);
  const Summary summary = objective.minimize_from(1, {.max_updates = 1, .damping = {.initial = 0.1}});
  CHECK(summary.history[0].step_length == near(std::pow(0.8, 5), 1e-12));
  CHECK(objective.parameter() == near(1 - 5 * std::pow(0.8, 5), 1e-12));
}

TEST_CASE("far too much damping is not mistaken for convergence") {
  Scripted objective([](double w) { return 1 + half_square(w); }, identity, 1);
  CHECK(objective.minimize_from(1, {.damping = {.initial = 1e25}}).stop == StopReason::converged);
  CHECK(std::abs(objective.parameter()) < 1e-7);
}

TEST_CASE("damping that changes no step is not lowered") {
  // The model is ten times too stiff, so every step gains more than it promises.
  Scripted objective(half_square, identity, 10);
  const Summary summary = objective.minimize_from(1, {.max_updates = 150});
  REQUIRE(summary.updates == 150);
  CHECK(summary.history.back().reduction_ratio > 1);
  CHECK(summary.history.back().damping > 0.05);
}

TEST_CASE("damping does not climb when shorter steps have no better ratio") {
  // The loss falls a tenth as fast as the gradient says, as it may when rounding spoils one of them.
  Scripted objective([](double w) { return w / 10; }, [](double) { return 1; }, 1);
  const Summary summary = objective.minimize_from(0, {.max_updates = 100});
  REQUIRE(summary.updates == 100);
  CHECK(summary.history.back().reduction_ratio < 0.25);
  CHECK(summary.history.back().damping < 5);
}

TEST_CASE("negative curvature raises the damping until there is a step") {
  Scripted objective(half_square, identity, -3);
  const Summary summary = objective.minimize_from(1, {.max_updates = 3, .damping = {.initial = 1}});
  CHECK(summary.history[0].cg_exit == CgExit::negative_curvature);
  CHECK(summary.loss < 0.5);
}

TEST_CASE("a loss that is not finite at the start ends the run at once") {
  Scripted objective([](double) { return INFINITY; }, identity, 1);
  CHECK(objective.minimize_from(1, {}).stop == StopReason::not_finite);
  CHECK(objective.parameter() == 1);
}

TEST_CASE("damping is bounded on both sides, relative to the curvature" * doctest::test_suite("host")) {
  const auto after_many = [](const DampingOptions& options, double ratio) {
    Damping damping(options, 1e-6, DType::f32);
    for (int update = 0; update < 1000; ++update) damping.adapt({ratio});
    return damping.value();
  };
  CHECK(after_many({}, 0.5) == near(1e-7, 1e-12));
  CHECK(after_many({}, 1) == near(1e-6 * 0x1p-46, 1e-12));
  CHECK(after_many({}, NAN) == near(1e-6 * 0x1p46, 1e-12));
  CHECK(after_many({.minimum = 0.25}, 1) == 0.25);
  CHECK(after_many({.maximum = 4}, 0) == 4);
}

}  // namespace hf::test
