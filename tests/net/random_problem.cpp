#include "tests/net/random_problem.hpp"

#include <algorithm>
#include <set>

#include "tests/net/custom_parts.hpp"

namespace hf::test {

RandomProblem::RandomProblem(std::uint64_t seed) : seed_(seed), random_(seed, Random::Use::probes) {
  const bool may_recur = one_in(2), is_closed = one_in(4);
  const Index steps = may_recur || is_closed ? 2 + random_.below(3) : 1;
  rows_ = 5 * steps;
  architecture.inputs = 2 + random_.below(2);
  for (Index count = 1 + random_.below(5); count > 0; --count) add_layer(may_recur);
  if (is_closed) {
    const Index hidden = random_.below(2);
    data.plant = tangled_plant(hidden + 1 + random_.below(2), hidden);
  }
  std::vector<Layer>& layers = architecture.layers;
  architecture.loss = any_loss(is_closed ? nullptr : &layers.back());
  std::set<std::string> used{layers.back().name};
  for (const Layer& layer : layers) {
    used.insert(layer.from.begin(), layer.from.end());
    used.insert(layer.adds.begin(), layer.adds.end());
  }
  for (const Layer& layer : layers) {
    if (!used.contains(layer.name) || one_in(5)) add_term(layer);
  }
  if (one_in(2)) std::reverse(layers.begin(), layers.end() - 1);
  add_data(steps);
}

Network RandomProblem::network(const BackendHandle& backend, DType dtype) const {
  Network net(backend, architecture, {.dtype = dtype, .seed = seed_, .initialization = {.scale = 0.7}});
  std::vector<double> flat = net.parameters();
  Random random(seed_, Random::Use::probes, 1);
  for (double& parameter : flat) parameter += 0.1 * random.normal();
  net.set_parameters(flat);
  return net;
}

Index RandomProblem::width_of(const std::string& name) const {
  return name == "input" ? architecture.inputs
                         : std::ranges::find(architecture.layers, name, &Layer::name)->width;
}

void RandomProblem::add_layer(bool may_recur) {
  std::vector<std::string> earlier{"input"};
  for (const Layer& layer : architecture.layers) earlier.push_back(layer.name);
  Layer layer{.width = 1 + random_.below(4), .name = "n" + std::to_string(earlier.size())};
  std::vector<Activation> activations{linear(),
                                      linear(),
                                      tanh(),
                                      logistic(),
                                      relu(),
                                      gaussian(),
                                      softplus(),
                                      sine(),
                                      silu(),
                                      gelu(),
                                      soft_lif({.sigma = 0.3}),
                                      snake()};
  if (may_recur && one_in(2)) {
    layer.cell = any_of<Cell>({Cell::elman, Cell::elman, Cell::leaky, Cell::gru, Cell::lstm});
    layer.learns_initial_state = one_in(2);
  } else {
    activations.insert(activations.end(), 2, gated_ring());
    if (layer.width > 1) activations.insert(activations.end(), 2, softmax());
  }
  if (layer.cell == Cell::leaky) layer.time_constants = {2.5};
  const bool has_gates = layer.cell == Cell::gru || layer.cell == Cell::lstm;
  layer.activation = has_gates ? tanh() : any_of(activations);
  std::ranges::reverse(earlier);
  for (const std::string& name : earlier) {
    if (one_in(2)) layer.from.push_back(name);
    if (!has_gates && width_of(name) == layer.width && one_in(2)) layer.adds.push_back(name);
  }
  if (layer.from.empty()) layer.from = {earlier.front()};
  architecture.layers.push_back(layer);
}

Loss RandomProblem::any_loss(const Layer* layer) {
  if (layer != nullptr && layer->activation == linear() && one_in(2))
    return layer->width > 1 && !one_in(3) ? softmax_loss() : logistic_loss();
  return any_of<Loss>(
      {squared_loss(), squared_loss(), huber_loss(0.5), absolute_loss(), cauchy_loss(), radial_loss()});
}

void RandomProblem::add_term(const Layer& layer) {
  LossTerm term{layer.name, any_loss(&layer), 0.2 + random_.uniform()};
  const bool shares_targets = &layer == &architecture.layers.back() && data.plant.states == 0;
  if (shares_targets && term.loss != architecture.loss) term.loss = huber_loss(0.3);
  if (term.loss != softmax_loss() && (one_in(2) || (shares_targets && architecture.loss == softmax_loss()))) {
    term.level = 0.1 + 0.8 * random_.uniform();
  } else if (!shares_targets) {
    data.layer_targets.push_back({layer.name, targets_for(term.loss, layer.width)});
  }
  architecture.terms.push_back(term);
}

ConstView RandomProblem::matrix(Index rows, Index cols, double low, double high) {
  Matrix& values = matrices_.emplace_back(rows, cols);
  std::ranges::generate(values, [&] { return low + (high - low) * random_.uniform(); });
  return values;
}

ConstView RandomProblem::targets_for(const Loss& loss, Index width) {
  const bool are_labels = loss == softmax_loss() && one_in(2);
  const bool are_chances = loss == softmax_loss() || loss == logistic_loss();
  const ConstView view = are_labels    ? matrix(rows_, 1, 0, static_cast<double>(width))
                         : are_chances ? matrix(rows_, width, 0, 1)
                                       : matrix(rows_, width, -2, 2);
  for (double& target : matrices_.back()) target = are_labels ? std::floor(target) : target;
  if (one_in(2)) matrices_.back()(1, 0) = NAN;
  return view;
}

void RandomProblem::add_data(Index steps) {
  const Index outputs = data.plant.states > 0 ? data.plant.states : architecture.layers.back().width;
  data.steps = steps;
  data.inputs = matrix(rows_, data.plant.hidden + architecture.inputs, -1, 1);
  data.targets = targets_for(architecture.loss, outputs);
  if (one_in(3)) data.weights = matrix(rows_, 1, 0, 2);
  if (one_in(3) && architecture.loss != radial_loss())
    data.output_weights = matrix(one_in(2) ? 1 : rows_, outputs, 0.1, 2);
  if (steps > 1 && one_in(3)) data.warm_up = 1;
  if (steps > 1 && data.plant.states == 0 && one_in(2)) {
    const auto all = static_cast<double>(steps);
    data.lengths = matrices_.emplace_back(Matrix{{all, 1, all, all - 1, all}});
  }
}

}  // namespace hf::test
