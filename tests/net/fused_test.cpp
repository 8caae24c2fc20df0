// A backend's fused paths, reached as users reach them, against its slower ones.

#include <cmath>

#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

struct Trained {
  std::vector<double> parameters;
  Summary summary;
};

Trained train_briefly(const BackendOptions& options, const std::vector<Index>& widths, Index rows,
                      DType dtype, Preconditioner preconditioner = Preconditioner::none) {
  Network net(backend(options), mlp(widths), {.dtype = dtype});
  const Summary summary =
      train(net, {random_matrix(rows, widths.front(), 1), random_matrix(rows, widths.back(), 2)},
            {.max_updates = 2,
             .curvature_batch = rows,
             .frozen = {net.bias_range(0)},
             .preconditioner = preconditioner,
             .cg = {.max_steps = 7}});
  return {net.parameters(), summary};
}

/// Any cross-check has the host drive the loop, and takes each step apart.
const BackendOptions step_by_step{.cross_check = true, .checked_operations = {"cg_turn"}};

void check_kronecker_solves(const std::string& activation, Index rows, const CgOptions& cg) {
  INFO(activation);
  const Matrix inputs = random_matrix(rows, 5, 1);
  Matrix targets = random_matrix(rows, 1, 2);
  for (Index row = 0; row < rows; ++row) targets(row, 0) += 3 * inputs(row, 0) * inputs(row, 1);
  const auto trained = [&](const BackendOptions& options) {
    Network net(backend(options), mlp({5, 18, 7, 1}, Activation::named(activation)), {.dtype = DType::f64});
    const Summary summary = train(net, {inputs, targets},
                                  {.max_updates = 7, .preconditioner = Preconditioner::kronecker, .cg = cg});
    return Trained{net.parameters(), summary};
  };
  const Trained whole = trained({}), parts = trained({.cross_check = true});
  CHECK(whole.summary.weight_decay > 0);
  CHECK(whole.summary.history.back().weight_decay != whole.summary.history.front().weight_decay);
  CHECK(whole.summary.products == parts.summary.products);
  CHECK(relative_distance(whole.parameters, parts.parameters) < 1e-6);
}

}  // namespace

TEST_CASE("a whole solve takes the steps that its parts do") {
  for (const Index rows : {5, 700, 4500}) {
    INFO(rows, " rows");
    const Trained whole = train_briefly({}, {3, 40, 9, 2}, rows, DType::f64);
    const Trained parts = train_briefly(step_by_step, {3, 40, 9, 2}, rows, DType::f64);
    CHECK(whole.summary.products == parts.summary.products);
    CHECK(whole.summary.history.back().step_length > 0);
    CHECK(relative_distance(whole.parameters, parts.parameters) < 1e-9);
  }
}

// It is brief because racecheck takes half a second for each product.
TEST_CASE("so does a whole solve with Kronecker factors, and the decay's review") {
  check_kronecker_solves("gelu", 70, {.max_steps = 2});
}

TEST_CASE("longer solves with Kronecker factors do so with each smooth activation") {
  for (const char* activation : {"tanh", "gelu", "silu", "sine"}) check_kronecker_solves(activation, 600, {});
}

TEST_CASE("a large net's recorded loop gives the bits of its parts, in every math" *
          doctest::test_suite("gpu")) {
  for (const Math math : {Math::exact, Math::tf32, Math::bf16}) {
    INFO(std::string(to_string(math)));
    BackendOptions checked = step_by_step;
    checked.math = math;
    const Trained whole = train_briefly({.math = math}, {50, 1500, 1400, 10}, 4000, DType::f32);
    CHECK(whole.summary.history.back().step_length > 0);
    CHECK(whole.parameters == train_briefly(checked, {50, 1500, 1400, 10}, 4000, DType::f32).parameters);
  }
}

TEST_CASE("certain classes, and sums that overflow, raise no false alarm") {
  const BackendHandle handle = backend({.cross_check = true});
  const Matrix corners{{0, 0}, {0, 1}, {1, 0}, {1, 1}};
  Network classifier(handle, mlp({2, 8, 2}, tanh(), softmax_loss()));
  CHECK(train(classifier, {corners, std::vector{0, 1, 1, 0}}, {.max_updates = 60}).loss < 1e-7);

  // Both hidden units are e^100, which f32 cannot hold, and the output is their difference.
  Network steep(handle, mlp({1, 2, 1}, exponential()));
  steep.set_parameters({1, 1, 0, 0, 1, -1, 0});
  CHECK(std::isnan(steep.predict(std::vector<double>(8, 100))(0, 0)));
}

TEST_CASE("training passes the cross-check in every math") {
  const Index wide = device() == Device::gpu ? 400 : 70;
  for (const Math math : {Math::tf32, Math::bf16}) {
    if (backend({.math = math}).math() != math) continue;
    for (const Index width : {Index{30}, wide}) {
      INFO(std::string(to_string(math)), ", width ", width);
      CHECK_NOTHROW(train_briefly({.math = math, .cross_check = true}, {6, width, width, 3}, 300, DType::f32,
                                  Preconditioner::automatic));
    }
  }
}

}  // namespace hf::test
