// Whole MLP sweeps against the unfused float64 CPU backend, at sizes that take each of a backend's paths.

#include "hf/core/backend/factories.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/check/comparison.hpp"
#include "tests/support/op_cases.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

using Kind = ActivationKind;

MlpShape with_linear_end(const std::vector<Index>& widths, Kind hidden = Kind::tanh) {
  MlpShape shape{widths, std::vector(widths.size() - 1, hidden)};
  shape.activations.back() = Kind::linear;
  return shape;
}

/// Calls `body(backend, dtype)` in every kind of arithmetic that the device has.
void for_each_math(const std::function<void(Backend&, DType)>& body) {
  for (const Math math : {Math::exact, Math::tf32, Math::bf16}) {
    const BackendHandle handle = backend({.math = math});
    if (handle.math() != math) continue;
    INFO("in ", std::string(to_string(math)), " math");
    body(inside(handle), DType::f32);
    if (math == Math::exact) body(inside(handle), DType::f64);
  }
}

void check_sweeps(const MlpShape& shape, const std::vector<Index>& batches) {
  static const std::shared_ptr<Backend> reference = make_cpu_backend(0, Fusion::off);
  int turn = 0;
  for_each_math([&](Backend& subject, DType dtype) {
    for (const Index rows : batches) {
      ++turn;
      Operands o(subject, dtype, Padding::aligned, turn % 3 == 0);
      for (const Op& op : std::vector<Op>{
               op::MlpForward{random_mlp(o, shape, rows), turn % 2 == 0}, random_gradient(o, shape, rows),
               random_product(o, shape, rows, static_cast<OutputCurvature>((turn + turn / 4) % 4))}) {
        const Deviation worst = run_and_compare(op, subject, reference);
        CHECK_MESSAGE(worst.share <= 1, describe(op), ": ", std::string(worst.operand), "[", worst.row, ", ",
                      worst.col, "] is ", worst.got, ", not ", worst.expected, ", within ", worst.tolerance);
      }
    }
  });
}

}  // namespace

TEST_CASE("typical controllers match the reference at batches of 1, 63 and 1024") {
  check_sweeps(with_linear_end({19, 128, 64, 32, 12}), {1, 63, 1024});
  check_sweeps(with_linear_end({16, 128, 64, 32, 3}, Kind::relu), {1, 63, 1024});
}

TEST_CASE("a wide controller matches it too" * doctest::test_suite("slow")) {
  check_sweeps(with_linear_end({19, 512, 256, 128, 12}), {1, 63, 1024});
}

TEST_CASE("nets around the size of a block's memory match the reference") {
  check_sweeps(with_linear_end({7, 150, 170, 20}, Kind::logistic), {37});
  check_sweeps({{7, 150, 170, 20}, {Kind::tanh}}, {37});
  check_sweeps(with_linear_end({1, 300, 1, 257, 256, 130}), {133});
}

TEST_CASE("nets with stored slopes match the reference, in a block and layer by layer") {
  check_sweeps(with_linear_end({8, 64, 40, 3}, Kind::gelu), {5, 300});
  check_sweeps({{7, 30, 20, 5}, {Kind::sine, Kind::tanh, Kind::silu}}, {37});
  check_sweeps(with_linear_end({9, 400, 300, 4}, Kind::silu), {133});
}

TEST_CASE("a long sum in tall tiles matches the reference" * doctest::test_suite("gpu")) {
  check_sweeps(with_linear_end({901, 1700, 8}), {2001});
}

TEST_CASE("a net with more layers than one launch takes matches the reference") {
  check_sweeps(with_linear_end(std::vector<Index>(16, 9)), {70});
  check_sweeps(with_linear_end(std::vector<Index>(36, 9)), {70});
}

TEST_CASE("many tiles of rows match the reference" * doctest::test_suite("gpu")) {
  check_sweeps(with_linear_end({3, 20, 5}), {3000, 20011});
  check_sweeps(with_linear_end({19, 128, 100, 12}), {9001});
}

TEST_CASE("large nets match the reference" * doctest::test_suite("gpu")) {
  check_sweeps(with_linear_end({700, 1000, 30, 900}, Kind::logistic), {3001});
  check_sweeps(with_linear_end({40, 6000, 3}), {38});
}

TEST_CASE("the comparison notices a lost layer in every math, also behind a confident softmax") {
  /// Claims that math, and zeroes the first layer's weights in the result.
  class Lossy : public BackendWrapper {
   public:
    explicit Lossy(Math math)
        : BackendWrapper(make_cpu_backend(1)), info_{Device::cpu, math, "a lossy backend"} {}
    const BackendInfo& info() const override { return info_; }

   protected:
    void execute(const Op& op) override {
      inner().run(op);
      const auto& product = std::get<op::MlpProduct>(op);
      inner().run(op::Fill{product.net.layers.front().weights(product.result), 0});
    }

   private:
    BackendInfo info_;
  };
  for (const Math math : {Math::exact, Math::tf32, Math::bf16}) {
    Lossy lossy(math);
    Operands operands(lossy, DType::f32, Padding::aligned, false);
    op::MlpProduct product = random_product(operands, with_linear_end({19, 128, 64, 32, 12}, Kind::logistic),
                                            63, OutputCurvature::softmax);
    Matrix confident(63, 12);
    std::ranges::fill(confident, 0.001 / 11);
    for (Index row = 0; row < 63; ++row) confident(row, row % 12) = 0.999;
    copy_in(lossy, confident, product.curvature.probabilities);
    lossy.prepare(product);
    CHECK(run_and_compare(product, lossy, make_cpu_backend(1, Fusion::off)).share > 5);
  }
}

TEST_CASE("a prepared product serves many directions, and gives the same bits each time") {
  for_each_math([](Backend& subject, DType dtype) {
    for (const Index width : {20, 400}) {
      Operands operands(subject, dtype, Padding::aligned, false);
      const op::MlpProduct product =
          random_product(operands, with_linear_end({5, width, width, 3}), 150, OutputCurvature::softmax);
      op::MlpProduct other = product;
      other.direction = operands.parameters(product.net.layers);
      const auto result_of = [&](const op::MlpProduct& op) {
        subject.run(op);
        return to_matrix(subject, op.result);
      };
      const Matrix first = result_of(product);
      CHECK(relative_distance(result_of(other), first) > 0.1);
      CHECK(relative_distance(result_of(product), first) == 0);
    }
  });
}

}  // namespace hf::test
