#pragma once

// A table's rows as steps in time.

#include <optional>

#include "hf/model/encoder.hpp"
#include "hf/model/preprocessing.hpp"
#include "hf/table/table_data.hpp"

namespace hf {

/// Longer sequences are cut into windows, unless the user says otherwise.
inline constexpr Index longest_whole_sequence = 1000;

/// Why a mapped table is read whole.
inline constexpr std::string_view for_recurrent_model = "for a recurrent model";

Cell cell_of(const ModelOptions& options);
bool is_recurrent(const Network& network);

/// The rows of each value of that column, in the order in which the values first appear. Without one: all
/// rows.
std::vector<RowList> find_sequences(const TableData& table, std::optional<Index> col);

/// Shifts a forecast's targets, makes their past an input, and masks the warm-up.
void arrange_in_time(const Preprocessing& preprocessing, Encoded& data);

// A recurrent net runs through each sequence from its start. Any other takes the rows one by one.

Matrix predict_rows(const Network& network, const Encoded& data);
/// Averaged over the rows or, for a recurrent net, over those with a target.
double mean_row_loss(const Network& network, const Encoded& data);

}  // namespace hf
