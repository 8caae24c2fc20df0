#pragma once

#include "hf/plan/training_plan.hpp"

namespace hf {

/// The candidates' results on the folds so far.
class Standings {
 public:
  /// Both must outlive it.
  Standings(const TrainingPlan& plan, const PlanState& state);

  /// Null unless that member has been trained.
  const Member* member(Index candidate, Index fold) const;
  /// Those that were scored on the first fold, and that no other has clearly beaten since.
  const std::vector<Index>& contenders() const { return contenders_; }
  /// How many folds all contenders have been scored on.
  Index folds() const { return folds_; }

  /// The mean over that many folds.
  double score(Index candidate, Index folds) const;
  HeldOut held_out(Index candidate, Index folds) const;
  /// Whether the first candidate's score is lower by much, and by more than the luck of the cases explains.
  bool clearly_beats(Index candidate, Index other, Index folds) const;

  /// A contender on the next fold, if too few cases have been held out so far, or if another fold is cheap.
  std::optional<Member> next_on_another_fold(bool is_cheap) const;

  /// The candidate's members, with the best first, and without those that went astray.
  std::vector<const Member*> best_members(Index candidate) const;

 private:
  const TrainingPlan& plan_;
  const PlanState& state_;
  std::vector<Index> contenders_;
  Index folds_ = 0;
};

}  // namespace hf
