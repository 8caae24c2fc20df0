#pragma once

#include "hf/api/network.hpp"

namespace hf {

/// How far a net's outputs may be off where one input leaves its training values. The last layer's curvature
/// misses most of that, since the features themselves are only guesses there.
///
/// Beyond the data, the true slope by that input may differ from the net's by as much as the net's own slope
/// varies among the data. So the error grows with the distance, and stays 0 for a linear model.
struct Extrapolation {
  Index input = 0;
  std::vector<double> edges{};  ///< The two ends of each stretch that the data covers, in rising order.
  std::vector<double> slope_deviations{};  ///< For each output.

  /// To the nearest of those stretches.
  double distance(double value) const;
};

/// For each input that has more than two values in those rows, unless there are very many inputs.
std::vector<Extrapolation> extrapolations_of(const Network& network, const Matrix& inputs);

}  // namespace hf
