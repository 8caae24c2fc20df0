#pragma once

#include "hf/plan/join.hpp"
#include "hf/plan/stage_cases.hpp"

namespace hf {

/// The user's Network while a plan is carried out. It holds each member in turn, beside that member's cases,
/// and in the end the result.
class MemberNet : Immovable {
 public:
  /// All must outlive it.
  MemberNet(Network& network, const TrainingTask& task, const TrainingPlan& plan, const PlanState& state)
      : network_(network), task_(task), plan_(plan), state_(state) {}

  NetworkState& net() const { return state_of(network_); }
  /// Those of the stage that was loaded last.
  const StageCases& cases() const { return cases_.value(); }
  Layout layout_of(const Member& member) const;

  /// Puts the stage's member into the net, and its cases on the backend.
  void load(const PlannedStage& stage);
  /// Gives a member that is loaded its held-out outputs, if they are wanted.
  void score(Member& member) const;
  /// The stage's member, as a run with that summary has left it in the net.
  Member after(const PlannedStage& stage, const Summary& summary);

  // For a state whose members have their shares.
  Checkpoint checkpoint(const PlanState& state, SavedState run) const;
  void take_result(const PlanState& state);

  /// Brings back the layers that the net came with, and their weights. Returns whether it had lost them.
  bool take_back_first_net();

 private:
  void replace_net(Network next);
  WeightedNet result_of(const PlanState& state) const;

  Network& network_;
  const TrainingTask& task_;
  const TrainingPlan& plan_;
  const PlanState& state_;
  std::optional<Network> first_net_;  ///< Once it has been replaced.
  std::optional<StageCases> cases_;
};

}  // namespace hf
