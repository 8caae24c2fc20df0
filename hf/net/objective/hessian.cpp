#include "hf/net/objective/hessian.hpp"

#include <cmath>

#include <fmt/core.h>

#include "hf/core/backend/lowering.hpp"
#include "hf/net/objective/evaluator.hpp"
#include "hf/solver/linear/linear_operator.hpp"

namespace hf {
namespace {

std::string obstacle_in(const Layout& layout) {
  if (layout.has_memory()) return "it is for feed-forward nets, without a plant";
  for (const Node k : layout.graph().order()) {
    if (!layout.layer(k).is_dense()) return layout.graph().label_of(k) + " is not a dense layer";
    const ActivationRule& activation = layout.layer(k).activation;
    if (activation.form != ActivationRule::Form::custom_layer) continue;
    return fmt::format("the activation '{}' of {} gives only its Jacobian", activation.name,
                       layout.graph().label_of(k));
  }
  return {};
}

}  // namespace

Hessian::Memory::Memory(Backend& backend, const Layout& layout, Index rows)
    : trace(backend, layout, rows, 1, Slopes::with_second_derivatives), head(backend, layout, rows) {
  constexpr int buffer_count = 5;
  for (int k = 0; k < buffer_count; ++k) buffers.emplace_back(backend, layout, rows, 1);
}

// Its trace and five buffers take at most the memory of five sweeps.
Hessian::Hessian(const Layout& layout, const CaseSet& cases, MemoryPlan plan, const Tensor& parameters)
    : backend_(cases.origin()->backend),
      layout_(layout),
      cases_(cases),
      parameters_(parameters),
      is_kept_(cases.kept() != nullptr && plan.take_for_sweeps(5 * cases.most_rows())),
      chunk_rows_(is_kept_ ? cases.most_rows() : ceil_div(chunk_rows_for(layout, cases), 5)),
      obstacle_(obstacle_in(layout)) {
  if (!obstacle_.empty()) return;
  memory_.emplace(backend_, layout, chunk_rows_);
  cases.for_each_chunk(chunk_rows_, [&](const Rows& rows, Index /*first_row*/) { linearize(rows); });
}

void Hessian::linearize(const Rows& rows) {
  trace_ = memory_->trace.over(rows.inputs);
  for (std::size_t k = 0;
       Activations * each : {&output_gradients_, &deltas_, &tangents_, &second_order_, &changes_})
    *each = memory_->buffers[k++].like(rows.inputs);
  const LossHead& head = memory_->head;
  const Buffer total(backend_, DType::f64, 1, 1);
  sweeps().forward(Keep::everything);
  head.score(trace_.values, rows, total, head.derivatives_of(0, output_gradients_));
  head.linearize(trace_.values, rows, LossCurvatureKind::exact, hessians_);
  WrittenNodes written = head.seed(output_gradients_);
  for (const Node k : layout_.graph().reverse_order()) {
    const ActivationStep activation = activation_of(k);
    backend_.run(op::Copy{output_gradients_[k], deltas_[k]});
    activation.adjoint(deltas_[k]);
    sweeps().connections(k).adjoint(parameters_, deltas_[k], output_gradients_, written);
    if (!activation.second_derivatives) continue;
    if (activation.rule.is_custom() && std::isnan(Vectors(backend_).dot(activation.second_derivatives, {}))) {
      obstacle_ = fmt::format("the activation '{}' of {} gives no second_derivative", activation.rule.name,
                              layout_.graph().label_of(k));
    }
    backend_.run(
        op::Multiply{activation.second_derivatives, output_gradients_[k], activation.second_derivatives});
  }
}

void Hessian::tangent(const Tensor& direction) const {
  for (const Node k : layout_.graph().order()) {
    const NetLayer& layer = layout_.layer(k);
    const ActivationStep activation = activation_of(k);
    backend_.run(apply_weights(trace_.layers[k].inputs, layer.matrix(direction), tangents_[k]));
    sweeps().connections(k).tangent(parameters_, tangents_, tangents_[k]);
    backend_.run(op::AddBias{tangents_[k], layer.unit_parameters(direction)});
    if (activation.second_derivatives)
      backend_.run(op::Multiply{tangents_[k], activation.second_derivatives, second_order_[k]});
    activation.tangent(tangents_[k], {});
    if (!layer.activation.is_elementwise()) softmax_second_order(k);
  }
}

// With the gradient g at the outputs, the deltas are p * g - p (p'g). For a fixed g they change by dp * g -
// dp (p'g) - p (dp'g). A row serves as a Jacobian of one row, which gives its dot product, or a multiple of
// it.
void Hessian::softmax_second_order(Node layer) const {
  const Tensor &p = trace_.values[layer], &dp = tangents_[layer], &g = output_gradients_[layer];
  const Tensor column = memory_->head.column(p.rows);
  backend_.run(op::Multiply{dp, g, second_order_[layer]});
  for (const auto& [scaled, dotted] : {std::pair(dp, p), std::pair(p, dp)}) {
    backend_.run(op::JacobianProduct{dotted, g, column});
    backend_.run(op::Scale{column, column, -1});
    backend_.run(op::JacobianProduct{scaled, column, op::add_to(second_order_[layer]), true});
  }
}

void Hessian::apply(const Tensor& vector, const Tensor& product) {
  backend_.run(op::Fill{product, 0});
  cases_.for_each_chunk(chunk_rows_, [&](const Rows& rows, Index /*first_row*/) {
    if (!is_kept_) linearize(rows);
    add_product(vector, product);
  });
  cases_.ranks().sum(backend_, product);
}

void Hessian::add_product(const Tensor& vector, const Tensor& product) {
  tangent(vector);
  const LossHead& head = memory_.value().head;
  head.multiply(hessians_, tangents_, changes_);
  WrittenNodes written = head.seed(changes_);
  for (const Node k : layout_.graph().reverse_order()) {
    const NetLayer& layer = layout_.layer(k);
    const Connections connections = sweeps().connections(k);
    activation_of(k).adjoint(changes_[k]);
    if (!layer.activation.is_linear()) backend_.run(op::Copy{second_order_[k], op::add_to(changes_[k])});
    connections.adjoint(parameters_, changes_[k], changes_, written);
    connections.pass_to_sources(vector, deltas_[k], changes_, written);
    connections.collect(changes_[k], trace_.layers[k].inputs, cases_.per_case(), op::add_to(product));
    layer.collect_units(sweeps().pass(k, changes_), cases_.per_case(), op::add_to(product));
    for (const Source& source : layer.sources) {
      if (source.node == input_node) continue;
      backend_.run(sum_outer_products(deltas_[k], tangents_[source.node], cases_.per_case(),
                                      op::add_to(layer.weights_of(source, product))));
    }
  }
}

}  // namespace hf
