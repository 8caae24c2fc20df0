#pragma once

#include <memory>
#include <vector>

#include "hf/core/backend/buffer.hpp"
#include "hf/core/base/selection.hpp"
#include "hf/net/sweep/trace.hpp"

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
  Rows slice(Interval chunk) const;
};

/// The matrices that cases are made of: their inputs, lengths and first states, and then each term's values,
/// weights and scales.
struct BatchForm {
  struct Part {
    DType dtype = DType::f32;
    Index cols = 0;  ///< 0 if it is left out.
    Index rows_of_case = 1;

    bool operator==(const Part&) const = default;
  };

  static constexpr std::size_t inputs = 0, lengths = 1, states = 2;
  static constexpr std::size_t values(std::size_t term) { return 3 + 3 * term; }
  static constexpr std::size_t weights(std::size_t term) { return values(term) + 1; }
  static constexpr std::size_t scales(std::size_t term) { return values(term) + 2; }

  std::vector<Part> parts;
  std::vector<bool> has_gaps{};  ///< For each term.
  std::shared_ptr<const Plant> plant{};

  Index steps() const { return parts[inputs].rows_of_case; }
  Index case_bytes() const;
};

/// Backend memory for some cases. The form must outlive it.
class Batch {
 public:
  Batch() = default;
  Batch(Backend& backend, const BatchForm& form, Index cases);

  Index capacity() const { return capacity_; }
  /// In the form's order.
  std::vector<Tensor> parts(Interval cases) const;
  /// Of the first cases.
  Rows rows(Index cases) const;

  /// For a part that the form has come to leave out.
  void drop(std::size_t part) { parts_[part] = {}; }

 private:
  const BatchForm* form_ = nullptr;
  Index capacity_ = 0;
  std::vector<Buffer> parts_;
};

}  // namespace hf
