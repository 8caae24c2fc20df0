#include "hf/model/extrapolation.hpp"

#include <algorithm>
#include <numeric>

#include "hf/table/column_facts.hpp"

namespace hf {
namespace {

/// A gap is far wider than the usual step between values, and a noticeable part of their range.
std::vector<double> covered_stretches(const std::vector<double>& values) {
  constexpr double least_steps = 10, least_share = 0.1;
  std::vector<double> steps(values.size());
  std::adjacent_difference(values.begin(), values.end(), steps.begin());
  const auto middle = steps.begin() + std::ssize(steps) / 2;
  std::nth_element(steps.begin() + 1, middle, steps.end());
  const double gap = std::max(least_steps * *middle, least_share * (values.back() - values.front()));
  std::vector<double> edges{values.front()};
  for (std::size_t k = 1; k < values.size(); ++k) {
    if (values[k] - values[k - 1] > gap) edges.insert(edges.end(), {values[k - 1], values[k]});
  }
  edges.push_back(values.back());
  return edges;
}

std::vector<double> slope_deviations(const Network& network, Matrix rows, const Matrix& outputs, Index input,
                                     double step) {
  for (Index row = 0; row < rows.rows(); ++row) rows(row, input) += step;
  const Matrix moved = network.predict(rows);
  std::vector<double> deviations, slopes(rows.rows());
  for (Index output = 0; output < outputs.cols(); ++output) {
    for (Index row = 0; row < rows.rows(); ++row)
      slopes[row] = (moved(row, output) - outputs(row, output)) / step;
    ColumnFacts facts;
    facts.add(slopes);
    deviations.push_back(facts.deviation);
  }
  return deviations;
}

}  // namespace

double Extrapolation::distance(double value) const {
  const auto above = std::ranges::upper_bound(edges, value);
  if ((above - edges.begin()) % 2 == 1) return 0;
  if (above == edges.begin()) return *above - value;
  return above == edges.end() ? value - above[-1] : std::min(*above - value, value - above[-1]);
}

std::vector<Extrapolation> extrapolations_of(const Network& network, const Matrix& inputs) {
  constexpr Index most_inputs = 256, most_probes = 128, most_deviations = 4096;
  constexpr double step_share = 0.02;
  std::vector<Extrapolation> all;
  for (Index input = 0; input < inputs.cols() && std::ssize(all) <= most_inputs; ++input) {
    std::vector<double> values(inputs.rows());
    for (Index row = 0; row < inputs.rows(); ++row) values[row] = inputs(row, input);
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    if (values.size() > 2) all.push_back({input, covered_stretches(values)});
  }
  if (std::ssize(all) > std::min(most_inputs, most_deviations / network.architecture().layers.back().width))
    return {};

  Matrix probes(std::min(inputs.rows(), most_probes), inputs.cols());
  for (Index k = 0; k < probes.rows(); ++k)
    std::copy_n(inputs.data() + k * inputs.rows() / probes.rows() * inputs.cols(), inputs.cols(),
                &probes(k, 0));
  const Matrix outputs = network.predict(probes);
  for (Extrapolation& each : all) {
    each.slope_deviations = slope_deviations(network, probes, outputs, each.input,
                                             step_share * (each.edges.back() - each.edges.front()));
  }
  return all;
}

}  // namespace hf
