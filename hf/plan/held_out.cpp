#include "hf/plan/held_out.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "hf/net/layer/host_rows.hpp"
#include "hf/net/objective/evaluator.hpp"

namespace hf {
namespace {

double cross_entropy(std::span<const double> logits, double label) {
  const double largest = std::ranges::max(logits);
  double sum = 0;
  for (const double logit : logits) sum += std::exp(logit - largest);
  return std::log(sum) + largest - logits[static_cast<std::size_t>(label)];
}

}  // namespace

Selection Folds::operator[](Index fold) const {
  Selection rest(cases);
  for (Index earlier = 0;; ++earlier) {
    const Selection drawn = Random(seed, Random::Use::validation_split, earlier).select(size, rest.count());
    if (earlier == fold) return rest.at(drawn);
    rest = rest.at(drawn.others());
  }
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

std::vector<double> losses_of(const HeldOut& held_out, const LossRule& loss) {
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
  std::ranges::transform(losses, held_out.weights, losses.begin(), std::multiplies());
  return losses;
}

double mean_loss_of(const HeldOut& held_out, const LossRule& loss) {
  const std::vector<double> losses = losses_of(held_out, loss);
  return std::accumulate(losses.begin(), losses.end(), 0.0) / static_cast<double>(losses.size());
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

std::vector<double> select_ensemble(std::span<const HeldOut> nets, const LossRule& loss, Index places) {
  if (nets.size() == 1) return {static_cast<double>(places)};
  std::vector<double> counts(nets.size()), losses(nets.size());
  for (Index place = 0; place < places; ++place) {
    for (std::size_t net = 0; net < nets.size(); ++net) {
      ++counts[net];
      losses[net] = mean_loss_of(mix(nets, counts), loss);
      --counts[net];
    }
    ++counts[std::ranges::min_element(losses) - losses.begin()];
  }
  return counts;
}

}  // namespace hf
