#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "cli/flags.hpp"

namespace hf::bench {

struct Settings {
  BackendOptions backend;
  Group group;
  bool has_one_math = false;  ///< Whether `--math` was given.
  DType dtype = DType::f32;
  std::vector<std::string> only;
  Index scale = 1;
  std::optional<Activation> activation;
  std::vector<std::string> peers{"manual", "jax", "compile", "autograd"};
  std::optional<std::string> peer_script;
  // For whole training runs.
  TrainOptions training;
  std::optional<Index> runs;
  std::optional<double> seconds;
  std::vector<double> goals;
  std::optional<std::string> data;
  bool runs_peer = true;
  bool shows_updates = false;

  bool wants(const std::string& name) const { return only.empty() || std::ranges::count(only, name) > 0; }
  bool is_on_gpu() const { return backend.device == Device::gpu; }
};

using Results = nlohmann::ordered_json;

// Each prints a table, and returns its rows.
Results time_cg(const Settings& settings);
Results time_runs(const Settings& settings);
Results time_reading(const Settings& settings);
Results time_rows(const Settings& settings);
Results time_kernels(const Settings& settings);
Results compare_with_peers(const Settings& settings);
Results race_on_autoencoder(const Settings& settings);
Results race_on_surrogate(const Settings& settings);
Results race_on_equations(const Settings& settings);
Results race_on_sine(const Settings& settings);
Results score_on_tables(const Settings& settings);

/// `--data`, or else HFOPT_DATA. Throws InputError if there is neither.
std::string data_folder(const Settings& settings);

/// Throws InputError if one of `given` is not among `names`.
void require_known(std::string_view what, const std::vector<std::string>& given,
                   const std::vector<std::string>& names);

/// What `time_cg` measures, for any plain chain with squared error.
double seconds_of_iteration(const BackendHandle& backend, const std::vector<Index>& widths,
                            const Activation& activation, Index cases, DType dtype);

/// The modes that `time_cg` times, from the strictest: those asked for that the device has.
std::vector<Math> maths_to_time(const Settings& settings);

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The median of five runs, after one to warm up. `work` must wait for its own end.
template <class Work>
double median_seconds(Work work) {
  work();
  std::vector<double> times(5);
  for (double& seconds : times) seconds = seconds_of(work);
  return median(times);
}

}  // namespace hf::bench
