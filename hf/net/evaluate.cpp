#include "hf/net/evaluate.hpp"

#include <cmath>

#include "hf/net/evaluator.hpp"
#include "hf/net/host_rows.hpp"
#include "hf/net/network_state.hpp"
#include "hf/net/upload.hpp"

namespace hf {
namespace {

/// Calls `visit(chunk, the net's values on it)` down the batch.
template <class Visit>
void sweep_forward(const NetworkState& net, const Layout& layout, const Batch& batch, Visit visit) {
  const Index chunk_rows = chunk_rows_for(net.backend, layout, batch, {});
  const Trace room(net.backend, layout, chunk_rows, batch.steps, Slopes::dropped);
  for (const Chunk chunk : chunks(batch.inputs.rows, chunk_rows)) {
    const TraceView trace = room.over(batch.rows().inputs.slice(chunk));
    Sweeps{net.backend, layout, net.parameters, trace}.forward(Keep::all_outputs);
    visit(chunk, trace.values);
  }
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

}  // namespace

double mean_loss(const Network& network, const Dataset& data) {
  const NetworkState& net = state_of(network);
  const Layout layout = net.layout.around(data.plant);
  return loss_on(net.backend, layout, net.parameters, upload(net.backend, layout, data, "data"));
}

double mean_output_loss(const Network& network, const Dataset& data) {
  const NetworkState& net = state_of(network);
  const Layout layout = net.layout.with_one_term(0);
  return loss_on(net.backend, layout, net.parameters, upload(net.backend, layout, data, "data"));
}

std::vector<double> loss_gradient(const Network& network, const Dataset& data) {
  const NetworkState& net = state_of(network);
  const Layout layout = net.layout.around(data.plant);
  const Batch batch = upload(net.backend, layout, data, "data");
  const Buffer gradient = layout.make_vector(net.backend);
  Evaluator(net.backend, layout, chunk_rows_for(net.backend, layout, batch, {}), batch.steps)
      .gradient(net.parameters, batch, gradient, {});
  return layout.read(net.backend, gradient);
}

double classification_error(const Network& network, const Dataset& data, std::string_view layer) {
  const NetworkState& net = state_of(network);
  require(!net.layout.around(data.plant).has_plant(), "a closed loop has no classes");
  const Node node = layer.empty() ? net.layout.last_layer()
                                  : net.layout.graph().find_layer(layer, "classification_error asks for");
  const std::vector<Term>& terms = net.layout.terms();
  const auto term = std::ranges::find_if(
      terms, [&](const Term& each) { return each.node == node && each.takes_targets(); });
  const auto given = std::ranges::find(data.layer_targets, layer, &LayerTargets::layer);
  require(term != terms.end() && (node == net.layout.last_layer() || given != data.layer_targets.end()),
          "{} has no loss with targets, so it has no classes", net.layout.graph().label_of(node));
  Dataset answers = data;
  if (node != net.layout.last_layer()) answers.targets = given->targets;
  answers.layer_targets.clear();
  answers.output_weights = {};
  const Layout layout = net.layout.with_one_term(term - terms.begin());
  const Batch batch = upload(net.backend, layout, answers, "data");
  const TargetBatch& known = batch.targets.front();
  require(known.values.cols == 1 || known.values.cols == layout.width_of(node),
          "classes need a column of targets for each of the {} outputs, or one of class numbers",
          layout.width_of(node));
  Tally tally;
  sweep_forward(net, layout, batch, [&](Chunk chunk, const NetRoom& values) {
    Matrix outputs = to_matrix(net.backend, values[node]);
    Matrix targets = read_block(net.backend, known.values, chunk);
    const Matrix weights = read_block(net.backend, known.weights, chunk);
    for (Index row = 0; row < chunk.rows; ++row)
      count_answers(layout.loss(), row_of(outputs, row), row_of(targets, row),
                    known.weights ? weights(row, 0) : 1, tally);
  });
  return tally.wrong / tally.all;
}

Matrix layer_outputs(const Network& network, const Dataset& data, std::string_view layer) {
  const NetworkState& net = state_of(network);
  const Layout layout = net.layout.around(data.plant);
  require(layer != plant_name || layout.has_plant(), "the data has no plant");
  const Node node =
      layer == plant_name ? plant_node : layout.graph().find_layer(layer, "layer_outputs asks for");
  const Batch batch = upload_inputs(net.backend, layout, data, "data");
  Matrix outputs(batch.inputs.rows, layout.width_of(node));
  sweep_forward(net, layout, batch, [&](Chunk chunk, const NetRoom& values) {
    copy_out(net.backend, values[node], slice_rows(View(outputs), chunk.first, chunk.rows));
  });
  return outputs;
}

}  // namespace hf
