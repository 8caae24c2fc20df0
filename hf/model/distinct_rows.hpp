#pragma once

#include "hf/model/split.hpp"

namespace hf {

/// In a saved run, this entry says that it trains on the table's rows as they are given.
inline constexpr std::string_view rows_as_given_key = "model.rows_as_given";

struct DistinctRows {
  /// A row that is given several times is here once, with their weight. So no copy of a held-out row is
  /// trained on, and copies are not mistaken for more evidence.
  TableRows rows;
  /// Whether no row can be spared, or predicted from the others, so that the rows must simply be fitted. That
  /// is so of a handful, and of a truth table, which lists every input that there can be.
  bool must_be_fitted = false;
  /// Rows whose inputs are all but equal, as those of a rounded copy or a repeated measurement are. One would
  /// give away the other's target, so they are held out together.
  CaseGroups groups{};
};

DistinctRows distinct_rows(const TableRows& all, const Preprocessing& preprocessing);

}  // namespace hf
