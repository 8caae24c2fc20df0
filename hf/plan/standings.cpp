#include "hf/plan/standings.hpp"

#include <algorithm>
#include <cmath>

namespace hf {

Standings::Standings(const TrainingPlan& plan, const PlanState& state) : plan_(plan), state_(state) {
  for (const Member& each : state.members) {
    if (each.fold == 0 && each.is_trained()) contenders_.push_back(each.candidate);
  }
  const auto has_next_fold = [&](Index candidate) { return member(candidate, folds_) != nullptr; };
  while (!contenders_.empty() && std::ranges::all_of(contenders_, has_next_fold)) {
    ++folds_;
    const Index leader =
        std::ranges::min(contenders_, {}, [&](Index candidate) { return held_out_loss(candidate, folds_); });
    std::erase_if(contenders_, [&](Index candidate) { return clearly_beats(leader, candidate, folds_); });
  }
}

const Member* Standings::member(Index candidate, Index fold) const {
  const auto found = std::ranges::find_if(state_.members, [&](const Member& each) {
    return each.candidate == candidate && each.fold == fold && each.is_trained();
  });
  return found != state_.members.end() ? &*found : nullptr;
}

double Standings::held_out_loss(Index candidate, Index folds) const {
  double sum = 0;
  for (Index fold = 0; fold < folds; ++fold) sum += member(candidate, fold)->held_out_loss;
  return std::isnan(sum) ? INFINITY : sum / static_cast<double>(folds);
}

HeldOut Standings::held_out(Index candidate, Index folds) const {
  HeldOut all;
  for (Index fold = 0; fold < folds; ++fold) all.append(member(candidate, fold)->held_out);
  return all;
}

// With Gaussian noise of the best variance, a case's log-likelihood is -log(loss) / 2 and a constant. A
// cross-entropy is one as it stands. Two cases are left out of the count, since the variances are estimates.
bool Standings::clearly_beats(Index candidate, Index other, Index folds) const {
  constexpr double least_ratio = 1.3, least_log_likelihood = 3;
  const double lower = held_out_loss(candidate, folds), higher = held_out_loss(other, folds);
  const double gain_of_case = rule_of(plan_.ends.loss).takes_logits() ? (higher - lower) / plan_.mean_weight
                                                                      : std::log(higher / lower) / 2;
  return higher > least_ratio * lower &&
         static_cast<double>(std::max<Index>(folds * plan_.folds.size - 2, 0)) * gain_of_case >
             least_log_likelihood;
}

std::vector<const Member*> Standings::best_members(Index candidate) const {
  constexpr double failing_ratio = 2;
  const double held_out_share =
      static_cast<double>(plan_.folds.size) / static_cast<double>(plan_.folds.cases);
  const auto loss = [&](const Member* each) {
    return std::lerp(each->loss, each->held_out_loss, held_out_share);
  };
  std::vector<const Member*> all;
  for (Index fold = 0; member(candidate, fold) != nullptr; ++fold) all.push_back(member(candidate, fold));
  std::ranges::stable_sort(all, {}, loss);
  while (all.size() > 1 && loss(all.back()) > failing_ratio * loss(all.front())) all.pop_back();
  return all;
}

}  // namespace hf
