#pragma once

#include "hf/net/batch.hpp"
#include "hf/net/dataset.hpp"

namespace hf {

/// Checks every value of a user's data against the net, and copies it to the backend. The layout must be the
/// one around the data's plant. Throws an InputError that starts with `name` and gives the row and the
/// column.
Batch upload(Backend& backend, const Layout& layout, const Dataset& data, std::string_view name);

/// As upload, for a forward sweep alone: it ignores targets and weights.
Batch upload_inputs(Backend& backend, const Layout& layout, const Dataset& data, std::string_view name);

}  // namespace hf
