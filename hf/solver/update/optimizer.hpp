#pragma once

#include "hf/api/summary.hpp"
#include "hf/solver/linear/archive.hpp"

namespace hf {

/// What an optimizer reports of one update.
struct UpdateOutcome {
  Update record;                   ///< Without the validation loss and the time.
  std::optional<StopReason> stop;  ///< Set if further updates cannot help.
};

/// One method of changing the parameters. A Run asks it for one update at a time.
class Optimizer : Immovable {
 public:
  virtual ~Optimizer() = default;

  /// The updates of a run are numbered from 1.
  virtual UpdateOutcome update(Index number) = 0;
  /// Saves what it carries from one update to the next, or restores that before its first update.
  virtual void archive(const Archive& state) = 0;
};

}  // namespace hf
