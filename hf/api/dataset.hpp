#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hf/api/group.hpp"
#include "hf/api/plant.hpp"
#include "hf/api/view.hpp"

namespace hf {

/// The targets of the loss terms on one layer, in the forms that Dataset has for the last.
struct LayerTargets {
  std::string layer;
  ConstView targets;
  ConstView output_weights{};
};

/// Views of the cases to learn from. The library copies them to its backend when a call begins or, if they do
/// not fit its memory budget, reads them again at each pass. So they must not change during a call.
struct Dataset {
  /// A row for each case, or for each of its steps. Every value must be finite.
  ConstView inputs{};
  /// A row for each row of inputs, as the net's Loss describes. NaN marks a missing target.
  ConstView targets{};
  /// Optional: a factor of 0 or more for each row's loss. The loss is still divided by the number of cases.
  ConstView weights{};
  /// Above 1, a case is a sequence of this many adjacent rows. Its loss is the sum over them, and batches
  /// take whole cases. A recurrent net needs this, or else `initial_states`.
  Index steps = 1;
  /// Optional: how many of its steps each case really has. Its later rows are ignored, whatever they hold.
  ConstView lengths{};
  /// This many steps at the start of each case only set a recurrent net's state: their targets are ignored.
  Index warm_up = 0;
  /// Optional: a recurrent net's state before each case, in place of the zero or learned one. It has a row
  /// for each case, as Network::initial_state returns.
  ConstView initial_states{};
  /// Optional: keeps what the views point at alive, for as long as any copy of this lives.
  std::shared_ptr<const void> owner{};
  /// Optional: a factor of 0 or more for each output's loss, as one number for each output or a row of them
  /// for each row. With the softmax loss they are the classes' weights.
  ConstView output_weights{};
  /// For the loss terms that have no level. Those on the last layer use `targets`, unless there is a plant.
  std::vector<LayerTargets> layer_targets{};
  /// Optional: closes the loop. The first columns of the inputs are then the plant's state, and are read only
  /// at a case's first step. The targets are for the state after each step.
  Plant plant{};
  /// Optional: these cases, which may be none, are this rank's shard of the group's. Training, losses,
  /// gradients and curvature are then of all shards, so every rank must make the same call.
  Group group{};
};

}  // namespace hf
