#pragma once

#include <span>

#include "hf/api/matrix.hpp"
#include "hf/net/sweep/batch.hpp"

namespace hf {

/// What the host has learned of one term's targets on some rows.
struct TermTally {
  Index targets = 0;               ///< Those that are not missing, and have weight.
  Index rows = 0;                  ///< Those with weight.
  double weights = 0, scales = 0;  ///< Their sums, without the term's own weight.
  bool has_gaps = false;
  bool has_weights = false;  ///< Other than 1.

  TermTally& operator+=(const TermTally& other);
};

/// One term's targets on some rows, as in TargetRows.
struct TermRows {
  Matrix values, weights, scales;
  TermTally tally{};
};

/// Checks one term's targets and brings them into the form that the losses take.
class TermReader {
 public:
  /// For data with that many rows. `output_weights` is optional, and as in Dataset.
  TermReader(Backend& backend, const Layout& layout, const Term& term, Index rows, const ConstView& targets,
             const ConstView& output_weights);

  /// Adds the term's three parts.
  void describe(BatchForm& form) const;

  const ConstView& targets() const { return targets_; }

  /// `values` are the targets of those rows, and `weights` is 0 for the rows that no term counts.
  TermRows read(std::span<const Index> rows, Matrix values, Matrix weights) const;
  /// As CaseReader::copy_if_plain.
  std::optional<TermTally> copy_if_plain(Interval rows, const Tensor& values, const Tensor& weights) const;

 private:
  bool is(LossKind kind) const { return term_.loss.kind == kind; }
  /// A softmax's class weights become part of the rows' weights.
  bool keeps_scales() const { return term_.takes_targets() && scales_.cols > 0 && !is(LossKind::softmax); }
  void validate_scales(Index rows, const std::string& owner);
  void prepare_row(Index row, double& weight, std::span<double> targets, std::span<double> scales,
                   TermTally& tally) const;
  // These two return a factor on the row's weight.
  double prepare_label(Index row, double label, std::span<const double> scales) const;
  double prepare_targets(Index row, std::span<double> targets, std::span<const double> scales,
                         TermTally& tally) const;

  Backend& backend_;
  const Term& term_;
  ConstView targets_, scales_;
  DType dtype_;
  double limit_;
  Index width_;
  bool has_labels_;
};

/// Copies a view in GPU memory, and returns whether it could and every copied value is finite.
bool copy_if_finite(Backend& backend, const ConstView& source, const Tensor& target);

/// Throws an InputError that gives the place, unless each value is in the range or, if that is allowed, NaN.
/// Returns whether any is NaN.
bool check_range(std::string_view what, Index row, std::span<const double> values, double low, double high,
                 bool may_be_missing = false);

}  // namespace hf
