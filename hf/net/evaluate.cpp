#include "hf/api/evaluate.hpp"

#include <cmath>

#include "hf/net/data/shard.hpp"
#include "hf/net/layer/host_rows.hpp"
#include "hf/net/network_state.hpp"
#include "hf/net/objective/evaluator.hpp"

namespace hf {
namespace {

double loss_of(const NetworkState& net, const Layout& layout, const Dataset& data,
               const Tensor& gradient = {}) {
  const PlannedCases known(net.handle, layout, {data});
  require_same_weights(known.cases, net.parameters);
  return loss_on(layout, net.parameters, known.cases, gradient);
}

/// The position of the first largest value that is not NaN, or -1.
Index most_likely(std::span<const double> values) {
  Index best = -1;
  for (Index k = 0; k < std::ssize(values); ++k) {
    if (best < 0 ? !std::isnan(values[k]) : values[k] > values[best]) best = k;
  }
  return best;
}

struct Tally {
  double wrong = 0, all = 0;

  void add(double weight, bool is_right) {
    wrong += is_right ? 0 : weight;
    all += weight;
  }
};

void count_answers(const LossRule& loss, std::span<const double> outputs, std::span<const double> targets,
                   double weight, Tally& tally) {
  for (const double target : targets) {
    require(targets.size() < outputs.size() || !(target < 0 || target > 1),
            "a target is {}, but those of classes must be from 0 to 1", target);
  }
  if (loss.kind != LossKind::logistic && outputs.size() > 1) {
    const Index target = targets.size() == 1 ? static_cast<Index>(targets[0]) : most_likely(targets);
    return tally.add(weight, most_likely(outputs) == target);
  }
  const double threshold = loss.takes_logits() ? 0 : 0.5;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (!std::isnan(targets[k]))
      tally.add(weight, targets[k] > 0.5 ? outputs[k] > threshold : outputs[k] <= threshold);
  }
}

double share_of_wrong_answers(const NetworkState& net, const Dataset& data, std::string_view layer) {
  require(!net.layout.around(data.plant).has_plant(), "a closed loop has no classes");
  const Node node = layer.empty() ? net.layout.last_layer()
                                  : net.layout.graph().find_layer(layer, "classification_error asks for");
  const std::vector<Term>& terms = net.layout.terms();
  const auto term = std::ranges::find_if(
      terms, [&](const Term& each) { return each.node == node && each.takes_targets(); });
  const auto given = std::ranges::find(data.layer_targets, layer, &LayerTargets::layer);
  require(term != terms.end() &&
              (node == net.layout.last_layer() || given != data.layer_targets.end() || data.inputs.rows == 0),
          "{} has no loss with targets, so it has no classes", net.layout.graph().label_of(node));
  Dataset answers = data;
  if (node != net.layout.last_layer() && given != data.layer_targets.end()) answers.targets = given->targets;
  answers.layer_targets.clear();
  answers.output_weights = {};
  const Layout layout = net.layout.with_one_term(term - terms.begin());
  const PlannedCases known(net.handle, layout, {answers});
  require_same_weights(known.cases, net.parameters);
  const Index cols = known.cases.origin()->form.parts[BatchForm::values(0)].cols;
  require(cols == 1 || cols == layout.width_of(node),
          "classes need a column of targets for each of the {} outputs, or one of class numbers",
          layout.width_of(node));
  Tally tally;
  sweep_forward(layout, net.parameters, known.cases,
                [&](const Rows& rows, Index /*first_row*/, const Activations& values) {
                  const TargetRows& right = rows.targets.front();
                  Matrix outputs = to_matrix(net.backend, values[node]),
                         targets = to_matrix(net.backend, right.values);
                  const Matrix weights = read_block(net.backend, right.weights, {0, rows.count()});
                  for (Index row = 0; row < rows.count(); ++row)
                    count_answers(layout.loss(), row_of(outputs, row), row_of(targets, row),
                                  right.weights ? weights(row, 0) : 1, tally);
                });
  const double wrong = known.cases.ranks().sum(tally.wrong);
  return wrong / known.cases.ranks().sum(tally.all);
}

}  // namespace

double mean_loss(const Network& network, const Dataset& data) {
  return Communicator::of(data.group).together([&] {
    const NetworkState& net = state_of(network);
    return loss_of(net, net.layout.around(data.plant), data);
  });
}

double mean_output_loss(const Network& network, const Dataset& data) {
  const NetworkState& net = state_of(network);
  return loss_of(net, net.layout.with_one_term(0), data);
}

std::vector<double> loss_gradient(const Network& network, const Dataset& data) {
  return Communicator::of(data.group).together([&] {
    const NetworkState& net = state_of(network);
    const Layout layout = net.layout.around(data.plant);
    const Buffer gradient = layout.make_vector(net.backend);
    loss_of(net, layout, data, gradient);
    return layout.read(net.backend, gradient);
  });
}

double classification_error(const Network& network, const Dataset& data, std::string_view layer) {
  return Communicator::of(data.group).together([&] {
    return share_of_wrong_answers(state_of(network), data, layer);
  });
}

Matrix layer_outputs(const Network& network, const Dataset& data, std::string_view layer) {
  const NetworkState& net = state_of(network);
  const Layout layout = net.layout.around(data.plant);
  require(layer != plant_name || layout.has_plant(), "the data has no plant");
  const Node node =
      layer == plant_name ? plant_node : layout.graph().find_layer(layer, "layer_outputs asks for");
  CaseSource own{.data = data, .has_only_inputs = true};
  own.data.group = {};
  const PlannedCases inputs(net.handle, layout, own);
  Matrix outputs(data.inputs.rows, layout.width_of(node));
  sweep_forward(layout, net.parameters, inputs.cases,
                [&](const Rows& rows, Index first_row, const Activations& values) {
                  copy_out(net.backend, values[node], slice_rows(View(outputs), first_row, rows.count()));
                });
  return outputs;
}

}  // namespace hf
