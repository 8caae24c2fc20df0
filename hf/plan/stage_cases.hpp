#pragma once

#include <deque>

#include "hf/net/data/shard.hpp"
#include "hf/plan/trainer.hpp"

namespace hf {

/// On all ranks.
Index count_cases(const Dataset& data);

/// The cases of one stage, checked and on the backend, as far as the memory budget allows.
struct StageCases : Immovable {
  /// The net must have the member's layers.
  StageCases(const NetworkState& net, const TrainingTask& task, const Folds& folds,
             const PlannedStage& stage);

  /// Whether another stage needs just the same.
  bool suit(const PlannedStage& stage) const {
    return member == stage.number && validation.has_value() == stage.holds_out() &&
           most_cases == stage.most_cases && refits == (stage.kind == Stage::more_cases);
  }
  const CaseSet* held_out() const { return validation ? &*validation : nullptr; }

  /// The main set, and after it any further ones.
  std::vector<const CaseSet*> training_sets() const;
  std::vector<const CaseSet*> validation_sets() const;

  /// A hash of all values, which is the same on every backend and any number of ranks.
  double fingerprint() const;

  Index member;
  std::optional<Index> most_cases;
  bool refits;
  Layout layout;      ///< The net's, around the data's plant.
  MemoryPlan memory;  ///< What the cases have left.
  Shard training;
  std::optional<Shard> validation;
  std::deque<Shard> further_training, further_validation;
};

/// The smallest memory budget for that stage on all the cases, in bytes. Throws InputError if its options do
/// not suit the net.
double least_budget_for(const BackendHandle& backend, const Layout& layout, const TrainingTask& task,
                        const PlannedStage& stage);

}  // namespace hf
