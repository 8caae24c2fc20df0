#pragma once

#include "hf/equation/attempt.hpp"

namespace hf {

/// Which nets a solve trains, and when it ends, as docs/equations.md describes. A solve is a series of
/// rounds, each of which is one Run. All choices are made between rounds, from the residuals on fresh points.
/// None depends on the device or on a timing.
class SolvePlan {
 public:
  /// The system must outlive it.
  SolvePlan(const BackendHandle& backend, const System& system, const SolveOptions& options);

  /// What the present round trains.
  const Attempt& attempt() const { return attempt_; }
  Index member() const { return member_; }
  Stage stage() const { return joins_rows_ ? Stage::more_cases : Stage::first; }
  /// Why no further round should follow, if there is a reason.
  std::optional<StopReason> stop() const { return is_over_ ? reason_ : std::nullopt; }

  /// The plan must outlive it.
  std::unique_ptr<EquationObjective> make_objective() const;
  TrainOptions options_of_round() const { return attempts_.options_for(attempt_); }
  /// Throws InputError if no start has finite residuals.
  void end_round(std::vector<double> parameters, std::optional<double> damping);

  /// The best so far, if the present round has reached those parameters.
  Attempt best_with(std::vector<double> parameters) const;
  /// After reading, a solve that had converged goes on if the tolerance is now lower.
  void archive(const Archive& state);

 private:
  RowChoice rows() const { return joins_rows_ ? RowChoice::all : RowChoice::training; }
  /// The root of the sum of the squared relative residuals, of the conditions with a table or of the others.
  double residual_of(const Attempt& attempt, bool of_tables) const;
  double score_of(const Attempt& attempt) const;
  bool is_within_tolerance(const Attempt& attempt) const;

  void begin(Index start, Index size);
  void choose_next(const Attempt& best);
  void try_next_start(const Attempt& best);
  void refine(const Attempt& best);
  bool grow(const Attempt& best);
  void finish(const Attempt& best, StopReason reason);

  const System& system_;
  std::optional<double> tolerance_;
  Attempts attempts_;

  Index round_ = 0, member_ = 0, rescalings_ = 0;
  bool tries_starts_ = true;
  bool joins_rows_ = false;  ///< Whether this is the last round, which also has the rows that were held out.
  bool is_over_ = false;
  std::optional<StopReason> reason_;
  double trust_ = 1;            ///< In measurements, beside the other conditions.
  std::vector<double> scores_;  ///< The best after each round, since the size or the trust last changed.
  double score_of_last_size_ = INFINITY;
  Attempt attempt_;
  std::optional<Attempt> best_;
};

}  // namespace hf
