#include "hf/model/error_bars.hpp"

#include <numeric>

#include <fmt/core.h>
#include <zlib.h>

#include "hf/core/base/host_algebra.hpp"
#include "hf/net/data/shard.hpp"
#include "hf/net/layer/host_rows.hpp"
#include "hf/net/objective/evaluator.hpp"

namespace hf {
namespace {

/// The leading columns of each node that serve as features. A leverage costs the square of their number, so
/// wide nodes give only some: a layer's units are alike, and the calibration makes up for the rest.
std::vector<Source> feature_sources(const Layout& layout) {
  constexpr Index most_features = 255;
  std::vector<Source> sources = layout.layers().back()->sources;
  if (std::ranges::count(sources, input_node, &Source::node) == 0)
    sources.push_back({input_node, 0, layout.inputs()});
  std::ranges::stable_sort(sources, {}, &Source::width);
  Index first = 0;
  for (Index left = std::ssize(sources); Source & source : sources) {
    source = {source.node, first, std::min(source.width, (most_features - first) / left--)};
    first += source.width;
  }
  return sources;
}

/// With a 1 for the bias.
Index feature_count(const std::vector<Source>& sources) {
  return sources.back().first + sources.back().width + 1;
}

Matrix features_of(const Network& network, const ConstView& inputs) {
  const NetworkState& net = state_of(network);
  const std::vector<Source> sources = feature_sources(net.layout);
  Matrix features(inputs.rows, feature_count(sources));
  for (Index row = 0; row < features.rows(); ++row) features(row, features.cols() - 1) = 1;
  const PlannedCases rows(net.handle, net.layout, {.data = {inputs}, .has_only_inputs = true});
  sweep_forward(net.layout, net.parameters, rows.cases,
                [&](const Rows& chunk, Index first, const Activations& values) {
                  for (const auto& [node, col, width] : sources) {
                    copy_out(net.backend, values[node].slice_cols(0, width),
                             View(&features(first, col), chunk.count(), width, features.cols(), 1));
                  }
                });
  return features;
}

/// Few enough that their features stay in the cache.
constexpr Index feature_rows = 1024;

std::vector<Interval> feature_blocks(const TableRows& rows, Index count) {
  return cut({0, count}, std::min(rows.encoder.blocks({0, count}).front().count, feature_rows));
}

/// F'F, from a sample of the rows if they are many.
Matrix last_layer_curvature(const Network& network, const TableRows& training) {
  constexpr Index most_rows = 16384;
  const std::vector<Index> positions = training.sample_positions(most_rows);
  const Index order = feature_count(feature_sources(state_of(network).layout));
  Matrix curvature(order, order);
  for (const Interval block : feature_blocks(training, std::ssize(positions))) {
    const Encoded rows = training.encode({positions.begin() + block.first, positions.begin() + block.end()});
    Matrix features = features_of(network, rows.inputs);
    for (Index row = 0; row < block.count; ++row) {
      for (double& feature : row_of(features, row)) feature *= std::sqrt(rows.training_weight(row));
    }
    add_gram_matrix(features,
                    static_cast<double>(training.rows.count()) / static_cast<double>(positions.size()),
                    curvature);
  }
  return curvature;
}

/// For a net that nothing was held out from: its outputs on some of its own rows.
HeldOut own_outputs(const Network& network, const TableRows& training) {
  HeldOut own;
  const std::vector<Index> positions = training.sample_positions(HeldOut::most_cases / 4);
  const Encoded rows = training.encode(positions);
  const Matrix outputs = network.predict(rows.inputs);
  own.cases.assign(positions.begin(), positions.end());
  for (Index row = 0; row < outputs.rows(); ++row) own.weights.push_back(rows.training_weight(row));
  own.outputs.assign(outputs.begin(), outputs.end());
  own.targets.assign(rows.targets.begin(), rows.targets.end());
  return own;
}

// The prior on the last weights is the one under which a typical row's output has the targets' variance, 1.
// The decay is the noise variance over that prior's.
Matrix whitener_for(Matrix curvature, const HeldOut& errors, Index rows) {
  double trace = 0, squares = 0, count = 0;
  for (Index k = 0; k < curvature.rows(); ++k) trace += curvature(k, k);
  for (std::size_t k = 0; k < errors.outputs.size(); ++k) {
    if (std::isnan(errors.targets[k])) continue;
    const double weight = errors.weights[k * errors.weights.size() / errors.outputs.size()];
    squares += weight * std::pow(errors.outputs[k] - errors.targets[k], 2);
    count += weight;
  }
  constexpr double rounding = 1e-12;
  const double decay = trace * std::max(squares / count / static_cast<double>(rows), rounding);
  for (Index k = 0; k < curvature.rows(); ++k) curvature(k, k) += decay;
  return inverse_cholesky_factor(curvature);
}

}  // namespace

std::string digest_of(const Network& network) {
  const std::vector<double> flat = network.parameters();
  return fmt::format("{:08x}",
                     crc32_z(0, reinterpret_cast<const Bytef*>(flat.data()), flat.size() * sizeof(double)));
}

bool ErrorBars::fit(const Network& network) const {
  const Layout& layout = state_of(network).layout;
  const auto suits = [&](const Extrapolation& each) {
    return each.input >= 0 && each.input < layout.inputs() && each.edges.size() >= 2 &&
           each.slope_deviations.size() == targets.size();
  };
  return digest == digest_of(network) &&
         whitener.rows() == (layout.is_recurrent() ? 0 : feature_count(feature_sources(layout))) &&
         whitener.cols() == whitener.rows() && std::ssize(targets) == layout.outputs() &&
         std::ranges::all_of(extrapolations, suits);
}

std::vector<double> ErrorBars::leverages(const Network& network, const Matrix& inputs) const {
  std::vector<double> all;
  for (const Interval block : cut({0, inputs.rows()}, feature_rows)) {
    const Matrix features = features_of(network, slice_rows(ConstView(inputs), block.first, block.count));
    std::ranges::copy(squared_row_norms(features, whitener), std::back_inserter(all));
  }
  return all;
}

void ErrorBars::write_deviations(const Network& network, const Matrix& inputs, const double* predictions,
                                 double* deviations) const {
  for (Index row = 0; const double leverage : leverages(network, inputs)) {
    for (std::size_t k = 0; k < targets.size(); ++k)
      deviations[k] = targets[k].deviation(*predictions++, leverage);
    for (const Extrapolation& each : extrapolations) {
      const double distance = each.distance(inputs(row, each.input));
      for (std::size_t k = 0; distance > 0 && k < targets.size(); ++k)
        deviations[k] = std::hypot(deviations[k], distance * each.slope_deviations[k]);
    }
    deviations += targets.size();
    ++row;
  }
}

std::optional<ErrorBars> make_error_bars(const Network& network, const TableRows& training,
                                         const TableRows& scored, const HeldOut& held_out,
                                         bool has_seen_those) {
  const bool is_held_out = held_out.count() > 0;
  if (!is_held_out && 2 * network.parameter_count() > training.rows.count()) return std::nullopt;
  const HeldOut errors = is_held_out ? held_out : own_outputs(network, training);
  ErrorBars bars{digest_of(network),
                 whitener_for(last_layer_curvature(network, training), errors, training.rows.count()),
                 {}};
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (!std::ranges::all_of(bars.whitener, is_finite)) return std::nullopt;

  std::vector<double> leverages;
  for (const Interval block : feature_blocks(training, errors.count())) {
    const Encoded rows =
        (is_held_out ? scored : training)
            .encode({errors.cases.begin() + block.first, errors.cases.begin() + block.end()});
    std::ranges::copy(bars.leverages(network, rows.inputs), std::back_inserter(leverages));
  }
  const Index outputs = std::ssize(errors.outputs) / errors.count();
  for (Index target = 0; target < outputs; ++target) {
    std::vector<HeldOutError> known;
    for (Index row = 0; row < errors.count(); ++row) {
      // Leaving a training row out would divide both its error and its leverage h by 1 - h.
      const double left =
          is_held_out && !has_seen_those ? 1 : std::max(1 - errors.weights[row] * leverages[row], 1e-3);
      const double prediction = errors.outputs[row * outputs + target],
                   error = errors.targets[row * outputs + target] - prediction;
      if (std::isfinite(error) && errors.weights[row] > 0)
        known.push_back(
            {prediction, is_held_out ? error : error / left, leverages[row] / left, errors.weights[row]});
    }
    // Of a target that was never scored, only its own spread is known.
    if (known.empty()) known.push_back({.error = 1});
    bars.targets.push_back(calibrate(known));
  }
  const Index most_rows = std::max<Index>((Index{1} << 19) / training.encoder.input_cols(), 100);
  bars.extrapolations =
      extrapolations_of(network, training.encode(training.sample_positions(most_rows)).inputs);
  return bars;
}

}  // namespace hf
