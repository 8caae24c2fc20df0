#include "hf/api/sequences.hpp"

#include <algorithm>

#include "hf/core/backend/factories.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/net/data/has_target.hpp"

namespace hf {
namespace {

void validate(const std::vector<Series>& all, const WindowOptions& options) {
  require(options.window >= 0, "`window` must be 0 or more, not {}", options.window);
  require(options.warm_up >= 0, "`warm_up` must be 0 or more, not {}", options.warm_up);
  const std::shared_ptr<Backend> host = make_cpu_backend(1);
  for (std::size_t k = 0; k < all.size(); ++k) {
    const auto& [inputs, targets] = all[k];
    require(inputs.memory == Memory::host && targets.memory == Memory::host,
            "series {} (from 0) must be in host memory", k);
    validate_view(*host, inputs, "inputs");
    validate_view(*host, targets, "targets");
    require(inputs.rows == targets.rows, "series {} (from 0) has {} rows of inputs, but {} of targets", k,
            inputs.rows, targets.rows);
    require(inputs.cols == all[0].inputs.cols && targets.cols == all[0].targets.cols,
            "series {} (from 0) has {} input and {} target columns, but the first has {} and {}", k,
            inputs.cols, targets.cols, all[0].inputs.cols, all[0].targets.cols);
  }
}

void cut_into_windows(const Series& series, const WindowOptions& options, std::vector<Series>& windows) {
  Matrix targets(series.targets.rows, series.targets.cols);
  copy_on_host(series.targets, targets);
  const Index window = options.window > 0 ? std::min(options.window, targets.rows()) : targets.rows();
  for (Index scored = options.warm_up; scored < targets.rows(); scored += window) {
    Index end = std::min(scored + window, targets.rows());
    while (end > scored && !has_target(targets, end - 1)) --end;
    const Index first = scored - options.warm_up;
    if (end > scored)
      windows.push_back(
          {slice_rows(series.inputs, first, end - first), slice_rows(series.targets, first, end - first)});
  }
}

}  // namespace

Dataset sequences(const std::vector<Series>& series, const WindowOptions& options) {
  validate(series, options);
  std::vector<Series> windows;
  for (const Series& each : series) cut_into_windows(each, options, windows);
  require(!windows.empty(), "no series has a target after its warm-up of {} steps", options.warm_up);

  struct Padded {
    Matrix inputs, targets;
    std::vector<Index> lengths;
  };
  const auto padded = std::make_shared<Padded>();
  auto& [inputs, targets, lengths] = *padded;
  for (const Series& window : windows) lengths.push_back(window.inputs.rows);
  const Index cases = std::ssize(windows), steps = std::ranges::max(lengths);
  inputs = Matrix(cases * steps, series[0].inputs.cols);
  targets = Matrix(cases * steps, series[0].targets.cols);
  for (Index k = 0; k < cases; ++k) {
    copy_on_host(windows[k].inputs, slice_rows(View(inputs), k * steps, lengths[k]));
    copy_on_host(windows[k].targets, slice_rows(View(targets), k * steps, lengths[k]));
  }
  return {.inputs = inputs,
          .targets = targets,
          .steps = steps,
          .lengths = lengths,
          .warm_up = options.warm_up,
          .owner = padded};
}

}  // namespace hf
