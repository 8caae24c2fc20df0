#include "hf/net/sweep/sweeps.hpp"

#include <algorithm>

#include "hf/core/backend/lowering.hpp"
#include "hf/net/sweep/closed_loop.hpp"

namespace hf {

void Connections::forward(const Tensor& parameters, const Activations& values, const Tensor& inputs,
                          const Tensor& sums) const {
  if (layer.joins_inputs()) {
    for (const Source& source : layer.sources)
      backend.run(op::Copy{at.of(values[source.node]), layer.columns_of(source, at.of(inputs))});
  }
  backend.run(apply_weights(layer.input_side(at.of(inputs)), layer.input_side(layer.matrix(parameters)),
                            at.of(sums)));
  add_addends(values, sums);
}

void Connections::tangent(const Tensor& parameters, const Activations& d, const Tensor& sums) const {
  for (const Source& source : layer.sources) {
    if (!d[source.node]) continue;
    backend.run(
        apply_weights(at.of(d[source.node]), layer.weights_of(source, parameters), op::add_to(at.of(sums))));
  }
  add_addends(d, sums);
}

void Connections::add_addends(const Activations& values, const Tensor& sums) const {
  for (const Node addend : layer.addends) {
    if (values[addend]) backend.run(op::Copy{at.of(values[addend]), op::add_to(at.of(sums))});
  }
}

void Connections::pass_to_sources(const Tensor& vector, const Tensor& deltas, const Activations& d,
                                  WrittenNodes& written) const {
  for (const Source& source : layer.sources) {
    if (!d[source.node]) continue;
    backend.run(op::MatMul{at.of(deltas), layer.weights_of(source, vector),
                           written.write(source.node, at.of(d[source.node]))});
  }
}

void Connections::adjoint(const Tensor& parameters, const Tensor& deltas, const Activations& d,
                          WrittenNodes& written) const {
  pass_to_sources(parameters, deltas, d, written);
  for (const Node addend : layer.addends) {
    if (d[addend]) backend.run(op::Copy{at.of(deltas), written.write(addend, at.of(d[addend]))});
  }
}

void Connections::collect(const Tensor& deltas, const Tensor& inputs, double factor,
                          const op::Out& result) const {
  const Tensor matrix = layer.matrix(result);
  backend.run(sum_outer_products(deltas, inputs, factor, {matrix, result.accumulate}));
  for (const Block& hole : layer.storage.holes) backend.run(op::Fill{hole.of(matrix), 0});
}

op::Mlp Sweeps::as_mlp() const {
  op::Mlp net{layout.mlp_layers(), parameters, trace.inputs.rows, {}};
  for (const LayerTrace& layer : trace.layers) {
    net.outputs.push_back(layer.outputs);
    net.slopes.push_back(layer.slopes);
  }
  return net;
}

void Sweeps::forward(Keep keep) const {
  const bool keeps_slopes = keep == Keep::everything;
  const auto has_second_derivatives = [](const LayerTrace& layer) { return layer.second_derivatives.data; };
  if (layout.is_mlp() && !(keeps_slopes && std::ranges::any_of(trace.layers, has_second_derivatives))) {
    op::MlpForward sweep{as_mlp(), keep != Keep::last_outputs};
    if (!keeps_slopes) sweep.net.slopes.clear();
    return backend.run(sweep);
  }
  if (keeps_slopes) return forward_by_layers();
  Sweeps{backend, layout, parameters, trace.without_slopes()}.forward_by_layers();
}

void Sweeps::forward_by_layers() const {
  const Activations& values = trace.values;
  if (layout.has_plant()) backend.run(op::Copy{trace.inputs.rows, values.plant_inputs});
  for (Stretch at{0, stretches()}; at.number < at.count; ++at.number) {
    const ClosedLoop loop{backend, trace, values, at};
    if (at.number > 0) loop.take_state();
    for (const Node k : layout.graph().order()) {
      connections(k, at).forward(parameters, values, trace.layers[k].inputs, values.layers[k].sums);
      layout.layer(k).forward(pass(k, values, at));
    }
    if (layout.has_plant()) loop.forward();
  }
}

// The sums change by x dW' + dx W'. The first term needs no other layer or step, so it is one product.
void Sweeps::tangent(const Tensor& direction, const Activations& d) const {
  if (layout.has_plant()) backend.run(op::Fill{d.plant_inputs, 0});
  for (const Node k : layout.graph().order())
    backend.run(apply_weights(trace.layers[k].inputs, layout.layer(k).matrix(direction), d.layers[k].sums));
  for (Stretch at{0, stretches()}; at.number < at.count; ++at.number) {
    const ClosedLoop loop{backend, trace, d, at};
    if (at.number > 0) is_cut_before(at) ? forget_states(d) : loop.take_state();
    for (const Node k : layout.graph().order()) {
      connections(k, at).tangent(parameters, d, d.layers[k].sums);
      layout.layer(k).tangent(pass(k, d, at), direction);
    }
    if (layout.has_plant()) loop.tangent();
  }
}

void Sweeps::adjoint(const Activations& d, const WrittenNodes& seeded) const {
  if (layout.has_plant()) backend.run(op::Fill{d.plant_inputs, 0});
  forget_states(d);
  for (Stretch at{stretches() - 1, stretches()}; at.number >= 0; --at.number) {
    const ClosedLoop loop{backend, trace, d, at};
    WrittenNodes written = seeded;
    if (layout.has_plant()) loop.adjoint(written);
    for (const Node k : layout.graph().reverse_order()) {
      layout.layer(k).adjoint(pass(k, d, at));
      connections(k, at).adjoint(parameters, d.layers[k].sums, d, written);
    }
    if (at.number > 0) is_cut_before(at) ? forget_states(d) : loop.return_state();
  }
}

void Sweeps::forget_states(const Activations& d) const {
  for (const LayerActivations& layer : d.layers) {
    if (layer.state.size() > 0) backend.run(op::Fill{layer.state, 0});
  }
}

void Sweeps::collect(const Activations& d, double factor, const op::Out& result) const {
  for (const Node k : layout.graph().order()) {
    connections(k).collect(d.layers[k].sums, trace.layers[k].inputs, factor, result);
    layout.layer(k).collect_units(pass(k, d), factor, result);
  }
}

// A row's gradient for one weight is delta * x, so its square is delta^2 * x^2.
void Sweeps::collect_squares(const Activations& d, const Tensor& scratch, double factor,
                             const op::Out& result) const {
  const auto square = [&](const Tensor& values, const Tensor& target) {
    if (values.size() > 0) backend.run(op::Multiply{values, values, target});
    return target;
  };
  for (const Node k : layout.graph().order()) {
    const Tensor &x = trace.layers[k].inputs, &deltas = d.layers[k].sums;
    connections(k).collect(square(deltas, deltas),
                           square(x, scratch.carve(0, x.rows, x.cols, padded_stride(x.cols, x.dtype))),
                           factor, result);
    const Tensor of_units = layout.layer(k).unit_derivatives(pass(k, d));
    if (of_units.data != deltas.data) square(of_units, of_units);
    layout.layer(k).collect_units(pass(k, d), factor, result);
  }
}

bool is_hidden_state(const Layout& layout, Node layer) {
  return layer != layout.last_layer() && layout.layer(layer).is_recurrent();
}

}  // namespace hf
