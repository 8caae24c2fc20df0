#pragma once

#include <functional>

#include "hf/api/dataset.hpp"
#include "hf/net/data/term_reader.hpp"

namespace hf {

struct MadeRows {
  Matrix inputs, targets;
  Matrix weights{};  ///< Optional. They take the place of the data set's.
};

/// A data set whose inputs and targets may be computed when they are needed.
struct CaseSource {
  Dataset data;
  /// Optional, and called from any thread. Those two views then give only their shapes.
  std::function<MadeRows(std::span<const Index> rows)> make_rows{};
  /// For a forward sweep alone: targets and weights are ignored.
  bool has_only_inputs = false;
  /// If not, the cases are copied whatever the memory budget.
  bool outlives_use = true;
  /// Optional: only these cases count. Their numbers run through the shards of all ranks.
  std::optional<Selection> chosen{};
  /// For a training: sets of other lengths, whose mean losses are added to that of `data`.
  std::vector<Dataset> further{};
};

/// Some cases on the host.
struct HostCases {
  std::vector<Matrix> parts;  ///< As in BatchForm.
  std::vector<TermTally> tallies;
};

/// Checks a user's data against the net: its shapes at once, and each value as it is read. Every fault is an
/// InputError that starts with `name`, and gives the row and the column.
class CaseReader {
 public:
  /// The layout must be the one around the data's plant, and there must be a case.
  CaseReader(Backend& backend, const Layout& layout, CaseSource source, std::string name);

  Index cases() const { return data().inputs.rows / data().steps; }
  /// With every term's weights. Whether it has gaps is not yet known.
  const std::vector<BatchForm::Part>& parts() const { return parts_; }
  /// If not, only one thread may read at a time.
  bool is_on_host() const;

  HostCases read(std::span<const Index> cases) const;
  /// Inputs in GPU memory need not pass through the host if they and their one set of targets are all there
  /// is, and every value is in range. This tries that, and returns the tally. Otherwise the cases must be
  /// read.
  std::optional<TermTally> copy_if_plain(Interval cases, const std::vector<Tensor>& parts) const;

  /// Throws unless each term has a target. The tallies are of all cases.
  static void require_targets(const Layout& layout, const Dataset& data, const std::string& name,
                              const std::vector<TermTally>& tallies);

 private:
  const Dataset& data() const { return source_.data; }
  void validate_shapes();
  void validate_vector(ConstView& view, std::string_view name, Index size) const;
  void validate_states() const;
  void validate_layer_targets() const;
  TermReader reader_of(const Term& term) const;
  Matrix read_lengths(std::span<const Index> cases) const;
  Matrix read_weights(std::span<const Index> rows, const Matrix& lengths, Matrix made) const;
  void prepare_inputs(std::span<const Index> rows, const Matrix& lengths, const std::vector<bool>& counts,
                      Matrix& inputs) const;
  HostCases read_unnamed(std::span<const Index> cases) const;

  Backend& backend_;
  const Layout& layout_;
  CaseSource source_;
  std::string name_;
  double limit_;
  std::vector<TermReader> terms_;
  std::vector<BatchForm::Part> parts_;
};

}  // namespace hf
