// The public kernels against values worked out by hand, or by the plainest loops.

#include <array>
#include <cmath>

#include "tests/support/testing.hpp"

namespace hf::test {

TEST_CASE("matmul with each transpose, and with accumulation") {
  const BackendHandle handle = backend();
  const Matrix a{{1, 2, 3}, {4, 5, 6}}, a_t{{1, 4}, {2, 5}, {3, 6}};
  const Matrix b{{1, 0}, {-1, 2}, {3, 1}}, b_t{{1, -1, 3}, {0, 2, 1}};
  for (const bool transpose_a : {false, true}) {
    for (const bool transpose_b : {false, true}) {
      Matrix out(2, 2);
      kernels::matmul(handle, transpose_a ? a_t : a, transpose_b ? b_t : b, out, {transpose_a, transpose_b});
      CHECK(out == Matrix{{8, 7}, {17, 16}});
      kernels::matmul(handle, transpose_a ? a_t : a, transpose_b ? b_t : b, out,
                      {transpose_a, transpose_b, true});
      CHECK(out == Matrix{{16, 14}, {34, 32}});
    }
  }
}

TEST_CASE("an exact product keeps every bit of float32") {
  constexpr Index n = 256;
  std::vector<float> identity(n * n), entries(n * n, 1 + 0x1p-20F), out(n * n);
  for (Index k = 0; k < n; ++k) identity[k * n + k] = 1;
  for (const MatMulKernel kernel : {MatMulKernel::cublas, MatMulKernel::tiled}) {
    kernels::matmul(backend({.matmul = kernel}), {identity.data(), n, n}, {entries.data(), n, n},
                    {out.data(), n, n});
    CHECK(out == entries);
  }
}

TEST_CASE("jacobian_product with matrices, diagonals and its input as its output") {
  const BackendHandle handle = backend();
  const Matrix wide{{1, 2, 3}, {4, 5, 6}, {1, 0, 0}, {0, 0, -1}};
  Matrix two(2, 2), three(2, 3);
  kernels::jacobian_product(handle, wide, Matrix{{1, 1, 2}, {7, 8, 9}}, two);
  CHECK(two == Matrix{{9, 21}, {7, -9}});
  kernels::jacobian_product(handle, wide, Matrix{{1, -1}, {2, 3}}, three, {.transpose = true});
  CHECK(three == Matrix{{-3, -3, -3}, {2, 0, -3}});

  Matrix both{{1, 2}, {3, 4}};
  kernels::jacobian_product(handle, Matrix{{0, 1}, {1, 1}, {2, 0}, {1, -1}}, both, both);
  CHECK(both == Matrix{{2, 3}, {6, -1}});
  kernels::jacobian_product(handle, Matrix{{1, 2}, {3, 4}}, both, both, {.accumulate = true});
  CHECK(both == Matrix{{4, 9}, {24, -5}});
}

TEST_CASE("column sum, bias, product, scale and gather") {
  const BackendHandle handle = backend();
  Matrix m{{1, 2}, {3, 4}, {5, 6}}, picked(2, 2);
  std::vector<double> sums{10, 20};
  kernels::column_sum(handle, m, sums, {.accumulate = true});
  CHECK(sums == std::vector<double>{19, 32});
  kernels::add_bias(handle, m, std::array{1.0, -1.0});
  CHECK(m == Matrix{{2, 1}, {4, 3}, {6, 5}});
  kernels::multiply(handle, m, m, m);
  kernels::scale(handle, -0.5, m, m);
  CHECK(m == Matrix{{-2, -0.5}, {-8, -4.5}, {-18, -12.5}});
  kernels::gather(handle, m, std::array{2, 0}, picked);
  CHECK(picked == Matrix{{-18, -12.5}, {-2, -0.5}});
  check_rejected([&] { kernels::gather(handle, m, std::array{0, 3}, picked); }, {"row 1", "is 3", "3 rows"});
}

TEST_CASE("dot, norm and distance") {
  const BackendHandle handle = backend();
  const std::array a{3.0F, 4.0F}, b{6.0F, 8.0F};
  CHECK(kernels::dot(handle, a, b) == 50);
  CHECK(kernels::norm(handle, b) == 10);
  CHECK(kernels::distance(handle, a, Matrix{{6, 8}}) == 5);
  float total = 1;
  kernels::norm(handle, a, {&total, 1, 1}, {.accumulate = true});
  CHECK(total == 6);
  CHECK(kernels::dot(handle, std::vector<float>(), std::vector<float>()) == 0);
  // The squares are below float32's range.
  CHECK(kernels::norm(handle, std::array{3e-30F, 4e-30F}) == near(5e-30, 1e-6));
}

TEST_CASE("activations and their slopes") {
  const BackendHandle handle = backend();
  const auto check = [&](const Activation& activation, double x, double value, double slope) {
    INFO(std::string(activation.name()), " at ", x);
    std::vector<double> y(40), dy(40);
    kernels::activate(handle, activation, std::vector(40, x), y, dy);
    CHECK(relative_distance(y, std::vector(40, value)) < 1e-14);
    CHECK(relative_distance(dy, std::vector(40, slope)) < 1e-14);
  };
  check(linear(), -2, -2, 1);
  check(tanh(), std::log(2.0), 0.6, 0.64);
  check(tanh(), 1e-200, 1e-200, 1);
  check(tanh(), -1e4, -1, 0);
  check(logistic(), std::log(3.0), 0.75, 0.1875);
  check(logistic(), -1e4, 0, 0);
  check(relu(), 3, 3, 1);
  check(relu(), -3, 0, 0);
  check(exponential(), std::log(5.0), 5, 5);

  for (const Activation& activation : {tanh(), logistic(), relu(), exponential()}) {
    std::vector<float> values(40, NAN);
    kernels::activate(handle, activation, values, values);
    CHECK(std::isnan(values[7]));
  }
}

TEST_CASE("losses, their gradients, and NaN targets") {
  const BackendHandle handle = backend();
  Matrix losses(1, 1), gradient(1, 3);
  kernels::loss(handle, squared_loss(), Matrix{{1, 5, INFINITY}}, Matrix{{3, 4, NAN}}, losses, gradient);
  CHECK(losses(0, 0) == 2.5);
  CHECK(gradient == Matrix{{-2, 1, 0}});

  kernels::loss(handle, logistic_loss(), Matrix{{std::log(3.0), -1e4, 9}}, Matrix{{0.5, 1, NAN}}, losses,
                gradient);
  CHECK(losses(0, 0) == near(1e4 - std::log(0.75 * 0.25) / 2, 1e-14));
  CHECK(relative_distance(gradient, Matrix{{0.25, -1, 0}}) < 1e-14);

  // A confident right answer keeps its digits.
  kernels::loss(handle, logistic_loss(), Matrix{{50, 0, 0}}, Matrix{{1, NAN, NAN}}, losses, gradient);
  CHECK(losses(0, 0) == near(std::exp(-50.0), 1e-13));
  CHECK(gradient(0, 0) == near(-std::exp(-50.0), 1e-13));

  kernels::loss(handle, softmax_loss(), Matrix{{0, std::log(3.0), std::log(4.0)}}, Matrix{{0.25, NAN, 0.25}},
                losses, gradient);
  CHECK(losses(0, 0) == near(std::log(2.0), 1e-14));
  CHECK(relative_distance(gradient, Matrix{{-0.1875, 0.1875, 0}}) < 1e-14);
}

TEST_CASE("operands that do not fit are named") {
  const BackendHandle handle = backend();
  Matrix out(2, 2);
  std::vector<int> integers(4);
  check_rejected([&] { kernels::matmul(handle, Matrix(2, 3), Matrix(4, 2), out); },
                 {"matmul", "b must be f64[3x2]"});
  check_rejected([&] { kernels::add_bias(handle, out, Matrix(1, 3)); },
                 {"add_bias", "bias must be f64[1x2]"});
  check_rejected([&] { kernels::dot(handle, Matrix(1, 3), Matrix(1, 4)); }, {"dot", "b must be"});
  check_rejected([&] { kernels::dot(handle, out, {}); }, {"b is an empty view"});
  check_rejected([&] { kernels::softmax(handle, out, integers); }, {"f32 or f64", "i32"});
  check_rejected(
      [&] {
        kernels::softmax(handle, {static_cast<double*>(nullptr), 2, 2}, out);
      },
      {"logits", "null"});
  check_rejected([&] { kernels::softmax(handle, out, {out.data(), 2, 2, 0}); }, {"out", "overlap"});
  check_rejected([&] { kernels::softmax(handle, device_view(out.data(), 2, 2), out); }, {"logits", "GPU"});
}

TEST_CASE("a product may not overwrite its own input" * doctest::test_suite("host")) {
  Matrix square{{1, 2}, {3, 4}};
  check_rejected([&] { kernels::matmul(backend(), square, square, square); }, {"matmul", "overlaps"});
  CHECK(square == Matrix{{1, 2}, {3, 4}});
}

}  // namespace hf::test
