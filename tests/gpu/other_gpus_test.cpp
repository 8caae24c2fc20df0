// What one GPU can show of machines with several, with other cards, and with other settings.

#include "gpu/runtime/driver.hpp"
#include "gpu/runtime/launchers.hpp"
#include "tests/cli/shell.hpp"

namespace hf::test {
namespace {

bool thread_has_context() {
  CUcontext current = nullptr;
  gpu::driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent")(&current);
  return current != nullptr;
}

const std::string through_cublas =
    "train " + bundled_table + " --hidden 128,128 --activation gelu --updates 3 --json";

}  // namespace

TEST_SUITE("gpu") {
  // Any call of the runtime outside a DeviceScope would leave GPU 0's context on the thread. The tests' own
  // calls do that, so the next test runs this one in a process of its own.
  TEST_CASE("work leaves no context behind" * doctest::skip()) {
    const Table table = read_table(bundled_table);
    for (const ModelOptions& shape :
         {ModelOptions{}, {.hidden = {300, 300}}, {.hidden = {8}, .cell = Cell::gru}}) {
      Model model(backend(), table, shape);
      fit(model, table, {.training = {.max_updates = 2}});
      model.predict(table);
      CHECK_FALSE(thread_has_context());
    }
    describe_system();
    CHECK_FALSE(thread_has_context());
  }

  TEST_CASE("no GPU is touched but the one that is asked for") {
    check_contains(shell("hfopt-tests --device=gpu --no-skip --test-case='work leaves no context*'").out,
                   {"1 passed | 0 failed"});
  }

  TEST_CASE("exact math is exact, whatever the environment tells cuBLAS") {
    const Json expected = Json::parse(hfopt(through_cublas).out).at("train");
    CHECK(
        Json::parse(shell("NVIDIA_TF32_OVERRIDE=1 hfopt " + through_cublas + on_device()).out).at("train") ==
        expected);
  }

  TEST_CASE("under MPS the host drives the loop, unasked") {
    const Outcome outcome = shell("HFOPT_GPU_AS=mps hfopt " + through_cublas + on_device());
    check_contains(outcome.err, {" as mps"});
    CHECK(Json::parse(outcome.out).at("train") ==
          Json::parse(shell("HFOPT_GPU_AS= hfopt " + through_cublas + " --no-graphs" + on_device()).out)
              .at("train"));
  }

  TEST_CASE("a GPU for which the build has no code is a warning") {
    const Outcome outcome = shell("CUDA_FORCE_PTX_JIT=1 CUDA_DISABLE_PTX_JIT=1 hfopt " + quick + " --quiet");
    CHECK(outcome.status == 0);
    check_contains(outcome.err, {"warning: using the CPU, since the GPU fails"});
  }

  TEST_CASE("the backend states what its sweeps need, with any number of multiprocessors") {
    cudaDeviceProp properties{};
    REQUIRE(cudaGetDeviceProperties(&properties, 0) == cudaSuccess);
    gpu::Limits limits = gpu::limits_of(0, properties);
    for (const int multiprocessors : {16, 132, 188, 400}) {
      limits.multiprocessors = multiprocessors;
      const gpu::Context context({}, Math::exact, limits);
      for (const std::vector<Index>& widths :
           std::vector<std::vector<Index>>{{8, 64, 64, 1}, {1000, 400, 3}, {784, 1000, 500, 10}, {3, 5, 1}}) {
        const auto matrix = [](Index rows, Index cols) {
          return Tensor{nullptr, DType::f32, rows, cols, padded_stride(cols, DType::f32)};
        };
        constexpr Index rows = 30'000;
        op::Mlp net{{}, {}, matrix(rows, widths[0]), {}};
        for (std::size_t k = 1; k < widths.size(); ++k) {
          net.layers.emplace_back(widths[k - 1], widths[k],
                                  k + 1 < widths.size() ? ActivationKind::tanh : ActivationKind::linear,
                                  DType::f32, k == 1 ? 0 : net.layers.back().end);
          net.outputs.push_back(matrix(rows, widths[k]));
        }
        net.parameters = matrix(1, net.layers.back().end);
        const SweepNeeds needs = gpu::needs_of_sweeps(limits, net.layers, DType::f32);
        op::MlpGradient gradient{};
        op::MlpProduct product{};
        gradient.net = product.net = net;
        CHECK(std::max(gpu::workspace_for(context, gradient), gpu::workspace_for(context, product)) <=
              needs.copies * net.parameters.cols + rows * needs.of_row);
      }
    }
  }
}

}  // namespace hf::test
