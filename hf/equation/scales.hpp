#pragma once

// A net trains well if its outputs are about 1, so each field needs an offset and a scale. Changing a field's
// unit changes these in proportion, and nothing else.

#include "hf/equation/field_net.hpp"

namespace hf {

/// Before any training, from each condition at its points.
std::vector<Scaling> estimate_scalings(Backend& backend, const System& system,
                                       const std::vector<Matrix>& points);

/// From the range of a trained net's fields at those points.
std::vector<Scaling> measure_scalings(Backend& backend, const System& system, const FieldNet& net,
                                      const std::vector<Matrix>& points);

/// Each begins at its first guess, and has that size.
std::vector<Scaling> scalings_of_unknowns(const System& system);

}  // namespace hf
