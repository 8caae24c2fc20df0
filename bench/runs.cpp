// Whole trainings of a small net with default options, as the time for each curvature product. That is set
// beside a bare CG iteration, so the ratio shows what the rest of an update costs.

#include <cmath>

#include "bench/bench.hpp"
#include "hf/core/base/random.hpp"

namespace hf::bench {
namespace {

const std::vector<Index> small_net{8, 64, 64, 1};

/// A smooth function of normal inputs, with a little noise.
std::pair<Matrix, Matrix> noisy_cases(Index count) {
  Random random(0, Random::Use::probes);
  Matrix inputs(count, small_net.front()), targets(count, 1);
  for (double& input : inputs) input = random.normal();
  for (Index row = 0; row < count; ++row) {
    const double* x = &inputs(row, 0);
    targets(row, 0) =
        std::sin(x[0] + x[1]) * x[2] + std::tanh(x[3] * x[4]) + x[5] / 2 + 0.05 * random.normal();
  }
  return {inputs, targets};
}

}  // namespace

Results time_runs(const Settings& settings) {
  const BackendHandle backend = make_backend(settings.backend);
  TrainOptions options = settings.training;
  options.max_updates = 60;
  Results results = Results::array();
  fmt::print("{:<10} {:>6} {:>8} {:>9} {:>13} {:>13} {:>10} {:>6}\n", "activation", "cases", "updates",
             "products", "milliseconds", "us a product", "us, bare", "ratio");
  for (const auto& [name, cases] : std::initializer_list<std::pair<std::string, Index>>{
           {"tanh", 1024}, {"tanh", 16384}, {"gelu", 1024}, {"silu", 1024}, {"sine", 1024}}) {
    if (!settings.wants(name)) continue;
    const Activation activation = Activation::named(name);
    const std::pair<Matrix, Matrix> data = noisy_cases(cases);
    Summary summary;
    const double seconds = median_seconds([&] {
      Network net(backend, mlp(small_net, activation), {.dtype = settings.dtype});
      summary = train(net, {data.first, data.second}, options);
    });
    const double each = seconds / static_cast<double>(summary.products),
                 bare = seconds_of_iteration(backend, small_net, activation,
                                             summary.history.front().curvature_batch, settings.dtype);
    fmt::print("{:<10} {:>6} {:>8} {:>9} {:>13.1f} {:>13.1f} {:>10.1f} {:>6.2f}\n", name, cases,
               summary.updates, summary.products, 1e3 * seconds, 1e6 * each, 1e6 * bare, each / bare);
    results.push_back({{"activation", name},
                       {"cases", cases},
                       {"updates", summary.updates},
                       {"products", summary.products},
                       {"seconds", seconds},
                       {"bare_seconds", bare}});
  }
  return results;
}

}  // namespace hf::bench
