#include "hf/equation/solve_plan.hpp"

#include "hf/core/base/require.hpp"

namespace hf {
namespace {

/// A round that lowers the score by less than this factor is slow.
constexpr double slow_gain = 2;

}  // namespace

SolvePlan::SolvePlan(const BackendHandle& backend, const System& system, const SolveOptions& options)
    : system_(system),
      tolerance_(options.max_updates || options.max_seconds ? options.tolerance.value_or(0)
                                                            : options.tolerance),
      attempts_(backend, system, options),
      attempt_(attempts_.begin(0, 0, 0)) {}

std::unique_ptr<EquationObjective> SolvePlan::make_objective() const {
  return attempts_.objective_of(attempt_, trust_, rows(), round_);
}

double SolvePlan::residual_of(const Attempt& attempt, bool of_tables) const {
  double total = 0;
  for (std::size_t k = 0; k < attempt.residuals.size(); ++k)
    total =
        std::hypot(total, system_.conditions[k].has_table() == of_tables ? attempt.residuals[k].relative : 0);
  return total;
}

double SolvePlan::score_of(const Attempt& attempt) const {
  return std::hypot(residual_of(attempt, false), trust_ * residual_of(attempt, true));
}

// An update costs the cube of the parameters, so a larger net settles for fewer digits.
bool SolvePlan::is_within_tolerance(const Attempt& attempt) const {
  const double usual = std::min(1e-8 * std::pow(static_cast<double>(attempt.net.size()) / 250, 3), 1e-4);
  return score_of(attempt) <= tolerance_.value_or(usual);
}

Attempt SolvePlan::best_with(std::vector<double> parameters) const {
  if (joins_rows_ || is_over_) return best_.value();
  Attempt now{attempt_.net, attempt_.start, attempt_.size};
  now.net.parameters = std::move(parameters);
  attempts_.assess(now);
  return best_ && score_of(*best_) <= score_of(now) ? *best_ : now;
}

void SolvePlan::begin(Index start, Index size) {
  ++member_;
  scores_.clear();
  attempt_ = attempts_.begin(start, size, round_);
}

void SolvePlan::end_round(std::vector<double> parameters, std::optional<double> damping) {
  constexpr Index most_rescalings = 3;
  ++round_;
  attempt_.net.parameters = std::move(parameters);
  attempt_.damping = damping;
  if (joins_rows_) {
    best_ = attempt_;
    is_over_ = true;
    return;
  }
  // The very first round shows how large the fields are. If that is a surprise, it is repeated.
  if (member_ == rescalings_ && !best_ && rescalings_ < most_rescalings && attempts_.rescale(attempt_.net)) {
    ++rescalings_;
    return begin(0, 0);
  }
  attempts_.assess(attempt_);
  // Early scores also fall on the way to a wrong solution, so a later start must be clearly ahead.
  const double margin = best_ && best_->start != attempt_.start ? slow_gain : 1;
  if (!best_ || margin * score_of(attempt_) < score_of(*best_)) best_ = attempt_;
  choose_next(Attempt(*best_));
}

void SolvePlan::choose_next(const Attempt& best) {
  if (is_within_tolerance(best)) return finish(best, StopReason::converged);
  tries_starts_ ? try_next_start(best) : refine(best);
}

// A net's first round mostly lowers the damping, so it takes a second one to tell whether the start suits. A
// later start that is then ahead, but not clearly, gets a third.
void SolvePlan::try_next_start(const Attempt& best) {
  constexpr double good_start = 0.03;
  const double score = scores_.emplace_back(score_of(attempt_));
  const bool suits = best.start == attempt_.start && (best.start > 0 || slow_gain * score < scores_.front());
  if (score_of(best) > good_start && !suits && is_factorised(best.net)) {
    if (scores_.size() == 1 ? std::isfinite(score) : scores_.size() == 2 && score < score_of(best))
      return attempts_.move_points(attempt_, rows(), round_);
    if (attempt_.start + 1 < Attempts::starts) return begin(attempt_.start + 1, attempt_.size);
  }
  for (std::size_t k = 0; k < best.residuals.size(); ++k)
    require(std::isfinite(best.residuals[k].relative),
            "condition {} is not finite for any first net; a field may be near 0 where it divides, or is "
            "under a root "
            "or a logarithm; multiply the equation out, or solve for the field's logarithm",
            k + 1);
  tries_starts_ = false;
  attempt_ = best;
  scores_ = {score_of(best)};
  attempts_.move_points(attempt_, rows(), round_);
}

// A net that fits noise must bend the equations to do so. Weighting the measurements ever less is the penalty
// method for fitting them under the equations as constraints.
void SolvePlan::refine(const Attempt& best) {
  constexpr double no_gain = 1.2, least_trust = 0.01;
  constexpr std::size_t patience = 6;
  const double score = scores_.emplace_back(score_of(best)), of_equations = residual_of(best, false);
  const auto gain_over = [&](std::size_t rounds) {
    return scores_.size() > rounds ? scores_.rbegin()[static_cast<Index>(rounds)] / score : INFINITY;
  };
  const bool is_at_noise =
      system_.has_measurements() && of_equations > 0 && residual_of(best, true) > 3 * of_equations;
  if (gain_over(1) < slow_gain) {
    if (is_at_noise && trust_ > 2 * least_trust) {
      trust_ /= 10;
      scores_ = {score_of(best)};
    } else if (!grow(best) && gain_over(patience) < no_gain) {
      return finish(best, StopReason::stalled);
    }
  }
  if (!tries_starts_) attempts_.move_points(attempt_, rows(), round_);
}

// A net that is far from any solution, and gained little from its last units, has settled on a wrong one. The
// smallest nets may just be too small to resolve a front.
bool SolvePlan::grow(const Attempt& best) {
  constexpr double least_gain = 1.5, far_off = 0.1;
  constexpr Index least_size_to_begin_again = 3;
  const double score = score_of(best);
  const bool has_gained = score < score_of_last_size_ / least_gain;
  std::optional<Attempt> wider =
      has_gained || !best.is_solved() ? attempts_.widened(attempt_, round_) : std::nullopt;
  if (!wider) return false;
  attempt_ = std::move(*wider);
  score_of_last_size_ = score;
  scores_ = {score};
  if (has_gained || score < far_off || attempt_.size < least_size_to_begin_again) return true;
  tries_starts_ = true;
  score_of_last_size_ = INFINITY;
  best_.reset();
  begin(0, attempt_.size);
  return true;
}

void SolvePlan::finish(const Attempt& best, StopReason reason) {
  reason_ = reason;
  joins_rows_ = std::ranges::any_of(system_.conditions, holds_rows_out);
  is_over_ = !joins_rows_;
  if (is_over_) return;
  attempt_ = best;
  attempts_.move_points(attempt_, rows(), round_);
}

void SolvePlan::archive(const Archive& state) {
  attempts_.archive(state.within("fields"));
  state("round", round_);
  state("member", member_);
  state("rescalings", rescalings_);
  state("tries_starts", tries_starts_);
  state("joins_rows", joins_rows_);
  state("is_over", is_over_);
  state("reason", reason_);
  state("trust", trust_);
  state.numbers("scores", scores_);
  state("score_of_last_size", score_of_last_size_);
  attempts_.archive(state.within("attempt"), attempt_);
  if (state.presence("best", best_, attempt_)) attempts_.archive(state.within("best"), *best_);
  state.require_sound(
      "round", round_ >= 0 && round_ < Index{1} << 40 && ((best_ && reason_) || !(is_over_ || joins_rows_)));
  if (!state.reads() || stop() != StopReason::converged || joins_rows_) return;
  is_over_ = false;
  choose_next(Attempt(best_.value()));
}

}  // namespace hf
