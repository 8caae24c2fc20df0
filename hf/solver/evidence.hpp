#pragma once

#include <limits>

#include "hf/solver/conjugate_gradient.hpp"
#include "hf/solver/step_search.hpp"

namespace hf {

inline constexpr Index most_review_steps = 50;

/// An estimate of trace(G (G + shift I)^-1): how many directions in the parameters the data decides. `system`
/// has the objective's curvature at these parameters, and no right-hand side. It adds its products to
/// `products`.
double effective_parameters(Backend& backend, Objective& objective, const Tensor& parameters,
                            CgProblem system, double shift, std::uint64_t seed, Index& products);

/// Chooses the weight decay as training goes, and says when the data supports no further gain. The decay is a
/// Gaussian prior, whose variance is the one under which the data is most likely (MacKay, "A practical
/// Bayesian framework for backpropagation networks", 1992).
class Evidence {
 public:
  /// What is known at the present parameters.
  struct Fit {
    Cost cost;
    double squared_loss = 0;  ///< As Scatter::equivalent_squared_loss.
    double effective_parameters = 0;
    double frozen_squared_norm = 0;
    double squared_norm = 0;  ///< Of the parameters that are not frozen.
  };

  Evidence(const Objective& objective, double first_decay);

  double decay() const { return decay_; }

  /// Comes once in each update.
  bool is_review_due() { return --updates_to_review_ < 0; }
  /// Sets a new decay, unless the run has settled: the decay would stay, and the cost has all but stopped
  /// falling.
  bool review_and_settle(const Fit& fit);
  /// To be asked when no step helps at the present decay. If not, the next update reviews it.
  bool accepts_stop();

  void archive(const Archive& state);

 private:
  static constexpr Index period = 6;

  double cases_, targets_, mean_weight_;
  bool has_noise_;   ///< Whether the loss needs a noise variance to be a log-likelihood.
  bool knows_cost_;  ///< Whether the cost is of all cases.
  double decay_;
  double reviewed_cost_ = std::numeric_limits<double>::infinity();  ///< With the decay that was set then.
  Index updates_to_review_ = period;
  int refused_stops_ = 0;
  bool is_steady_ = false;
};

}  // namespace hf
