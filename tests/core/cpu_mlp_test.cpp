// The CPU's fused sweeps at the sizes and thread counts where they divide their work in another way.

#include <cmath>

#include "hf/core/backend/factories.hpp"
#include "hf/core/check/comparison.hpp"
#include "tests/support/op_cases.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

using Kind = ActivationKind;

void check_sweeps(int threads, const MlpShape& shape, Index rows, OutputCurvature curvature) {
  static const std::shared_ptr<Backend> reference = make_cpu_backend(1, Fusion::off);
  const std::shared_ptr<Backend> subject = make_cpu_backend(threads);
  for_both_types([&](DType dtype) {
    const bool is_awkward = (dtype == DType::f32) == (rows % 2 == 1);
    Operands operands(*subject, dtype, is_awkward ? Padding::odd : Padding::none, is_awkward);
    const auto check = [&](const Op& op) {
      INFO(describe(op), " on ", threads, " threads");
      CHECK(subject->fuses(op));
      const Deviation worst = run_and_compare(op, *subject, reference);
      CHECK_MESSAGE(worst.share <= 1, std::string(worst.operand), "[", worst.row, ", ", worst.col, "] is ",
                    worst.got, ", not ", worst.expected);
    };
    const op::MlpProduct product = random_product(operands, shape, rows, curvature);
    check(product);
    CHECK(operands.only_outputs_changed(product));
    check(random_gradient(operands, shape, rows));
    check(op::MlpForward{random_mlp(operands, shape, rows)});
  });
}

}  // namespace

TEST_SUITE("host") {
  TEST_CASE("threads that work alone take several blocks, and add up their results") {
    const MlpShape shape{{19, 47, 24, 7}, {Kind::tanh, Kind::relu, Kind::logistic}};
    check_sweeps(1, shape, 257, OutputCurvature::weighted_softmax);
    check_sweeps(3, shape, 801, OutputCurvature::diagonal);
    check_sweeps(16, shape, 300, OutputCurvature::identity);
  }

  TEST_CASE("threads that share a block split every layer") {
    const MlpShape shape{{9, 530, 61, 2, 300}, {Kind::logistic, Kind::tanh, Kind::linear}};
    check_sweeps(2, shape, 4, OutputCurvature::diagonal);
    check_sweeps(6, shape, 521, OutputCurvature::softmax);
    check_sweeps(16, {{1100, 40, 1}, {Kind::tanh}}, 150, OutputCurvature::identity);
  }

  TEST_CASE("a product keeps its bits, whatever ran before it") {
    const std::shared_ptr<Backend> cpu = make_cpu_backend(3);
    Operands operands(*cpu, DType::f32, Padding::none, false);
    const op::MlpProduct product =
        random_product(operands, {{5, 40, 40, 3}, {Kind::tanh}}, 333, OutputCurvature::softmax);
    const auto result = [&] {
      cpu->run(product);
      return std::vector(product.result.row<float>(0), product.result.row<float>(0) + product.result.cols);
    };
    const std::vector<float> first = result();
    const op::Mlp diverged = random_mlp(operands, {{50, 200, 50}, {Kind::linear}}, 768);
    cpu->run(op::Fill{diverged.inputs, NAN});
    cpu->run(op::MlpForward{diverged});
    CHECK(result() == first);
  }
}

}  // namespace hf::test
