#pragma once

#include "hf/net/batch.hpp"
#include "hf/net/dataset.hpp"
#include "hf/net/network_state.hpp"

namespace hf {

/// Checks every value of a user's data against the net, and copies it to the net's backend.
/// Throws an InputError that starts with `name` and gives the row and the column.
Batch upload(const NetworkState& net, const Dataset& data, std::string_view name);

}  // namespace hf
