#pragma once

#include "hf/api/fit.hpp"
#include "hf/model/encoder.hpp"
#include "hf/net/data/case_reader.hpp"
#include "hf/plan/held_out.hpp"

namespace hf {

/// Some rows of a table, for a feed-forward net. They are encoded when they are needed, and each rank of the
/// group takes an equal share.
struct TableRows {
  const Encoder& encoder;
  Selection rows;
  Group group{};
  /// Optional: multiplies the weight of each row of the table.
  std::shared_ptr<const std::vector<double>> factors{};

  /// The rows at those positions.
  TableRows at(const Selection& positions) const { return {encoder, rows.at(positions), group, factors}; }
  /// This rank's positions among the rows.
  Interval own() const;
  Encoded encode(std::vector<Index> positions) const;
  /// All positions, or that many at random. They are the same each time.
  std::vector<Index> sample_positions(Index most) const;
  /// This must outlive it.
  CaseSource cases() const;
};

// Holding data out for validation, as FitOptions describes.

struct Split {
  Encoded training;
  std::optional<Encoded> validation;
};

struct RowSplit {
  TableRows training;
  std::optional<TableRows> validation;
};

RowSplit split_at_random(const TableRows& all, const CaseGroups& groups, const FitOptions& options);

/// Both parts keep all rows, so that each has its past, and differ in their targets. No training target lies
/// later in its sequence than a validation target, however far ahead the model forecasts.
Split split_in_time(const Encoded& all, const Preprocessing& preprocessing, const FitOptions& options);

}  // namespace hf
