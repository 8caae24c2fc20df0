#pragma once

// Between a whole table's cells and a net's numbers.

#include "hf/model/encoder.hpp"

namespace hf {

/// All rows at once, and for a recurrent net arranged in time.
Encoded encode(const Model& model, const TableData& table, Targets targets,
               Notices notices = Notices::logged);

/// The table that Model::predict describes, from the net's predictions.
TableData decode(const Model& model, const Matrix& predictions);

}  // namespace hf
