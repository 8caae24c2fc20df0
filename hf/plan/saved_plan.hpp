#pragma once

// What ties a saved plan to the call that began it.

#include "hf/solver/linear/archive.hpp"

namespace hf {

/// Every option that changes an update, or where a run ends by itself.
SavedState record_of_options(Backend& backend, TrainOptions options);

// `earlier` is a saved run, or empty. Both throw an InputError that says how this call differs from it.

void require_same_options(const SavedState& earlier, const SavedState& call);
/// Adds the fingerprint of the cases to the record of this call.
void record_cases(Backend& backend, double fingerprint, const SavedState& earlier, SavedState& call);

}  // namespace hf
