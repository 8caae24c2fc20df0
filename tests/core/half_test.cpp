#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "hf/core/backend/buffer.hpp"
#include "hf/core/backend/factories.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/check/comparison.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

int bits_of(Half value) { return std::bit_cast<std::uint16_t>(value); }
Half from_bits(int bits) { return std::bit_cast<Half>(static_cast<std::uint16_t>(bits)); }
std::vector<float> widened(const std::vector<Half>& values) { return {values.begin(), values.end()}; }

/// Each is also a float.
const std::vector<std::pair<double, int>> roundings{
    {0.0, 0x0000},        {-0.0, 0x8000},    {1, 0x3C00},         {-2, 0xC000},       {2049, 0x6800},
    {2051, 0x6802},       {2049.25, 0x6801}, {0x1p-14, 0x0400},   {0x1p-24, 0x0001},  {0x1p-25, 0x0000},
    {0x1.01p-25, 0x0001}, {0x3p-25, 0x0002}, {0x7FFp-25, 0x0400}, {65504, 0x7BFF},    {65519.5, 0x7BFF},
    {65520, 0x7C00},      {-1e9, 0xFC00},    {infinity, 0x7C00},  {-0x1p-100, 0x8000}};

/// Answers a softmax of one element with a given number.
class Miswriting : public BackendWrapper {
 public:
  Miswriting(std::shared_ptr<Backend> inner, double result)
      : BackendWrapper(std::move(inner)), result_(result) {}

 protected:
  void execute(const Op& op) override { copy_in(inner(), {&result_, 1, 1}, std::get<op::Softmax>(op).out); }

 private:
  double result_;
};

}  // namespace

TEST_CASE("every half survives a round trip, and every midpoint goes to the even neighbour" *
          doctest::test_suite("host")) {
  int wrong = 0;
  for (int bits = 0; bits < 0x7BFF; ++bits) {
    const double value = from_bits(bits), middle = (value + from_bits(bits + 1)) / 2;
    const double expected =
        bits < 1024 ? std::ldexp(bits, -24) : std::ldexp(1024 + bits % 1024, bits / 1024 - 25);
    wrong += value != expected || from_bits(bits | 0x8000) != -expected || bits_of(value) != bits ||
             bits_of(middle) != bits + bits % 2 || bits_of(std::nextafter(middle, 0.0)) != bits ||
             bits_of(std::nextafter(middle, infinity)) != bits + 1;
  }
  CHECK(wrong == 0);
  CHECK(float{from_bits(0xFC00)} == -infinity);
  CHECK(std::isnan(float{from_bits(0x7C01)}));
}

TEST_CASE("the backend rounds to f16 at ties, subnormals, overflow and NaN") {
  const BackendHandle handle = backend();
  std::vector<double> values;
  values.reserve(roundings.size() + 1);
  for (const auto& rounding : roundings) values.push_back(rounding.first);
  values.push_back(NAN);
  for_both_types([&](DType dtype) {
    const Buffer wide(inside(handle), dtype, std::ssize(values), 1);
    const Buffer narrow(inside(handle), DType::f16, wide.rows, 1);
    copy_in(inside(handle), values, wide);
    inside(handle).run(op::Copy{wide, narrow});
    inside(handle).run(op::Copy{narrow, wide});
    std::vector<Half> halves(values.size());
    copy_out(inside(handle), narrow, halves);
    const Matrix back = to_matrix(inside(handle), wide);
    for (std::size_t k = 0; k < roundings.size(); ++k) {
      CAPTURE(values[k]);
      CHECK(bits_of(halves[k]) == roundings[k].second);
      CHECK(back.data()[k] == float{from_bits(roundings[k].second)});
    }
    CHECK(std::isnan(back(wide.rows - 1, 0)));
  });
}

TEST_CASE("the softmax kernels store f16 and compute in f32") {
  const BackendHandle handle = backend({.cross_check = true});
  // In f16, 2048 + 1 would be 2048, and 60000 + 60000 infinite.
  std::vector<Half> logits{2048, 2048, -infinity, 0, 7, 7.5, 8, 60000}, p(8), gradient(8);
  const std::vector<Half> bias{0, 1, 0, 0}, large_bias{0, 0, 0, 60000};
  const std::array labels{0, 3};
  std::vector<float> losses(2);
  std::vector<int> predictions(2);
  const View matrix{logits.data(), 2, 4}, probabilities{p.data(), 2, 4};

  kernels::softmax_loss(handle, matrix, bias, labels, {losses, probabilities, predictions});
  CHECK(widened(p) == std::vector<float>{1102 / 4096.F, 1497 / 2048.F, 0, 0, 0, 0, 0, 1});
  CHECK(losses[0] == near(std::log(1 + std::exp(1.0)), 1e-6));
  CHECK(predictions == std::vector{1, 3});

  kernels::softmax_with_bias(handle, matrix, large_bias, matrix);
  CHECK(widened(logits) == std::vector<float>{0, 0, 0, 1, 0, 0, 0, 1});

  kernels::softmax_gradient(handle, matrix, labels, std::array{1e5F, 1e5F}, {gradient.data(), 2, 4});
  CHECK(widened(gradient) == std::vector<float>{-INFINITY, 0, 0, INFINITY, 0, 0, 0, 0});
}

TEST_CASE("f32 inputs keep their digits beside an f16 output, and other kernels convert") {
  const BackendHandle handle = backend();
  std::vector<Half> out(2);
  const std::array logits{2048.0F, 2049.0F};
  kernels::softmax(handle, {logits.data(), 1, 2}, {out.data(), 1, 2});
  CHECK(widened(out) == std::vector{1102 / 4096.F, 1497 / 2048.F});

  kernels::multiply(handle, std::vector<Half>{3, 300}, std::array{683.0, 300.0}, out);
  CHECK(widened(out) == std::vector<float>{2048, INFINITY});
  CHECK(kernels::dot(handle, std::vector<Half>{300, 1}, std::vector<Half>{300, 1}) == 90001);
  check_rejected([&] { Network(handle, mlp({2, 1}, tanh()), {.dtype = DType::f16}); }, {"f32 or f64", "f16"});
}

TEST_CASE("prediction in f16 is prediction in f32, rounded") {
  const BackendHandle handle = backend();
  const Matrix random = random_matrix(6, 3, 1);
  const std::vector<Half> inputs(random.begin(), random.end());
  const std::vector<float> wide_inputs = widened(inputs);
  for (const Architecture& architecture :
       {mlp({3, 8, 2}, tanh()), mlp({3, 8, 2}, tanh(), softmax_loss()), rnn({3, 4, 2}, Cell::gru)}) {
    const Network net(handle, architecture);
    const Matrix expected = net.predict({wide_inputs.data(), 6, 3});
    const std::vector<float> rounded = widened({expected.begin(), expected.end()});
    std::vector<Half> predicted(12), advanced(12);
    net.predict({inputs.data(), 6, 3}, {predicted.data(), 6, 2});
    CHECK(widened(predicted) == rounded);
    Matrix state = net.initial_state(1);
    net.advance({inputs.data(), 6, 3}, state, {advanced.data(), 6, 2});
    CHECK(widened(advanced) == rounded);
  }
}

TEST_CASE("the cross-check allows an f16 output its rounding and no more" * doctest::test_suite("host")) {
  const std::shared_ptr<Backend> cpu = make_cpu_backend(1, Fusion::off);
  // The softmax of one logit is 1, and here it is added to what the output holds.
  const auto accepts = [&](double before, double result) {
    const Buffer logit(*cpu, DType::f16, 1, 1), out(*cpu, DType::f16, 1, 1);
    *out.row<Half>(0) = before;
    Miswriting subject(cpu, result);
    return run_and_compare(op::Softmax{logit, {}, op::add_to(out)}, subject, cpu).share <= 1;
  };
  CHECK(accepts(0x1p-11, 1));
  CHECK(accepts(0x1p-11, 1 + 0x1p-10));
  CHECK_FALSE(accepts(0x1p-12, 1 + 0x1p-10));
  CHECK_FALSE(accepts(0, infinity));
  CHECK_FALSE(accepts(65504, NAN));
  CHECK_FALSE(accepts(65504, -infinity));
}

}  // namespace hf::test
