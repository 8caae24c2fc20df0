#pragma once

#include "hf/model/encoder.hpp"
#include "hf/net/case_reader.hpp"

namespace hf {

/// Some rows of a table, for a feed-forward net. They are encoded when they are needed, and each rank of the
/// group takes an equal share.
struct TableRows {
  const Encoder& encoder;
  Selection rows;
  Group group{};

  /// This rank's positions among the rows.
  Interval own() const;
  Encoded encode(std::vector<Index> positions) const;
  /// This must outlive it.
  CaseSource cases() const;
};

}  // namespace hf
