#pragma once

#include <span>

#include "hf/net/batch.hpp"

namespace hf {

/// One term's targets in backend memory, and what the host has learned of them.
struct UploadedTargets {
  TargetBatch batch;
  std::vector<double> weights;  ///< Of each row, without the term's own.
  Index count = 0;              ///< Of the targets that are not missing, and have weight.
  double mean_weight = 1;       ///< Of those.
};

/// `row_weights` is 0 for the rows that no term counts. `output_weights` is optional, and as in Dataset.
UploadedTargets upload_targets(Backend& backend, const Layout& layout, const Term& term,
                               const ConstView& targets, const ConstView& output_weights,
                               std::vector<double> row_weights);

/// Throws an InputError that gives the place, unless each value is in the range or, if that is allowed, NaN.
/// Returns whether any is NaN.
bool check_range(std::string_view what, Index row, std::span<const double> values, double low, double high,
                 bool may_be_missing = false);

}  // namespace hf
