#pragma once

// The nets that a solve may try, and how one of them is trained and tested.

#include <algorithm>

#include "hf/api/options.hpp"
#include "hf/equation/objective.hpp"
#include "hf/equation/points.hpp"

namespace hf {

/// A net with the points that it trains on.
struct Attempt {
  FieldNet net;
  Index start = 0;  ///< Which of the ways to begin it took.
  Index size = 0;   ///< How often the first widths have grown.
  std::vector<Matrix> points{};
  std::optional<double> damping{};
  std::vector<ConditionResidual> residuals{};  ///< At the end of its last round.

  bool is_solved() const { return std::ranges::all_of(residuals, &ConditionResidual::is_met); }
};

/// Makes attempts at one system with one set of options. It has no state but the scalings.
class Attempts {
 public:
  static constexpr Index starts = 3, most_size = 8;

  /// The system must outlive it. Throws InputError if the options are wrong, or the first net does not fit
  /// the budget.
  Attempts(const BackendHandle& backend, const System& system, SolveOptions options);

  /// Each `draw` gives other weights.
  Attempt begin(Index start, Index size, Index draw) const;
  /// Nothing if the widths were given, or the net would be too large to factorise or for the budget.
  std::optional<Attempt> widened(const Attempt& attempt, Index draw) const;
  /// Adapts the scalings to the fields that this net gives, and returns whether they were far off.
  bool rescale(const FieldNet& net);

  /// Replaces some points by ones where the residual is large.
  void move_points(Attempt& attempt, RowChoice rows, Index draw) const;
  /// With the attempt's points loaded. The attempt must outlive it. `trust` is the importance of tables.
  std::unique_ptr<EquationObjective> objective_of(const Attempt& attempt, double trust, RowChoice rows,
                                                  Index draw) const;
  TrainOptions options_for(const Attempt& attempt) const;
  /// Sets its residuals, at points that no net is trained on.
  void assess(Attempt& attempt) const;

  void archive(const Archive& state);
  void archive(const Archive& state, Attempt& attempt) const;

 private:
  Random random_for(Index draw, Index update = 0) const;
  std::vector<Index> hidden_of(Index size) const;
  FieldNet blank_net(Index start, Index size) const;
  std::vector<Index> counts_for(const FieldNet& net, RowChoice rows) const;
  TrainOptions options_for(const FieldNet& net, const std::vector<Index>& counts) const;
  double bytes_for(const FieldNet& net) const;
  ConditionResidual residual_of(std::size_t number, double rms, double relative) const;

  Backend& backend_;
  double budget_;
  const System& system_;
  SolveOptions options_;
  std::vector<Matrix> test_points_;
  std::vector<Scaling> scalings_;
};

}  // namespace hf
