#pragma once

#include "hf/model/encoder.hpp"
#include "hf/net/data/case_reader.hpp"

namespace hf {

/// How sequences are cut into the cases of a training.
struct Cuts {
  Index window = 0;  ///< The scored steps of a case, or 0 for whole sequences.
  Index warm_up = 0;
  /// The steps before a window, of which the warm-up is the first part. They are as many as the system needs
  /// to forget how it began.
  Index lead = 0;
  Index read_steps = 0;  ///< As in Preprocessing.
  Index overlap = 1;     ///< How many windows score each step.
};

/// The window is the user's, if there is one.
Cuts choose_cuts(const Preprocessing& preprocessing, const Encoded& data, std::optional<Index> window);

/// This rank's share of the windows. Their loss is the mean over the scored rows, as a feed-forward model's
/// is, whatever their lengths. With `groups_by_length`, those that would be mostly padding form further sets.
CaseSource windows_of(const Encoded& data, const Cuts& cuts, const Group& group, bool groups_by_length);

}  // namespace hf
