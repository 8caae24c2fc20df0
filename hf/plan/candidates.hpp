#pragma once

// The nets that a plan may try when the user has left the net to it.

#include <limits>
#include <span>

#include "hf/api/network.hpp"
#include "hf/core/base/selection.hpp"

namespace hf {

/// A kind of net, with the way in which it starts. They are unlike on purpose: each wins on some kind of
/// data, and the errors of unlike nets cancel in their mean.
struct NetCandidate {
  /// When it is tried.
  enum class Need { always, if_nets_disagree, if_noise_is_low };

  std::string_view name;
  Need need = Need::always;
  Interval inputs{0, std::numeric_limits<Index>::max()};  ///< How many it suits.
  std::vector<Index> hidden{};
  std::string_view activation = "silu";
  /// Multiplies the inputs. A larger gain makes sharp functions more likely, and smooth ones less.
  double gain = 1;
  /// The deviation of the first layer's biases, which spreads its units' bends over the inputs' range.
  double bias_spread = 0;
  /// The noise variance that sets the first weight decay, as a share of the targets' variance.
  double first_noise = 0.03;
  /// It goes on for this many updates even if it does worse on held-out cases, as it will while the decay and
  /// the gains find their level.
  Index grace_updates = 0;
  /// Whether each input's gain follows its relevance (MacKay's automatic relevance determination).
  bool tunes_gains = true;
  /// Whether it trains in f64 with the low-rank preconditioner, which reaches the smallest errors.
  bool is_precise = false;
};

/// In the order in which they are tried.
std::span<const NetCandidate> net_candidates();

/// The candidate's layers, between the inputs and the outputs of `ends`, and with its loss.
Architecture architecture_of(const NetCandidate& candidate, const Architecture& ends);

/// Applies the candidate's gain and biases to newly drawn parameters.
void shape_first_layer(const NetCandidate& candidate, std::uint64_t seed, Network& network);

/// The gains for a net's next round, from those of its last and the weights that it ended with.
std::vector<double> gains_by_relevance(std::vector<double> gains, const Network& network);

}  // namespace hf
