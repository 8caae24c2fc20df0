// The rows of `cg` beside the peers', and beside the floor: the time that the arithmetic alone would take.

#include <map>

#include "bench/python.hpp"
#include "hf/core/backend/backend_access.hpp"
#include "tests/support/operands.hpp"

namespace hf::bench {
namespace {

class Peers {
 public:
  explicit Peers(const Settings& settings)
      : script_(settings, "cg_iteration.py"), options_{"--backend",
                                                       std::string(to_string(settings.backend.device)),
                                                       "--gpu",
                                                       std::to_string(settings.backend.gpu_index),
                                                       "--threads",
                                                       std::to_string(settings.backend.threads),
                                                       "--scale",
                                                       std::to_string(settings.scale),
                                                       "--math"} {
    for (const Math math : maths_to_time(settings)) options_.emplace_back(to_string(math));
    if (!settings.only.empty()) options_.emplace_back("--only");
    options_.insert(options_.end(), settings.only.begin(), settings.only.end());
  }

  Results run(const std::string& peer) const {
    fmt::print(stderr, "timing the peer '{}'\n", peer);
    std::vector<std::string> arguments = options_;
    arguments.insert(arguments.begin(), peer);
    return script_.run(arguments);
  }

 private:
  PythonScript script_;
  std::vector<std::string> options_;
};

/// FLOP/s, by the name of the math.
using Ceilings = std::map<std::string, double>;

double own_flops_per_second(BackendOptions options, Math math) {
  options.math = math;
  const BackendHandle handle = make_backend(options);
  Backend& backend = BackendAccess::backend(handle);
  const Index size = options.device == Device::gpu ? 8192 : 2048;
  test::Operands o(backend, DType::f32, test::Padding::none, false);
  o.repeat_large_ones();
  const op::MatMul product{o.real(size, size), o.real(size, size), o.out(size, size), false, true};
  return 2.0 * static_cast<double>(size * size * size) / median_seconds([&] {
           backend.run(product);
           backend.synchronize();
         });
}

/// The faster of our large product and PyTorch's. Only PyTorch has a plain product in bf16.
Ceilings measure_ceilings(const Settings& settings, const Peers& peers) {
  Ceilings ceilings;
  for (const Math math : maths_to_time(settings)) {
    if (math != Math::bf16)
      ceilings[std::string(to_string(math))] = own_flops_per_second(settings.backend, math);
  }
  for (const Results& row : peers.run("ceiling")) {
    if (!row.contains("flops_per_second")) continue;
    double& ceiling = ceilings[row["math"]];
    ceiling = std::max(ceiling, row["flops_per_second"].get<double>());
  }
  return ceilings;
}

/// The peer's seconds for one of our rows, or the text that says why there are none.
Results outcome(const Results& theirs, const Results& ours) {
  for (const Results& row : theirs) {
    if (row["workload"] == ours["workload"] && row["math"] == ours["math"])
      return row.contains("seconds") ? row["seconds"] : row["problem"];
  }
  return "failed";
}

/// A math allows the stricter ones too, so their peers count as well. Their rows come first.
void add_ratios(Results& rows) {
  std::map<std::string, double> best;
  for (Results& row : rows) {
    for (const Results& seconds : row["peers"]) {
      if (!seconds.is_number()) continue;
      double& so_far = best.try_emplace(row["workload"], seconds).first->second;
      so_far = std::min(so_far, seconds.get<double>());
    }
    const auto found = best.find(row["workload"]);
    row["ratio"] = found == best.end() ? Results() : Results(found->second / row["seconds"].get<double>());
  }
}

void add_floors(Results& rows, const Ceilings& ceilings) {
  for (Results& row : rows) {
    row["floor_seconds"] = row["share_of_floor"] = nullptr;
    const auto ceiling = ceilings.find(row["math"]);
    if (ceiling == ceilings.end()) continue;
    const double floor = row["flops"].get<double>() / ceiling->second;
    row["floor_seconds"] = floor;
    row["share_of_floor"] = floor / row["seconds"].get<double>();
  }
}

std::string cell(const Results& value, double factor, int decimals, std::string_view unit = "") {
  if (value.is_number()) return fmt::format("{:.{}f}{}", factor * value.get<double>(), decimals, unit);
  return value.is_string() ? value.get<std::string>() : "-";
}

void print_table(const Results& rows, const std::vector<std::string>& peers, const Ceilings& ceilings) {
  fmt::print("\n{:<11} {:>5} {:>10} {:>13} {:>7} {:>9} {:>6}\n", "workload", "math", "hfopt",
             fmt::join(peers, " "), "ratio", "floor", "share");
  for (const Results& row : rows) {
    std::vector<std::string> theirs;
    theirs.reserve(peers.size());
    for (const std::string& peer : peers) theirs.push_back(cell(row["peers"][peer], 1e6, 1));
    fmt::print("{:<11} {:>5} {:>10} {:>13} {:>7} {:>9} {:>6}\n", row["workload"].get<std::string>(),
               row["math"].get<std::string>(), cell(row["seconds"], 1e6, 1), fmt::join(theirs, " "),
               cell(row["ratio"], 1, 2, "x"), cell(row["floor_seconds"], 1e6, 1),
               cell(row["share_of_floor"], 100, 0, "%"));
  }
  fmt::print(
      "\nTimes are microseconds an iteration. ratio: the best peer in that math or a stricter one, over "
      "hfopt.\n"
      "share: floor over hfopt. floor: the FLOPs at the rate of a large matrix product, measured just "
      "now:\n");
  for (const auto& [math, rate] : ceilings) fmt::print("  {:<5} {:>9.0f} GFLOP/s\n", math, rate / 1e9);
}

}  // namespace

Results compare_with_peers(const Settings& settings) {
  if (settings.dtype != DType::f32) throw InputError("the peers are timed in f32 only");
  const Peers peers(settings);
  Results rows = time_cg(settings);
  const Ceilings ceilings = measure_ceilings(settings, peers);
  for (const std::string& peer : settings.peers) {
    const Results theirs = peers.run(peer);
    for (Results& row : rows) row["peers"][peer] = outcome(theirs, row);
  }
  add_ratios(rows);
  add_floors(rows, ceilings);
  print_table(rows, settings.peers, ceilings);
  return rows;
}

}  // namespace hf::bench
