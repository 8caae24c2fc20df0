#pragma once

// A solution of equations is an ordinary model. Its scales and its periodic variables are in its
// preprocessing.

#include "hf/equation/field_net.hpp"
#include "hf/table/table_data.hpp"

namespace hf {

Model model_of(const BackendHandle& backend, const System& system, const FieldNet& net);

/// The way back. Throws InputError if the model is no such solution.
FieldNet field_net_of(const Model& model);

/// For each of the model's flat parameters, its position in the net's. A periodic variable's own input is
/// always 0, and its weights have none.
std::vector<std::optional<Index>> places_of_parameters(const FieldNet& net);

/// Adds a column to the answers for each of those expressions, as PredictOptions::derivatives describes.
void add_derivatives(const Model& model, const TableData& table, const std::vector<std::string>& expressions,
                     TableData& answers);

}  // namespace hf
