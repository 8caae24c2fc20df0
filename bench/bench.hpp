#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "cli/flags.hpp"

namespace hf::bench {

struct Settings {
  BackendOptions backend;
  DType dtype = DType::f32;
  std::vector<std::string> only;

  bool wants(const std::string& name) const { return only.empty() || std::ranges::count(only, name) > 0; }
};

using Results = nlohmann::ordered_json;

// Each prints a table as it goes, and returns its rows.
Results time_cg(const Settings& settings);
Results time_kernels(const Settings& settings);

/// Throws InputError if `--only` names a workload that is not among these.
void require_known(const Settings& settings, const std::vector<std::string>& names);

/// The median of five runs, after one to warm up. `work` must wait for its own end.
template <class Work>
double median_seconds(Work work) {
  work();
  std::vector<double> times(5);
  for (double& seconds : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[2];
}

}  // namespace hf::bench
