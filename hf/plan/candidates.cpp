#include "hf/plan/candidates.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "hf/core/base/random.hpp"

namespace hf {

// Piecewise-linear encodings of the inputs were tried too, and gained nothing on the whole.
std::span<const NetCandidate> net_candidates() {
  using enum NetCandidate::Need;
  // No table has the rows to pin down a sharp function of very many inputs.
  constexpr Interval few{0, 128}, many{few.count, Index{1} << 40};
  static const std::vector<NetCandidate> all{
      // With few units, it finds the inputs that matter before it can fit the noise.
      {.name = "small",
       .hidden = {16, 16},
       .activation = "gelu",
       .gain = 0.5,
       .first_noise = 0.02,
       .grace_updates = 28},
      {.name = "linear"},
      // A decay that suits noise would shrink a sharp function away before it is learned. So this one begins
      // with next to none, and only gets more if the noise stays.
      {.name = "sharp",
       .inputs = few,
       .hidden = {32, 32},
       .activation = "sine",
       .gain = 2,
       .bias_spread = 2,
       .first_noise = 1e-9,
       .is_precise = true},
      {.name = "wide",
       .need = if_nets_disagree,
       .inputs = few,
       .hidden = {64, 64},
       .activation = "tanh",
       .gain = 2,
       .bias_spread = 1,
       .tunes_gains = false},
      {.name = "broad", .inputs = many, .hidden = {96, 64}, .tunes_gains = false},
      // Its kinks suit the thresholds and steps of measured tables.
      {.name = "deep",
       .need = if_nets_disagree,
       .hidden = {32, 32, 32},
       .activation = "relu",
       .gain = 2,
       .bias_spread = 1},
      {.name = "precise",
       .need = if_noise_is_low,
       .inputs = few,
       .hidden = {32, 32},
       .gain = 0.4,
       .first_noise = 1e-6,
       .grace_updates = 60,
       .is_precise = true}};
  return all;
}

// A layer with fewer units than the net has outputs would hold them to a subspace.
Architecture architecture_of(const NetCandidate& candidate, const Architecture& ends) {
  const Index outputs = ends.layers.back().width;
  std::vector<Index> widths{ends.inputs};
  for (const Index width : candidate.hidden) widths.push_back(std::clamp(outputs, width, 4 * width));
  widths.push_back(outputs);
  return mlp(widths, Activation::named(candidate.activation), ends.loss);
}

void shape_first_layer(const NetCandidate& candidate, std::uint64_t seed, Network& network) {
  std::vector<double> flat = network.parameters();
  const auto part = [&](ParameterRange range) { return std::span(flat).subspan(range.first, range.count); };
  for (double& weight : part(network.weight_range(0))) weight *= candidate.gain;
  Random random(seed, Random::Use::weights, network.architecture().layers.size());
  for (double& bias : part(network.bias_range(0))) bias = candidate.bias_spread * random.normal();
  network.set_parameters(flat);
}

// The gain g of an input is the deviation of its weights' prior, and the evidence is highest where that
// matches the norm of those weights, |w| (MacKay, "Bayesian non-linear modelling for the prediction
// competition", 1994). Going all the way at once drops the inputs that the net has not yet learned to use, so
// each round goes half way, to sqrt(g |w|). The gains keep their sum of squares, since the weight decay tunes
// their common factor.
std::vector<double> gains_by_relevance(std::vector<double> gains, const Network& network) {
  constexpr double least_share = 1e-3;
  const auto norm = [](const std::vector<double>& values) {
    return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
  };
  const std::vector<double> flat = network.parameters();
  std::vector<double> next(gains.size());
  for (Index k = 0; k < network.weight_range(0).count; ++k) next[k % std::ssize(next)] += flat[k] * flat[k];
  for (std::size_t k = 0; k < next.size(); ++k) next[k] = std::sqrt(gains[k] * std::sqrt(next[k]));
  const double largest = std::ranges::max(next);
  if (!(largest > 0)) return gains;
  for (double& gain : next) gain = std::max(gain / largest, least_share);
  const double factor = norm(gains) / norm(next);
  for (double& gain : next) gain *= factor;
  return next;
}

}  // namespace hf
