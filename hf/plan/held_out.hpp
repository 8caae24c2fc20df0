#pragma once

// The evidence by which a plan compares nets: their outputs on cases that they were not trained on.

#include "hf/net/data/case_set.hpp"
#include "hf/net/network_state.hpp"

namespace hf {

inline constexpr double usual_validation_share = 0.15;

/// That share of so many things, but at least one.
inline Index share_of(Index count, double share) {
  return std::max<Index>(std::llround(share * static_cast<double>(count)), 1);
}

/// For each case, the number of its group, from 0 and without gaps. Null if each case is a group of its own.
using CaseGroups = std::shared_ptr<const std::vector<Index>>;

/// The numbers below a count, dealt at random into folds. Any that are left over are in no fold.
struct Folds {
  Index cases = 0;
  Index size = 1;  ///< Of a fold. With groups, that is only its mean size.
  std::uint64_t seed = 0;
  CaseGroups groups{};  ///< A fold has all of a group, or none of it.

  Index count() const;
  Selection operator[](Index fold) const;
};

/// A net's outputs on some cases of one row each. Every rank has all of them.
struct HeldOut {
  /// More cases would hardly change a choice.
  static constexpr Index most_cases = 10'000;

  std::vector<double> cases{}, weights{};
  std::vector<double> outputs{}, targets{};  ///< Row after row. A classifier's outputs are logits.

  Index count() const { return std::ssize(cases); }
  void append(const HeldOut& more);
};

/// On evenly spaced cases if there are too many. Their numbers are positions in the set.
HeldOut predict_held_out(const NetworkState& net, const CaseSet& cases);

// The losses below must be built-in ones.

double mean_loss_of(const HeldOut& held_out, const LossRule& loss);

/// What nets are compared by, on the scale of their loss. For classes it is the loss. For quantities it is
/// the square of the mean of each case's root: a few cases with huge errors would otherwise decide
/// everything, by their luck.
double score_of(const HeldOut& held_out, const LossRule& loss);

/// The share by which a score has fallen on the same cases, and the standard error of that.
struct Gain {
  double share = 0, error = 0;
};

Gain gain_between(const HeldOut& before, const HeldOut& after, const LossRule& loss);

/// Multiplies a classifier's logits by the factor that suits these cases best, and returns that (Guo et al.,
/// "On calibration of modern neural networks", ICML 2017). A net without decay may rank the classes well, and
/// yet be far too sure.
double calibrate_logits(HeldOut& held_out, const LossRule& loss);

/// The weighted mean of several nets' outputs on the same cases.
HeldOut mix(std::span<const HeldOut> nets, std::span<const double> shares);

/// Fills that many places in an ensemble, one after another, each with the net that lowers the score of their
/// mean the most (Caruana et al., "Ensemble selection from libraries of models", ICML 2004). Returns how many
/// places each net got. A choice on few cases is noisy, so each net then has one place to begin with.
std::vector<double> select_ensemble(std::span<const HeldOut> nets, const LossRule& loss, Index places);

}  // namespace hf
