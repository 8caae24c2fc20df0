// One iteration of the trainer's own CG: a curvature product on cached activations, and the vector updates.

#include "bench/bench.hpp"
#include "hf/core/random.hpp"
#include "hf/net/network_objective.hpp"
#include "hf/net/upload.hpp"
#include "hf/solver/conjugate_gradient.hpp"

namespace hf::bench {
namespace {

struct Workload {
  std::string name;
  std::vector<Index> widths;
  Index gpu_batch;
  Index cpu_batch;
  Activation activation = tanh();
  Loss loss{};

  /// Each layer has two products in each sweep, except the first, whose inputs have no derivative.
  double flops(Index batch) const {
    Index weights = 0;
    for (std::size_t k = 1; k < widths.size(); ++k) weights += widths[k - 1] * widths[k];
    return 2.0 * static_cast<double>(batch * (4 * weights - 2 * widths[0] * widths[1]));
  }
};

std::vector<Workload> workloads() {
  return {{"tabular", {8, 64, 64, 1}, 1024, 1024},
          {"actor", {19, 128, 64, 32, 12}, 65536, 8192},
          {"actor-wide", {19, 512, 256, 128, 12}, 1024, 1024},
          {"curves",
           {784, 400, 200, 100, 50, 25, 6, 25, 50, 100, 200, 400, 784},
           5000,
           1000,
           logistic(),
           logistic_loss()},
          {"mnist", {784, 1000, 500, 250, 30, 250, 500, 1000, 784}, 7500, 500, logistic(), logistic_loss()},
          {"classifier", {256, 512, 10000}, 4096, 256, tanh(), softmax_loss()}};
}

Batch random_batch(const NetworkState& net, Index cases, Random& random) {
  Matrix inputs(cases, net.layout.inputs());
  Matrix targets(cases, net.layout.loss() == LossKind::softmax ? 1 : net.layout.outputs());
  std::ranges::generate(inputs, [&] { return random.normal(); });
  std::ranges::generate(targets, [&] { return static_cast<double>(random.below(2)); });
  return upload(net, {inputs, targets}, "data");
}

double seconds_per_iteration(const BackendHandle& handle, const Workload& workload, Index cases,
                             DType dtype) {
  constexpr double damping = 1e-3;
  const Index iterations = handle.device() == Device::gpu ? 40 : 8;
  const Network network(handle, mlp(workload.widths, workload.activation, workload.loss), {.dtype = dtype});
  const NetworkState& net = state_of(network);
  Random random(0, Random::Use::probes);
  const Batch batch = random_batch(net, cases, random);
  NetworkObjective objective(net.backend, net.layout, batch, nullptr, {.curvature_batch = cases});
  objective.linearize(net.parameters);

  std::vector<double> flat(net.layout.flat_size());
  std::ranges::generate(flat, [&] { return random.normal(); });
  const Buffer b = net.layout.make_vector(net.backend);
  net.layout.write(net.backend, flat, b);
  const CgProblem problem{.matrix = &objective.curvature(), .b = b};

  handle.set_cross_check(true);
  ConjugateGradient(net.backend, problem, {.max_steps = 1}).solve(damping);
  handle.set_cross_check(false);

  ConjugateGradient cg(net.backend, problem, {.max_steps = iterations, .warm_start = 0},
                       ConjugateGradient::StopTests::ignored);
  const double seconds = median_seconds([&] {
    const CgResult result = cg.solve(damping);
    if (result.last().step != iterations)
      throw Error(fmt::format("CG ended early: {}", to_string(result.exit)));
  });
  return seconds / static_cast<double>(iterations);
}

}  // namespace

Results time_cg(const Settings& settings) {
  std::vector<std::string> names;
  for (const Workload& workload : workloads()) names.push_back(workload.name);
  require_known(settings, names);

  const bool on_gpu = settings.backend.device == Device::gpu;
  std::vector<BackendHandle> backends;
  for (const Math math :
       {Math::exact, settings.backend.math == Math::exact ? Math::tf32 : settings.backend.math}) {
    BackendOptions options = settings.backend;
    options.math = math;
    const BackendHandle handle = make_backend(options);
    if (backends.empty() || (handle.math() != Math::exact && settings.dtype == DType::f32))
      backends.push_back(handle);
  }

  Results results = Results::array();
  fmt::print("{:<11} {:>6} {:>5} {:>5} {:>12} {:>9}\n", "workload", "batch", "dtype", "math", "microseconds",
             "GFLOP/s");
  for (const Workload& workload : workloads()) {
    if (!settings.wants(workload.name)) continue;
    const Index batch = on_gpu ? workload.gpu_batch : workload.cpu_batch;
    for (const BackendHandle& handle : backends) {
      const double seconds = seconds_per_iteration(handle, workload, batch, settings.dtype);
      fmt::print("{:<11} {:>6} {:>5} {:>5} {:>12.1f} {:>9.0f}\n", workload.name, batch,
                 to_string(settings.dtype), to_string(handle.math()), 1e6 * seconds,
                 workload.flops(batch) / seconds / 1e9);
      std::fflush(stdout);
      results.push_back({{"workload", workload.name},
                         {"batch", batch},
                         {"dtype", to_string(settings.dtype)},
                         {"math", to_string(handle.math())},
                         {"seconds", seconds}});
    }
  }
  return results;
}

}  // namespace hf::bench
