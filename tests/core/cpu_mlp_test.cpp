// The CPU's fused sweeps at the sizes and thread counts where they divide their work in another way.

#include <cmath>
#include <span>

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

/// The backend is exact if the build or the processor has no bfloat16.
std::shared_ptr<Backend> cpu_in_bf16(int threads) {
  return make_cpu_backend(threads, Fusion::on, Math::bf16);
}

std::vector<float> result_on(Backend& cpu, const Op& op, const Tensor& result) {
  cpu.run(op);
  return {result.row<float>(0), result.row<float>(0) + result.cols};
}

/// Leaves -1, 0 or 1 in each element.
void keep_signs(const Tensor& tensor) {
  for (Index row = 0; row < tensor.rows; ++row) {
    for (float& x : std::span(tensor.row<float>(row), tensor.cols)) x = x == 0 ? 0 : std::copysign(1.0F, x);
  }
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
    for (const Math math : {Math::exact, Math::bf16}) {
      const std::shared_ptr<Backend> cpu = make_cpu_backend(3, Fusion::on, math);
      Operands operands(*cpu, DType::f32, Padding::none, false);
      const op::MlpProduct product =
          random_product(operands, {{5, 40, 40, 3}, {Kind::tanh}}, 333, OutputCurvature::softmax);
      const std::vector<float> first = result_on(*cpu, product, product.result);
      const op::Mlp diverged = random_mlp(operands, {{50, 200, 50}, {Kind::linear}}, 768);
      cpu->run(op::Fill{diverged.inputs, NAN});
      cpu->run(op::MlpForward{diverged});
      CHECK(result_on(*cpu, product, product.result) == first);
    }
  }

  TEST_CASE("products in bf16 match float64 around the sizes of tiles, steps and blocks") {
    const std::shared_ptr<Backend> reference = make_cpu_backend(1, Fusion::off);
    int turn = 0;
    for (const MlpShape& shape :
         {MlpShape{{32, 33, 63, 31, 65, 48}, {Kind::tanh, Kind::relu, Kind::logistic}},
          MlpShape{{35, 1057, 47}, {Kind::logistic, Kind::linear}}}) {
      for (const auto& [threads, rows] : {std::pair{1, 33}, {2, 289}, {5, 547}}) {
        const std::shared_ptr<Backend> cpu = cpu_in_bf16(threads);
        ++turn;
        Operands operands(*cpu, DType::f32, turn % 2 == 1 ? Padding::odd : Padding::none, turn % 3 == 0);
        const op::MlpProduct product =
            random_product(operands, shape, rows, static_cast<OutputCurvature>(turn % 4));
        INFO(describe(product), " on ", threads, " threads");
        CHECK(run_and_compare(product, *cpu, reference).share <= 1);
        CHECK(operands.only_outputs_changed(product));
      }
    }
  }

  // The tolerance of bfloat16 could hide one term of a long sum, but it holds whole numbers up to 256
  // exactly.
  TEST_CASE("a product of small whole numbers loses nothing in bf16") {
    const std::shared_ptr<Backend> exact = make_cpu_backend(1, Fusion::off);
    for (const auto& [threads, inputs, width, rows] :
         {std::array{1, 33, 47, 65}, {1, 513, 33, 257}, {1, 1101, 49, 35}, {7, 1057, 45, 545}}) {
      INFO(inputs, " inputs, ", width, " units, ", rows, " cases");
      const std::shared_ptr<Backend> cpu = cpu_in_bf16(threads);
      Operands operands(*cpu, DType::f32, Padding::odd, false);
      const op::MlpProduct product =
          random_product(operands, {{inputs, width}, {Kind::linear}}, rows, OutputCurvature::identity);
      keep_signs(product.net.inputs);
      keep_signs(product.direction);
      const std::vector<float> got = result_on(*cpu, product, product.result);
      op::MlpProduct lowered = product;
      lowered.workspace = operands.real(1, exact->workspace_for(product));
      CHECK(got == result_on(*exact, lowered, product.result));
    }
  }

  TEST_CASE("bf16 rounds the curvature products of wide layers, and nothing else") {
    const std::shared_ptr<Backend> exact = make_cpu_backend(2), cpu = cpu_in_bf16(2);
    const auto differs = [&](const auto& op) {
      return result_on(*cpu, op, op.result) != result_on(*exact, op, op.result);
    };
    Operands operands(*cpu, DType::f32, Padding::none, false);
    const MlpShape wide{{40, 70, 50}, {Kind::tanh}}, narrow{{20, 70, 30}, {Kind::tanh}};
    CHECK(differs(random_product(operands, wide, 100, OutputCurvature::identity)) ==
          (cpu->info().math == Math::bf16));
    CHECK_FALSE(differs(random_product(operands, wide, 20, OutputCurvature::identity)));
    CHECK_FALSE(differs(random_product(operands, narrow, 100, OutputCurvature::identity)));
    CHECK_FALSE(differs(random_gradient(operands, wide, 100)));
  }
}

}  // namespace hf::test
