#pragma once

#include <memory>
#include <vector>

#include "hf/core/buffer.hpp"
#include "hf/core/random.hpp"
#include "hf/net/trace.hpp"

namespace hf {

/// What one term of the loss knows of some rows.
struct TargetRows {
  /// i32 labels in one column, or else real columns. Left out if the term has a level, or needs no targets.
  Tensor values;
  /// With the term's own weight. Left out if all are 1. A row without a target has weight 0.
  Tensor weights{};
  Tensor scales{};        ///< Optional, for each element-wise target.
  bool has_gaps = false;  ///< Whether any element-wise target is NaN.
};

/// Rows of data in backend memory.
struct Rows {
  Inputs inputs;
  std::vector<TargetRows> targets;  ///< For each term.

  Index count() const { return inputs.rows.rows; }
  Rows slice(Chunk chunk) const;
};

/// The memory of TargetRows.
struct TargetBatch {
  Buffer values, weights, scales;
  bool has_gaps = false;
};

/// Cases that own their rows.
struct Batch {
  Buffer inputs;
  std::vector<TargetBatch> targets{};
  Index steps = 1;
  // For recurrent nets: optional, with a row for each case.
  Buffer lengths{};
  Buffer states{};
  std::shared_ptr<const Plant> plant{};
  // Of the first term's targets and rows that count. A sample does not have its own.
  Index target_count = 0;
  double mean_weight = 1;

  Index cases() const { return inputs.rows / steps; }
  Rows rows() const;
};

/// A changing choice of a fixed number of another batch's cases, always at the same addresses.
/// If that number is all of them, it is the other batch itself, and copies nothing. If it is more, they come
/// round again in order.
class Sample {
 public:
  Sample(Backend& backend, const Batch& source, Index cases, Random::Use use = Random::Use::batches);

  const Batch& batch() const { return is_whole() ? source_ : chosen_; }
  bool is_whole() const { return !chosen_.inputs; }

  void draw(std::uint64_t seed, std::uint64_t stream);
  /// Those cases, which must be as many as it holds.
  void take(const std::vector<Index>& numbers);

 private:
  Backend& backend_;
  const Batch& source_;
  Random::Use use_;
  Batch chosen_;
  Buffer case_numbers_;
};

}  // namespace hf
