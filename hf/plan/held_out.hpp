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

/// The numbers below a count, dealt at random into folds of one size. Any that are left over are in no fold.
struct Folds {
  Index cases = 0, size = 1;
  std::uint64_t seed = 0;

  Index count() const { return cases / size; }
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

/// Each case's weighted loss, which must be a built-in one.
std::vector<double> losses_of(const HeldOut& held_out, const LossRule& loss);
double mean_loss_of(const HeldOut& held_out, const LossRule& loss);

/// The weighted mean of several nets' outputs on the same cases.
HeldOut mix(std::span<const HeldOut> nets, std::span<const double> shares);

/// Fills that many places in an ensemble, one after another, each with the net that lowers the loss of their
/// mean the most (Caruana et al., "Ensemble selection from libraries of models", ICML 2004). Returns how many
/// places each net got.
std::vector<double> select_ensemble(std::span<const HeldOut> nets, const LossRule& loss, Index places);

}  // namespace hf
