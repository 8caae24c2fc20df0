#pragma once

#include <functional>

#include "hf/api/options.hpp"

namespace hf {

/// Calls `run` with what `first` has left of the options' limits, and at most `most_updates`. The callback
/// and the result see one run, which began with `first`.
Summary run_next_stage(const Summary& first, Stage stage, TrainOptions options, Index most_updates,
                       const std::function<Summary(const TrainOptions&)>& run);

/// Without a weight decay to hold it, a net that goes on with more cases should not go far.
inline constexpr Index updates_for_more_cases = 10;

/// The damping of the update whose weights were kept, or else the options' first.
std::optional<double> damping_to_go_on(const Summary& first, const TrainOptions& options);

/// Whether neither the user nor the options' limits ended the run.
bool may_have_next_stage(const Summary& first, const TrainOptions& options);

}  // namespace hf
