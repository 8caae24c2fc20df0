#pragma once

#include "hf/model/encoder.hpp"

namespace hf {

/// For each of the first targets, its longest sequence against time, with the model's free run or its
/// forecasts, and the trivial model's. The predictions have a row for each step of the data.
std::string series_charts(const Model& model, const TableData& table, const Encoded& data,
                          const TableData& predictions);

}  // namespace hf
