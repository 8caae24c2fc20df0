#pragma once

// Between a table's cells and a net's numbers.

#include "hf/model/columns.hpp"
#include "hf/model/encoded.hpp"

namespace hf {

enum class Notices { logged, none };

/// Tells the model's log what the reader skipped, and which cells were missing or unseen.
Encoded encode(const Model& model, const TableData& table, Targets targets,
               Notices notices = Notices::logged);

/// The table that Model::predict describes, from the net's predictions.
TableData decode(const Model& model, const Matrix& predictions);

Metrics measure(const Model& model, const Encoded& data);

}  // namespace hf
