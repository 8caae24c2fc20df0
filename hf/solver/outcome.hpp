#pragma once

#include <optional>

#include "hf/solver/summary.hpp"

namespace hf {

/// What an optimizer reports of one update.
struct UpdateOutcome {
  Update record;                   ///< Without the validation loss and the time.
  std::optional<StopReason> stop;  ///< Set if further updates cannot help.
};

}  // namespace hf
