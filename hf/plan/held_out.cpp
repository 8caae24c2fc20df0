#include "hf/plan/held_out.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "hf/net/layer/host_rows.hpp"
#include "hf/net/objective/evaluator.hpp"

namespace hf {
namespace {

/// The same folds, with each group as one case.
Folds of_groups(const Folds& folds) {
  if (!folds.groups) return folds;
  const Index count = std::ranges::max(*folds.groups) + 1;
  return {count, std::min(share_of(count, static_cast<double>(folds.size) / static_cast<double>(folds.cases)),
                          count - 1)};
}

double cross_entropy(std::span<const double> logits, double label) {
  const double largest = std::ranges::max(logits);
  double sum = 0;
  for (const double logit : logits) sum += std::exp(logit - largest);
  return std::log(sum) + largest - logits[static_cast<std::size_t>(label)];
}

/// Weighted, for each case.
std::vector<double> losses_of(const HeldOut& held_out, const LossRule& loss, bool takes_root) {
  const std::size_t width = held_out.outputs.size() / held_out.cases.size();
  std::vector<double> losses(held_out.count());
  if (loss.kind == LossKind::softmax) {
    for (std::size_t k = 0; k < losses.size(); ++k)
      losses[k] = cross_entropy(std::span(held_out.outputs).subspan(k * width, width), held_out.targets[k]);
  } else {
    formula::with_formula<double>(PointwiseLossRule{loss.formula, loss.delta}, [&](const auto& terms) {
      for (std::size_t k = 0; k < held_out.outputs.size(); ++k)
        losses[k / width] += formula::masked_terms(terms, held_out.outputs[k], held_out.targets[k]).value;
    });
  }
  for (std::size_t k = 0; k < losses.size(); ++k)
    losses[k] = held_out.weights[k] * (takes_root ? std::sqrt(losses[k]) : losses[k]);
  return losses;
}

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace

Index Folds::count() const {
  const Folds dealt = of_groups(*this);
  return dealt.cases / dealt.size;
}

Selection Folds::operator[](Index fold) const {
  const Folds dealt = of_groups(*this);
  Selection rest(dealt.cases), drawn;
  for (Index earlier = 0; earlier <= fold; ++earlier) {
    if (earlier > 0) rest = rest.at(drawn.others());
    drawn = Random(seed, Random::Use::validation_split, earlier).select(dealt.size, rest.count());
  }
  drawn = rest.at(drawn);
  if (!groups) return drawn;
  std::vector<std::uint64_t> marks = Selection::blank_marks(cases);
  for (Index k = 0; k < cases; ++k) {
    if (drawn.positions_in({(*groups)[k], 1}).count > 0) Selection::mark(marks, k);
  }
  return {std::move(marks), cases};
}

void HeldOut::append(const HeldOut& more) {
  for (const auto part : {&HeldOut::cases, &HeldOut::weights, &HeldOut::outputs, &HeldOut::targets})
    (this->*part).insert((this->*part).end(), (more.*part).begin(), (more.*part).end());
}

HeldOut predict_held_out(const NetworkState& net, const CaseSet& cases) {
  constexpr Index most_outputs = Index{1} << 20;
  const Index spacing = ceil_div(
      cases.count(), std::clamp<Index>(most_outputs / net.layout.outputs(), 100, HeldOut::most_cases));
  HeldOut own;
  sweep_forward(net.layout, net.parameters, cases,
                [&](const Rows& rows, Index first, const Activations& all) {
                  const TargetRows& right = rows.targets.front();
                  for (const Interval block : host_blocks(rows.count(), net.layout.outputs())) {
                    Matrix outputs = read_block(net.backend, all[net.layout.last_layer()], block),
                           targets = read_block(net.backend, right.values, block);
                    const Matrix weights = read_block(net.backend, right.weights, block);
                    for (Index row = 0; row < block.count; ++row) {
                      const Index number = first + block.first + row;
                      if (number % spacing != 0) continue;
                      own.cases.push_back(static_cast<double>(number));
                      own.weights.push_back(right.weights ? weights(row, 0) : 1);
                      std::ranges::copy(row_of(outputs, row), std::back_inserter(own.outputs));
                      std::ranges::copy(row_of(targets, row), std::back_inserter(own.targets));
                    }
                  }
                });
  for (std::vector<double>* part : {&own.cases, &own.weights, &own.outputs, &own.targets})
    *part = cases.ranks().concatenate(*part);
  return own;
}

double mean_loss_of(const HeldOut& held_out, const LossRule& loss) {
  return mean_of(losses_of(held_out, loss, false));
}

double score_of(const HeldOut& held_out, const LossRule& loss) {
  const bool takes_root = !loss.takes_logits();
  return std::pow(mean_of(losses_of(held_out, loss, takes_root)), takes_root ? 2 : 1);
}

Gain gain_between(const HeldOut& before, const HeldOut& after, const LossRule& loss) {
  const bool takes_root = !loss.takes_logits();
  std::vector<double> gains = losses_of(before, loss, takes_root);
  const std::vector<double> later = losses_of(after, loss, takes_root);
  std::ranges::transform(gains, later, gains.begin(), std::minus());
  const double gain = mean_of(gains);
  for (double& each : gains) each = std::pow(each - gain, 2);
  const double error = std::sqrt(mean_of(gains) / static_cast<double>(gains.size()));
  const double factor = (takes_root ? 2 : 1) / mean_of(later);
  return {factor * gain, factor * error};
}

// The factor's logarithm has a standard normal prior, so that a few cases do not move it far.
double calibrate_logits(HeldOut& held_out, const LossRule& loss) {
  const auto scaled = [&](double log_factor) {
    HeldOut copy = held_out;
    for (double& logit : copy.outputs) logit *= std::exp(log_factor);
    return copy;
  };
  const double mean_weight = mean_of(held_out.weights);
  const auto cost = [&](double log_factor) {
    return static_cast<double>(held_out.count()) * mean_loss_of(scaled(log_factor), loss) / mean_weight +
           log_factor * log_factor / 2;
  };
  double best = 0, least = cost(0);
  for (const double step : {1.0, 0.25, 0.0625}) {
    for (const double direction : {-step, step}) {
      while (cost(best + direction) < least) least = cost(best += direction);
    }
  }
  held_out = scaled(best);
  return std::exp(best);
}

HeldOut mix(std::span<const HeldOut> nets, std::span<const double> shares) {
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  HeldOut mean = nets.front();
  std::ranges::fill(mean.outputs, 0);
  for (std::size_t net = 0; net < nets.size(); ++net) {
    for (std::size_t k = 0; shares[net] > 0 && k < mean.outputs.size(); ++k)
      mean.outputs[k] += shares[net] / total * nets[net].outputs[k];
  }
  return mean;
}

// Falling back on the linear net unless the ensemble wins by a standard error gained as much on small noisy
// lines as it lost on small noisy curves.
std::vector<double> select_ensemble(std::span<const HeldOut> nets, const LossRule& loss, Index places) {
  if (nets.size() == 1) return {static_cast<double>(places)};
  constexpr Index fewest_to_exclude = 1000;
  const Index first_places = nets.front().count() < fewest_to_exclude ? 1 : 0;
  std::vector<double> counts(nets.size(), static_cast<double>(first_places)), losses(nets.size());
  for (Index place = first_places * std::ssize(nets); place < places; ++place) {
    for (std::size_t net = 0; net < nets.size(); ++net) {
      ++counts[net];
      losses[net] = score_of(mix(nets, counts), loss);
      --counts[net];
    }
    ++counts[std::ranges::min_element(losses) - losses.begin()];
  }
  return counts;
}

}  // namespace hf
