#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tests/support/testing.hpp"

namespace hf::test {

TEST_CASE("the fused softmax pass and its gradient") {
  const BackendHandle handle = backend();
  const Matrix logits{{0, 0, std::log(2.0)}, {std::log(6.0), -std::log(2.0), 0}, {1, 2, 3}};
  const std::array bias{0.0, std::log(2.0), 0.0};
  const std::array labels{0, 2, ignore_label};
  Matrix losses(3, 1), p(3, 3), alone(3, 3), gradient(3, 3);
  std::array<std::int64_t, 3> predictions{};

  kernels::softmax_loss(handle, logits, bias, labels, {losses, p, predictions});
  CHECK(relative_distance({p.data(), 2, 3}, Matrix{{0.2, 0.4, 0.4}, {0.75, 0.125, 0.125}}) < 1e-14);
  CHECK(relative_distance(losses, Matrix{{std::log(5.0)}, {std::log(8.0)}, {0}}) < 1e-14);
  CHECK(predictions == std::array<std::int64_t, 3>{1, 0, 2});
  kernels::softmax_with_bias(handle, logits, bias, alone);
  CHECK(alone == p);

  kernels::softmax_gradient(handle, p, labels, 10.0, gradient);
  CHECK(relative_distance(gradient, Matrix{{-8, 4, 4}, {7.5, 1.25, -8.75}, {0, 0, 0}}) < 1e-14);
  kernels::softmax_gradient(handle, p, labels, std::array{5.0, 8.0, 1.0}, gradient);
  CHECK(relative_distance(gradient, Matrix{{-4, 2, 2}, {6, 1, -7}, {0, 0, 0}}) < 1e-14);
}

TEST_CASE("softmax rows of any width, with extreme and tied logits") {
  const BackendHandle handle = backend();
  for (const Index width : {1, 10, 4097, 200000}) {
    CAPTURE(width);
    // Row 0 is flat. Row 1 has its maximum twice, and row 2 has it once, at the end.
    std::vector<float> logits(3 * width, -1e4F), p(logits.size()), losses(3);
    logits[width + width / 3] = logits[2 * width - 1] = logits[3 * width - 1] = 1e4F;
    std::vector<int> predictions(3);
    kernels::softmax_loss(handle, {logits.data(), 3, width}, {}, std::array{0, 0, 0},
                          {losses, {p.data(), 3, width}, predictions});

    for (Index row = 0; row < 3; ++row) {
      CHECK(std::accumulate(p.begin() + row * width, p.begin() + (row + 1) * width, 0.0) == near(1, 1e-6));
    }
    CHECK(predictions == std::vector{0, static_cast<int>(width / 3), static_cast<int>(width - 1)});
    CHECK(losses[0] == doctest::Approx(std::log(width)));
    CHECK(losses[2] == doctest::Approx(width == 1 ? 0 : 2e4));
  }
}

TEST_CASE("a logit of minus infinity has no probability, and a NaN spoils only its own row") {
  const BackendHandle handle = backend();
  for (const Index width : {3, 21, 1000, 20000}) {
    CAPTURE(width);
    // Row 0 has one finite logit, row 1 that and a NaN, and row 2 none.
    std::vector<float> values(3 * width, -INFINITY), losses(3);
    values[width - 1] = values[2 * width - 1] = 5;
    values[width + 1] = NAN;
    std::vector<int> predictions(3);
    const auto last = static_cast<int>(width - 1);
    const View both{values.data(), 3, width};
    kernels::softmax_loss(handle, both, {}, std::array{last, last, last}, {losses, both, predictions});

    CHECK(predictions == std::vector{last, last, 0});
    CHECK((losses[0] == 0 && std::isnan(losses[1]) && std::isnan(losses[2])));
    CHECK(std::count(values.begin(), values.begin() + last, 0.0F) == last);
    CHECK(values[last] == 1);
    CHECK(std::all_of(values.begin() + width, values.end(), [](float p) { return std::isnan(p); }));
  }
}

TEST_CASE("a label that is no class is an error that names the first such row") {
  const BackendHandle handle = backend();
  const Matrix logits(4, 3);
  Matrix losses{{7}, {7}, {7}, {7}}, gradient(4, 3);
  for (const int label : {-1, 3}) {
    const std::array labels{0, ignore_label, label, 99};
    const std::vector<std::string> message{"row 2", "is " + std::to_string(label), "0 to 2"};
    check_rejected([&] { kernels::softmax_loss(handle, logits, {}, labels, {losses}); }, message);
    check_rejected([&] { kernels::softmax_gradient(handle, logits, labels, 1.0, gradient); }, message);
  }
  check_rejected(
      [&] {
        kernels::softmax_loss(handle, logits, {}, std::array{0.0, 0.5, 1.0, 1.0}, {losses});
      },
      {"row 1", "0.5"});
  CHECK(losses(2, 0) == 7);

  kernels::softmax_loss(handle, logits, {}, std::array{0, 1, 2, 0}, {losses});
  CHECK(losses(2, 0) == near(std::log(3.0), 1e-14));
}

}  // namespace hf::test
