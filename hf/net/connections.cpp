#include "hf/net/connections.hpp"

#include "hf/core/mlp_lowering.hpp"

namespace hf {

void Connections::forward(const Tensor& parameters, const NetRoom& values, const Tensor& inputs,
                          const Tensor& sums) const {
  if (layer.joins_inputs()) {
    for (const Source& source : layer.sources)
      backend.run(op::Copy{at.of(values[source.node]), layer.columns_of(source, at.of(inputs))});
  }
  backend.run(apply_weights(layer.input_side(at.of(inputs)), layer.input_side(layer.matrix(parameters)),
                            at.of(sums)));
  add_addends(values, sums);
}

void Connections::tangent(const Tensor& parameters, const NetRoom& d, const Tensor& sums) const {
  for (const Source& source : layer.sources) {
    if (!d[source.node]) continue;
    backend.run(
        apply_weights(at.of(d[source.node]), layer.weights_of(source, parameters), op::add_to(at.of(sums))));
  }
  add_addends(d, sums);
}

void Connections::add_addends(const NetRoom& room, const Tensor& sums) const {
  for (const Node addend : layer.addends) {
    if (room[addend]) backend.run(op::Copy{at.of(room[addend]), op::add_to(at.of(sums))});
  }
}

void Connections::pass_to_sources(const Tensor& vector, const Tensor& deltas, const NetRoom& d,
                                  Reached& reached) const {
  for (const Source& source : layer.sources) {
    if (!d[source.node]) continue;
    backend.run(op::MatMul{at.of(deltas), layer.weights_of(source, vector),
                           reached.write(source.node, at.of(d[source.node]))});
  }
}

void Connections::adjoint(const Tensor& parameters, const Tensor& deltas, const NetRoom& d,
                          Reached& reached) const {
  pass_to_sources(parameters, deltas, d, reached);
  for (const Node addend : layer.addends) {
    if (d[addend]) backend.run(op::Copy{at.of(deltas), reached.write(addend, at.of(d[addend]))});
  }
}

void Connections::collect(const Tensor& deltas, const Tensor& inputs, double factor,
                          const op::Out& result) const {
  const Tensor matrix = layer.matrix(result);
  backend.run(sum_outer_products(deltas, inputs, factor, {matrix, result.accumulate}));
  for (const Block& hole : layer.holes()) backend.run(op::Fill{hole.of(matrix), 0});
  if (!layer.is_recurrent())
    backend.run(op::ColumnSum{deltas, {layer.row(result), result.accumulate}, factor});
}

}  // namespace hf
