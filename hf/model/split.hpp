#pragma once

// Holding data out for validation, as FitOptions describes.

#include "hf/model/fit.hpp"
#include "hf/model/table_rows.hpp"

namespace hf {

struct Split {
  Encoded training;
  std::optional<Encoded> validation;
};

struct RowSplit {
  TableRows all;  ///< Those with a target.
  TableRows training;
  std::optional<TableRows> validation;
};

RowSplit split_at_random(const Encoder& encoder, const FitOptions& options);

/// Both parts keep all rows, so that each has its past, and differ in their targets. No training target lies
/// later in its sequence than a validation target, however far ahead the model forecasts.
Split split_in_time(const Encoded& all, const Preprocessing& preprocessing, const FitOptions& options);

}  // namespace hf
