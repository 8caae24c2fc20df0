#pragma once

#include "hf/net/graph.hpp"

namespace hf {

/// Throws an InputError that names the layer, unless every size, cell and loss term can be built.
void validate(const Architecture& architecture, const Graph& graph);

}  // namespace hf
