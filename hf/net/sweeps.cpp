#include "hf/net/sweeps.hpp"

#include <algorithm>

#include "hf/net/dense_layer.hpp"
#include "hf/net/recurrent_layer.hpp"

namespace hf {
namespace {

template <class Use>
void with_layer(Backend& backend, const LayerLayout& layer, const LayerTrace& trace, Index truncation,
                Use use) {
  layer.is_recurrent() ? use(RecurrentLayer{backend, layer, trace, truncation})
                       : use(DenseLayer{backend, layer, trace});
}

Tensor below(std::size_t layer, const TraceView& trace, const Derivatives& derivatives) {
  return layer == 0 ? Tensor{} : derivatives.at(layer - 1, trace).outputs;
}

}  // namespace

op::Mlp as_mlp(const Layout& layout, const Tensor& parameters, const TraceView& trace) {
  op::Mlp net{{}, parameters, trace.front().inputs.rows, {}};
  for (const LayerLayout& layer : layout.layers())
    net.layers.emplace_back(layer.inputs, layer.width, layer.activation, layout.dtype(),
                            layer.stored_first());
  for (const LayerTrace& layer : trace) net.outputs.push_back(layer.room.outputs);
  return net;
}

Tensor forward(Backend& backend, const Layout& layout, const Tensor& parameters, const TraceView& trace,
               Keep keep) {
  const bool writes_slopes =
      keep == Keep::everything &&
      std::ranges::any_of(trace, [](const LayerTrace& layer) { return static_cast<bool>(layer.slopes); });
  if (!layout.is_recurrent() && !writes_slopes) {
    backend.run(op::MlpForward{as_mlp(layout, parameters, trace), keep == Keep::everything});
    return trace.back().room.outputs;
  }
  for (std::size_t k = 0; k < trace.size(); ++k) {
    LayerTrace wanted = trace[k];
    if (!writes_slopes) wanted.slopes = {};
    with_layer(backend, layout.layers()[k], wanted, 0, [&](const auto& layer) { layer.forward(parameters); });
  }
  return trace.back().room.outputs;
}

void tangent(Backend& backend, const Layout& layout, const Tensor& parameters, const TraceView& trace,
             const Tensor& direction, const Derivatives& derivatives) {
  for (std::size_t k = 0; k < trace.size(); ++k) {
    with_layer(backend, layout.layers()[k], trace[k], derivatives.truncation(), [&](const auto& layer) {
      layer.tangent(parameters, direction, below(k, trace, derivatives), derivatives.at(k, trace));
    });
  }
}

bool is_hidden_state(const Layout& layout, std::size_t layer) {
  return layer + 1 < layout.layers().size() && layout.layers()[layer].is_recurrent();
}

void adjoint(Backend& backend, const Layout& layout, const Tensor& parameters, const TraceView& trace,
             const Derivatives& derivatives, double factor, const op::Out& result, const Tensor& structural) {
  for (std::size_t k = trace.size(); k-- > 0;) {
    const Tensor inputs = below(k, trace, derivatives);
    const bool is_damped = structural && k > 0 && is_hidden_state(layout, k - 1);
    if (is_damped) backend.run(op::Scale{inputs, inputs, 1, structural});
    with_layer(backend, layout.layers()[k], trace[k], derivatives.truncation(), [&](const auto& layer) {
      layer.adjoint(parameters, derivatives.at(k, trace), {inputs, is_damped}, factor, result);
    });
  }
}

void squared_adjoint(Backend& backend, const Layout& layout, const TraceView& trace,
                     const Derivatives& derivatives, const Tensor& squared_inputs, double factor,
                     const op::Out& result) {
  for (std::size_t k = 0; k < trace.size(); ++k) {
    const Tensor& x = trace[k].inputs.rows;
    with_layer(backend, layout.layers()[k], trace[k], 0, [&](const auto& layer) {
      layer.squared_adjoint(derivatives.at(k, trace), k == 0 ? squared_inputs.top(x.rows) : x, factor,
                            result);
    });
  }
}

}  // namespace hf
