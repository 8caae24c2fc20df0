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
        std::ranges::min(contenders_, {}, [&](Index candidate) { return score(candidate, folds_); });
    std::erase_if(contenders_, [&](Index candidate) { return clearly_beats(leader, candidate, folds_); });
  }
}

const Member* Standings::member(Index candidate, Index fold) const {
  const auto found = std::ranges::find_if(state_.members, [&](const Member& each) {
    return each.candidate == candidate && each.fold == fold && each.is_trained();
  });
  return found != state_.members.end() ? &*found : nullptr;
}

double Standings::score(Index candidate, Index folds) const {
  double sum = 0;
  for (Index fold = 0; fold < folds; ++fold) sum += member(candidate, fold)->score;
  // A chosen net has standardised targets, and may train in f64. It should not beat another by rounding
  // alone.
  const double rounding = state_.chooses_net ? 1e-13 : 0;
  return std::isnan(sum) ? INFINITY : std::max(sum / static_cast<double>(folds), rounding);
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
  const double lower = score(candidate, folds), higher = score(other, folds);
  const double gain_of_case = rule_of(plan_.ends.loss).takes_logits() ? (higher - lower) / plan_.mean_weight
                                                                      : std::log(higher / lower) / 2;
  return higher > least_ratio * lower &&
         static_cast<double>(std::max<Index>(folds * plan_.folds.size - 2, 0)) * gain_of_case >
             least_log_likelihood;
}

std::optional<Member> Standings::next_on_another_fold(bool is_cheap) const {
  // On fewer held-out cases, a choice between nets is mostly luck, and so are error bars.
  constexpr Index fewest_held_out = 50;
  if (plan_.holdout != Holdout::folds || folds_ == plan_.folds.count() ||
      (!is_cheap && folds_ * plan_.folds.size >= fewest_held_out))
    return std::nullopt;
  const auto lacks_fold = [&](Index candidate) { return member(candidate, folds_) == nullptr; };
  return Member{*std::ranges::find_if(contenders_, lacks_fold), folds_};
}

// With noise, the member with the lowest loss is the one that overfits the most, and the one with the highest
// may have learned nothing. So the best is the median one, unless that was still gaining at its limit.
std::vector<const Member*> Standings::best_members(Index candidate) const {
  const double held_out_share =
      static_cast<double>(plan_.folds.size) / static_cast<double>(plan_.folds.cases);
  const auto loss = [&](const Member* each) { return std::lerp(each->loss, each->score, held_out_share); };
  std::vector<const Member*> all;
  for (Index fold = 0; member(candidate, fold) != nullptr; ++fold) all.push_back(member(candidate, fold));
  std::ranges::stable_sort(all, {}, loss);
  const Member* median = all[(all.size() - 1) / 2];
  // Without noise, further updates of one member gain more than further members do.
  if (median->stop == StopReason::max_updates) return {all.front()};

  constexpr double stray_ratio = 2;
  const auto ratio = [&](const Member* each) {
    return std::max(loss(each) / loss(median), loss(median) / loss(each));
  };
  std::erase_if(all, [&](const Member* each) { return each != median && !(ratio(each) <= stray_ratio); });
  std::ranges::stable_sort(all, {}, ratio);
  return all;
}

}  // namespace hf
