#pragma once

// Holding data out for validation, as FitOptions describes.

#include "hf/model/encoded.hpp"
#include "hf/model/fit.hpp"
#include "hf/model/preprocessing.hpp"

namespace hf {

struct Split {
  Encoded training;
  std::optional<Encoded> validation;
};

Split split_at_random(const Encoded& all, const FitOptions& options);

/// Both parts keep all rows, so that each has its past, and differ in their targets. No training target lies
/// later in its sequence than a validation target, however far ahead the model forecasts.
Split split_in_time(const Encoded& all, const Preprocessing& preprocessing, const FitOptions& options);

}  // namespace hf
