#pragma once

#include <limits>

#include "hf/solver/update/settings.hpp"

namespace hf {

/// The loss at a point, alone and with the weight decay's penalty. The second is what training lowers.
struct Cost {
  double loss = 0;
  double total = 0;
};

/// The penalty decay * |w|^2 / 2 on the parameters w, which is a Gaussian prior. If it is tuned, the prior's
/// variance moves to the one under which the data is most likely (MacKay, "A practical Bayesian framework for
/// backpropagation networks", 1992). That also tells when the data supports no further gain.
class WeightDecay {
 public:
  /// What a review needs to know of the present parameters.
  struct Fit {
    Cost cost;
    double squared_loss = 0;  ///< As NoiseModel::equivalent_squared_loss.
    double effective_parameters = 0;
    double frozen_squared_norm = 0;
    double squared_norm = 0;    ///< Of the parameters that are not frozen.
    bool is_of_sample = false;  ///< If so, its cost cannot be compared with an earlier one.
  };

  /// A run has settled if the decay would stay as it is, and the cost has all but stopped falling.
  enum class Verdict { goes_on, has_settled };

  /// Both must outlive it.
  WeightDecay(const ProblemShape& shape, const SolverSettings& settings)
      : shape_(shape), settings_(settings), value_(settings.weight_decay) {}

  double value() const { return value_; }
  /// A cost that is not finite becomes infinite.
  Cost cost(double loss, double squared_norm) const;

  void count_update() { --updates_to_review_; }
  bool is_review_due() const { return settings_.tunes_weight_decay && updates_to_review_ < 0; }
  /// Sets a new decay, unless the run has settled.
  Verdict review(const Fit& fit);

  /// A minimum of the cost only ends the run once the decay has come to rest.
  bool allows_stop() const {
    return !settings_.tunes_weight_decay || is_steady_ || postponed_stops_ >= most_postponed_stops;
  }
  /// Has the next update review the decay instead.
  void postpone_stop();

  void archive(const Archive& state);
  /// Writes the state of a tuning that begins at that decay.
  static void archive_start(const Archive& state, double decay);

  static constexpr Index updates_between_reviews = 6;

 private:
  static constexpr Index most_postponed_stops = 10;

  const ProblemShape& shape_;
  const SolverSettings& settings_;
  double value_;
  double reviewed_cost_ = std::numeric_limits<double>::infinity();  ///< With the decay that was set then.
  Index updates_to_review_ = updates_between_reviews, postponed_stops_ = 0;
  bool is_steady_ = false;
};

}  // namespace hf
