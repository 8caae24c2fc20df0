#pragma once

#include "hf/model/calibration.hpp"
#include "hf/model/extrapolation.hpp"
#include "hf/model/split.hpp"

namespace hf {

/// Error bars around some predictions, in standardised units.
struct Bounds {
  Matrix lows, highs, deviations;
};

/// A checksum of the weights.
std::string digest_of(const Network& network);

/// The Laplace approximation in a net's last layer (MacKay, "Bayesian interpolation", 1992; Kristiadi et al.,
/// "Being Bayesian, even just a bit, fixes overconfidence in ReLU networks", ICML 2020).
///
/// A row's *features* f are what the last layer takes, and the net's inputs, which do not saturate far from
/// the data. With F the training rows' features, F'F is the curvature by that layer's weights, and a row has
/// the leverage f' (F'F + decay I)^-1 f. A forecast has no features, and only its targets' calibrations.
struct ErrorBars {
  std::string digest;  ///< Of the weights that they were made for.
  Matrix whitener;     ///< W, with W'W that inverse.
  std::vector<Calibration> targets;
  std::vector<Extrapolation> extrapolations{};

  /// Whether they are those of the net as it is.
  bool fit(const Network& network) const;
  std::vector<double> leverages(const Network& network, const Matrix& inputs) const;
  /// Writes the standard deviation of each prediction's error, in standardised units.
  void write_deviations(const Network& network, const Matrix& inputs, const double* predictions,
                        double* deviations) const;
};

/// For a feed-forward model of quantities that was trained on `training`. The held-out cases are positions
/// among the rows of `scored`, and may be none. Nothing if the net's answers are not finite, or if
/// nothing was held out from a net that could learn its rows by heart.
std::optional<ErrorBars> make_error_bars(const Network& network, const TableRows& training,
                                         const TableRows& scored, const HeldOut& held_out,
                                         bool has_seen_those);

}  // namespace hf
