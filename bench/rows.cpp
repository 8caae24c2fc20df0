// How time and peak memory follow the number of rows, from opening an .npy file to the fit's last metric.

#include <filesystem>

#include <unistd.h>

#include "bench/bench.hpp"
#include "bench/host_peak.hpp"
#include "hf/core/base/random.hpp"
#include "tests/support/memory_meter.hpp"

namespace hf::bench {
namespace {

/// Eight inputs, and a smooth function of them with noise.
void write_npy(const std::string& path, Index rows) {
  constexpr std::size_t header_size = 118;
  std::ofstream file(path, std::ios::binary);
  file << std::string("\x93NUMPY\1\0", 8) << static_cast<char>(header_size) << '\0'
       << fmt::format("{:<{}}\n",
                      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, 9)}}", rows),
                      header_size - 1);
  Random random(0, Random::Use::probes);
  std::array<float, 9> x{};
  for (Index row = 0; row < rows; ++row) {
    std::ranges::generate(x, [&] { return static_cast<float>(2 * random.uniform() - 1); });
    x[8] = std::sin(3 * x[0] + x[1]) + x[2] * x[3] + std::tanh(x[4] + x[5] - x[6] * x[7]) + x[8] / 10;
    file.write(reinterpret_cast<const char*>(x.data()), sizeof x);
  }
  if (!file.flush()) throw Error("writing " + path + " failed");
}

}  // namespace

Results time_rows(const Settings& settings) {
  const std::string path =
      std::filesystem::temp_directory_path() / fmt::format("hfopt-bench-{}.npy", getpid());
  const auto [meter, backend] = test::make_metered_backend(settings.backend);
  // Each size then does the same work for each row.
  FitOptions options{.validation_fraction = 0.1, .training = settings.training};
  options.training.max_updates = 3;
  options.training.gradient_batch =
      options.training.gradient_batch.value_or(std::numeric_limits<Index>::max());
  options.training.weight_decay = options.training.weight_decay.value_or(1e-6);
  options.training.cg.progress_tolerance = 0;
  Results results = Results::array();
  fmt::print("{:>9} {:>8} {:>9} {:>9} {:>9} {:>8} {:>10} {:>9}\n", "rows", "products", "seconds", "training",
             "ns a row", "host MB", "backend MB", "rmse");
  // The first run loads the code, and is not shown.
  for (const Index rows : {50'000, 1'000'000, 2'000'000, 5'000'000, 10'000'000}) {
    write_npy(path, rows);
    meter->forget_peak();
    const HostPeak peak;
    Fit outcome;
    const double seconds = seconds_of([&, &handle = backend] {
      const Table table = read_table(path, {.maps = true});
      std::filesystem::remove(path);
      Model model(handle, table, {.hidden = {64, 64}, .network = {.dtype = settings.dtype}});
      outcome = fit(model, table, options);
    });
    if (rows < 1'000'000) continue;
    const double rmse = outcome.train.rmse.value_or(NAN);
    fmt::print("{:>9} {:>8} {:>9.2f} {:>9.2f} {:>9.0f} {:>8.0f} {:>10.0f} {:>9.6f}\n", rows,
               outcome.summary.products, seconds, outcome.summary.seconds,
               1e9 * seconds / static_cast<double>(rows), peak.bytes() / 1e6,
               static_cast<double>(meter->peak()) / 1e6, rmse);
    std::fflush(stdout);
    results.push_back({{"rows", rows},
                       {"products", outcome.summary.products},
                       {"seconds", seconds},
                       {"training_seconds", outcome.summary.seconds},
                       {"host_bytes", peak.bytes()},
                       {"backend_bytes", meter->peak()},
                       {"rmse", rmse}});
  }
  return results;
}

}  // namespace hf::bench
