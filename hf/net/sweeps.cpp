#include "hf/net/sweeps.hpp"

#include <algorithm>

#include "hf/core/mlp_lowering.hpp"
#include "hf/net/closed_loop.hpp"

namespace hf {

op::Mlp Sweeps::as_mlp() const {
  op::Mlp net{layout.mlp_layers(), parameters, trace.inputs.rows, {}};
  for (const LayerRoom& layer : trace.values.layers) net.outputs.push_back(layer.outputs);
  return net;
}

ActivationStep Sweeps::activation(Node layer, Stretch at) const {
  const ActivationRule& rule = layout.layers()[layer].activation;
  const LayerTrace& own = trace.layers[layer];
  return {backend, rule, at.of(trace.values[layer]),
          rule.is_elementwise() ? at.of(own.slopes) : at.of_stack(own.slopes), at.of(own.bends)};
}

RecurrentLayer Sweeps::recurrent(Node layer, const NetRoom& room) const {
  return {backend, layout.layers()[layer], parameters, trace.inputs, trace.layers[layer], room.layers[layer]};
}

void Sweeps::forward(Keep keep) const {
  const bool writes_slopes =
      keep == Keep::everything && std::ranges::any_of(trace.layers, [](const LayerTrace& layer) {
        return static_cast<bool>(layer.slopes);
      });
  if (layout.is_mlp() && !writes_slopes)
    return backend.run(op::MlpForward{as_mlp(), keep != Keep::last_outputs});
  if (keep == Keep::everything) return forward_by_layers();
  Sweeps{backend, layout, parameters, trace.without_slopes()}.forward_by_layers();
}

void Sweeps::forward_by_layers() const {
  const NetRoom& values = trace.values;
  const std::vector<Node>& order = layout.graph().order();
  if (layout.has_plant()) backend.run(op::Copy{trace.inputs.rows, values.plant_inputs});
  for (const Node k : order) {
    if (is_recurrent(k)) recurrent(k, values).begin_forward();
  }
  for (Stretch at{0, stretches()}; at.number < at.count; ++at.number) {
    const ClosedLoop loop{backend, trace, values, at};
    if (at.number > 0) loop.take_state();
    for (const Node k : order) {
      connections(k, at).forward(parameters, values, trace.layers[k].inputs, values.layers[k].sums);
      is_recurrent(k) ? recurrent(k, values).scan(Sweep::forward, at)
                      : activation(k, at).forward(layout.layers()[k].row(parameters));
    }
    if (layout.has_plant()) loop.forward();
  }
  for (const Node k : order) {
    if (is_recurrent(k)) recurrent(k, values).end_forward();
  }
}

// The sums change by x dW' + db + dx W'. The first term needs no other layer or step, so it is one product.
void Sweeps::tangent(const Tensor& direction, const NetRoom& d) const {
  const std::vector<Node>& order = layout.graph().order();
  if (layout.has_plant()) backend.run(op::Fill{d.plant_inputs, 0});
  for (const Node k : order) {
    backend.run(
        apply_weights(trace.layers[k].inputs, layout.layers()[k].matrix(direction), d.layers[k].sums));
    if (is_recurrent(k)) recurrent(k, d).begin_tangent(direction);
  }
  for (Stretch at{0, stretches()}; at.number < at.count; ++at.number) {
    const ClosedLoop loop{backend, trace, d, at};
    if (at.number > 0) is_cut_before(at) ? forget_states(d) : loop.take_state();
    for (const Node k : order) {
      connections(k, at).tangent(parameters, d, d.layers[k].sums);
      is_recurrent(k) ? recurrent(k, d).scan(Sweep::tangent, at, truncation)
                      : activation(k, at).tangent(at.of(d[k]), layout.layers()[k].row(direction));
    }
    if (layout.has_plant()) loop.tangent();
  }
}

void Sweeps::adjoint(const NetRoom& d, const Reached& seeded) const {
  if (layout.has_plant()) backend.run(op::Fill{d.plant_inputs, 0});
  forget_states(d);
  for (Stretch at{stretches() - 1, stretches()}; at.number >= 0; --at.number) {
    const ClosedLoop loop{backend, trace, d, at};
    Reached reached = seeded;
    if (layout.has_plant()) loop.adjoint(reached);
    for (const Node k : layout.graph().reverse_order()) {
      is_recurrent(k) ? recurrent(k, d).scan(Sweep::adjoint, at, truncation)
                      : activation(k, at).adjoint(at.of(d[k]));
      connections(k, at).adjoint(parameters, d.layers[k].sums, d, reached);
    }
    if (at.number > 0) is_cut_before(at) ? forget_states(d) : loop.return_state();
  }
}

void Sweeps::forget_states(const NetRoom& d) const {
  for (const Node k : layout.graph().order()) {
    if (is_recurrent(k)) backend.run(op::Fill{d.layers[k].state, 0});
  }
}

void Sweeps::collect(const NetRoom& d, double factor, const op::Out& result) const {
  for (const Node k : layout.graph().order()) {
    connections(k).collect(d.layers[k].sums, trace.layers[k].inputs, factor, result);
    if (is_recurrent(k)) recurrent(k, d).collect(factor, result);
  }
}

// A row's gradient for one weight is delta * x, so its square is delta^2 * x^2.
void Sweeps::collect_squares(const NetRoom& d, const Tensor& room, double factor,
                             const op::Out& result) const {
  const auto square = [&](const Tensor& values, const Tensor& target) {
    backend.run(op::Multiply{values, values, target});
    return target;
  };
  for (const Node k : layout.graph().order()) {
    const Tensor &x = trace.layers[k].inputs, &deltas = d.layers[k].sums;
    connections(k).collect(square(deltas, deltas),
                           square(x, room.carve(0, x.rows, x.cols, padded_stride(x.cols, x.dtype))), factor,
                           result);
    if (!is_recurrent(k)) continue;
    square(d.layers[k].state, d.layers[k].state);
    recurrent(k, d).collect(factor, result);
  }
}

bool is_hidden_state(const Layout& layout, Node layer) {
  return layer != layout.last_layer() && layout.layers()[layer].is_recurrent();
}

}  // namespace hf
