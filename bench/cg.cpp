// One iteration of the trainer's own CG: a curvature product on cached activations, and the vector updates.

#include "bench/bench.hpp"
#include "hf/core/base/random.hpp"
#include "hf/net/data/shard.hpp"
#include "hf/net/network_state.hpp"
#include "hf/net/objective/network_objective.hpp"
#include "hf/solver/linear/conjugate_gradient.hpp"
#include "tests/support/memory_meter.hpp"

namespace hf::bench {
namespace {

struct Workload {
  std::string name;
  std::vector<Index> widths;
  Index gpu_batch;
  Index cpu_batch;
  Activation activation = tanh();
  Loss loss{};
  Cell cell = Cell::none;
  Index steps = 1;

  Architecture architecture() const {
    return cell == Cell::none ? mlp(widths, activation, loss) : rnn(widths, cell, activation, loss);
  }

  /// Each layer has two products in each sweep, except the first, whose inputs have no derivative.
  double flops(Index batch) const {
    const Index gates = shape_of(cell).gates * widths[1];
    Index weights = cell == Cell::none ? 0 : gates * widths[1];
    for (std::size_t k = 2; k < widths.size(); ++k) weights += widths[k - 1] * widths[k];
    return 2.0 * static_cast<double>(batch * steps * (4 * weights + 2 * widths[0] * gates));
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
          {"classifier", {256, 512, 10000}, 4096, 256, tanh(), softmax_loss()},
          {"rnn-small", {2, 100, 1}, 1000, 100, tanh(), {}, Cell::elman, 200},
          {"rnn-wide", {16, 1152, 16}, 4, 4, tanh(), {}, Cell::elman, 128},
          {"gru-small", {2, 100, 1}, 1000, 100, tanh(), {}, Cell::gru, 200},
          {"lstm-small", {2, 100, 1}, 1000, 100, tanh(), {}, Cell::lstm, 200},
          {"gru-wide", {16, 512, 16}, 4, 4, tanh(), {}, Cell::gru, 128},
          {"lstm-wide", {16, 512, 16}, 4, 4, tanh(), {}, Cell::lstm, 128}};
}

/// A workload's net with random data and a random right-hand side, the same on every backend.
/// The batch is `copies` of the same cases. The curvature is a mean, so one reference serves any number of
/// them. Each rank of the group takes its share.
class Problem {
 public:
  Problem(const BackendHandle& handle, const Workload& workload, Index cases, Index copies, DType dtype,
          const Group& group = {})
      : network_(handle, workload.architecture(), {.dtype = dtype, .initialization = {.spectral_radius = 1}}),
        net_(state_of(network_)),
        cases_(handle, net_.layout, {random_cases(cases, workload.steps, copies, group)}),
        objective_(make_objective(net_.layout, cases_.cases, nullptr, cases_.plan, {})),
        curvature_(objective_->set_batch_sizes({cases * copies, cases * copies}).curvature),
        b_(net_.layout.make_vector(net_.backend)) {
    std::vector<double> flat(net_.layout.flat_size());
    std::ranges::generate(flat, [&] { return random_.normal(); });
    net_.layout.write(net_.backend, flat, b_);
    objective_->linearize(net_.parameters);
  }

  std::vector<double> product() {
    const Buffer result = Buffer::like(net_.backend, b_);
    curvature_->apply(b_, result);
    return net_.layout.read(net_.backend, result);
  }

  double seconds_per_iteration() {
    constexpr double damping = 1e-3;
    const Index iterations = net_.handle.device() == Device::gpu ? 40 : 8;
    ConjugateGradient cg(net_.backend, {.matrix = curvature_, .b = b_},
                         {.max_steps = iterations, .warm_start = 0}, ConjugateGradient::StopTests::ignored);
    const double seconds = median_seconds([&] {
      const CgResult result = cg.solve(damping);
      if (result.last().step != iterations)
        throw Error(fmt::format("CG ended early: {}", to_string(result.exit)));
    });
    return seconds / static_cast<double>(iterations);
  }

 private:
  Dataset random_cases(Index cases, Index steps, Index copies, const Group& group) {
    const Interval own = Communicator::of(group).share_of(cases * copies);
    const auto matrix = [&](Index cols, auto draw) {
      Matrix once(cases, steps * cols), values(own.count * steps, cols);
      std::ranges::generate(once, draw);
      for (Index k = 0; k < own.count; ++k)
        std::copy_n(&once((own.first + k) % cases, 0), once.cols(), &values(k * steps, 0));
      return values;
    };
    Matrix inputs = matrix(net_.layout.inputs(), [&] { return random_.normal(); });
    Matrix targets = matrix(net_.layout.loss().kind == LossKind::softmax ? 1 : net_.layout.outputs(),
                            [&] { return static_cast<double>(random_.below(2)); });
    const auto rows = std::make_shared<const MadeRows>(MadeRows{std::move(inputs), std::move(targets)});
    return {.inputs = rows->inputs, .targets = rows->targets, .steps = steps, .owner = rows, .group = group};
  }

  Random random_{0, Random::Use::probes};
  Network network_;
  const NetworkState& net_;
  PlannedCases cases_;
  std::unique_ptr<Objective> objective_;
  LinearOperator* curvature_;
  Buffer b_;
};

/// Returns the relative distance, in the Euclidean norm. Throws CheckError if rounding cannot explain it.
double verify(const BackendHandle& cpu, const std::vector<double>& product,
              const std::vector<double>& expected, DType dtype, Math math) {
  const double tolerance = dtype == DType::f64   ? 1e-11
                           : math == Math::exact ? 1e-4
                           : math == Math::tf32  ? 1e-2
                                                 : 3e-2;
  const double error = kernels::distance(cpu, product, expected) / kernels::norm(cpu, expected);
  if (error <= tolerance) return error;
  throw CheckError(fmt::format("the product is off by {:.1e} of the CPU's in float64; the tolerance is {}",
                               error, tolerance));
}

}  // namespace

double seconds_of_iteration(const BackendHandle& backend, const std::vector<Index>& widths,
                            const Activation& activation, Index cases, DType dtype) {
  return Problem(backend, {"", widths, cases, cases, activation}, cases, 1, dtype).seconds_per_iteration();
}

std::vector<Math> maths_to_time(const Settings& settings) {
  if (settings.dtype == DType::f64) return {Math::exact};
  if (settings.has_one_math) return {make_backend(settings.backend).math()};
  std::vector<Math> maths;
  BackendOptions options = settings.backend;
  for (const Math math : {Math::exact, Math::tf32, Math::bf16}) {
    options.math = math;
    if (make_backend(options).math() == math) maths.push_back(math);
  }
  return maths;
}

Results time_cg(const Settings& settings) {
  std::vector<std::string> names;
  for (const Workload& workload : workloads()) names.push_back(workload.name);
  require_known("workload", settings.only, names);

  std::vector<test::MeteredBackend> backends;
  BackendOptions options = settings.backend;
  for (const Math math : maths_to_time(settings)) {
    options.math = math;
    backends.push_back(test::make_metered_backend(options));
  }

  Results results = Results::array();
  const BackendHandle cpu = make_backend({.device = Device::cpu, .threads = settings.backend.threads});
  fmt::print("{:<11} {:>6} {:>5} {:>5} {:>12} {:>9} {:>8} {:>9}\n", "workload", "batch", "dtype", "math",
             "microseconds", "GFLOP/s", "error", "peak MB");
  for (Workload& workload : workloads()) {
    if (!settings.wants(workload.name)) continue;
    workload.activation = settings.activation.value_or(workload.activation);
    const Index cases = settings.is_on_gpu() ? workload.gpu_batch : workload.cpu_batch;
    const Index batch = cases * settings.scale;
    const std::vector<double> expected = Problem(cpu, workload, cases, 1, DType::f64).product();
    for (const auto& [meter, handle] : backends) {
      meter->forget_peak();
      Problem problem(handle, workload, cases, settings.scale, settings.dtype, settings.group);
      const double error = verify(cpu, problem.product(), expected, settings.dtype, handle.math());
      const double seconds = problem.seconds_per_iteration();
      fmt::print("{:<11} {:>6} {:>5} {:>5} {:>12.1f} {:>9.0f} {:>8.0e} {:>9.1f}\n", workload.name, batch,
                 to_string(settings.dtype), to_string(handle.math()), 1e6 * seconds,
                 workload.flops(batch) / seconds / 1e9, error, static_cast<double>(meter->peak()) / 1e6);
      std::fflush(stdout);
      results.push_back({{"workload", workload.name},
                         {"batch", batch},
                         {"dtype", to_string(settings.dtype)},
                         {"math", to_string(handle.math())},
                         {"seconds", seconds},
                         {"flops", workload.flops(batch)},
                         {"error", error},
                         {"peak_bytes", meter->peak()}});
    }
  }
  return results;
}

}  // namespace hf::bench
