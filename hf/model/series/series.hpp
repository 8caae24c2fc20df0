#pragma once

// Between a table and a recurrent net's numbers, whose rows are steps in time.

#include "hf/model/encoder.hpp"

namespace hf {

/// Why a mapped table is read whole.
inline constexpr std::string_view for_recurrent_model = "for a recurrent model";

bool is_recurrent(const Network& network);

/// The table's rows, and after them any steps that it lacks. A forecast's targets are what its baseline
/// leaves of the later values, and an integrator's are changes. Those of the warm-up are NaN.
Encoded encode_series(const Model& model, const TableData& table, Targets targets,
                      Notices notices = Notices::logged);

/// Shows a net that reads the warm-up the targets of that step: their values, and a 1 for each that is known.
void reveal_targets(const Encoded& data, Index row, std::span<double> inputs);

// A recurrent net runs through each sequence from its start. Any other takes the rows one by one.

Matrix outputs_of(const Network& network, const Encoded& data);
/// Turns outputs into the standardised targets that they stand for.
Matrix predictions_from(const Preprocessing& preprocessing, const Encoded& data, Matrix outputs);
/// Both in turn.
Matrix predict_rows(const Model& model, const Encoded& data);
/// Averaged over the rows or, for a recurrent net, over those with a target.
double mean_row_loss(const Network& network, const Encoded& data);

}  // namespace hf
