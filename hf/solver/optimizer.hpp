#pragma once

#include <optional>

#include "hf/solver/summary.hpp"

namespace hf {

/// Changes the parameters, one update at a time.
class Optimizer {
 public:
  struct Outcome {
    Update record;                   ///< Without the validation loss and the time.
    std::optional<StopReason> stop;  ///< Set if further updates cannot help.
  };

  Optimizer() = default;
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  virtual Outcome update(Index number) = 0;
};

}  // namespace hf
