#pragma once

// What a forecasting model answers beside its predictions.

#include "hf/model/error_bars.hpp"

namespace hf {

/// A forecast's errors are normal on its baseline's scale, with the baseline's spreads, less what the net
/// gained on the validation rows. `scored` is the net before it was trained on those.
ErrorBars forecast_error_bars(const Network& network, const Network& scored,
                              const std::optional<Encoded>& validation);

/// The bounds of PredictOptions, and the deviations, in standardised units. `outputs` are the net's.
Bounds forecast_bounds(const Preprocessing& preprocessing, const ErrorBars& bars, const Encoded& data,
                       const Matrix& outputs, double share);

/// From the answers at all steps, the table that PredictOptions::is_future describes.
TableData future_table(const Model& model, const TableData& table, const Encoded& data,
                       const TableData& answers);

}  // namespace hf
