#pragma once

#include "hf/solver/linear/archive.hpp"

namespace hf {

/// The resumable run of a file in format 1, as format 2 stores it. `is_model` says whether the file has a
/// preprocessing. Throws InputError if the run is damaged.
SavedState migrate_run_of_format_1(Backend& backend, SavedState old, bool is_model);

}  // namespace hf
