#include <algorithm>
#include <cmath>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/net/data/memory_plan.hpp"
#include "hf/net/layer/layout.hpp"
#include "hf/net/network_state.hpp"

namespace hf {
namespace {

/// A net keeps this much for prediction all its life, so it is a few million elements at most.
Index prediction_rows(const Layout& layout) {
  return std::clamp<Index>((1 << 22) / layout.units(), 1, 16384);
}

Layout layout_that_fits(const Backend& backend, const Architecture& architecture, DType dtype) {
  Layout layout(architecture, dtype);
  require_memory_for(backend, layout, 1, "a net of");
  return layout;
}

/// A layer's biases are adjacent, and so are its weights.
ParameterRange range_of(const Layout& layout, Index layer, bool biases) {
  require(layer >= 0 && layer < std::ssize(layout.layers()), "there is no layer {}: the layers are 0 to {}",
          layer, layout.layers().size() - 1);
  ParameterRange range;
  for (const FlatTensor& tensor : layout.layer(layer).tensors) {
    if (biases ? tensor.kind != FlatTensor::Kind::bias : tensor.kind > FlatTensor::Kind::recurrent_weights)
      continue;
    range = {range.count == 0 ? tensor.range.first : range.first, range.count + tensor.range.count};
  }
  return range;
}

}  // namespace

NetworkState::NetworkState(const BackendHandle& backend_handle, const Architecture& shape, DType dtype)
    : handle(backend_handle),
      backend(BackendAccess::backend(handle)),
      architecture(shape),
      layout(layout_that_fits(backend, shape, dtype)),
      parameters(layout.make_vector(backend)),
      inputs(backend, dtype, prediction_rows(layout), layout.inputs()),
      trace(backend, layout, inputs.rows, 1, Slopes::dropped) {}

const NetworkState& state_of(const Network& network) {
  require(network.state_ != nullptr, "this network has been moved from");
  return *network.state_;
}

NetworkState& state_of(Network& network) {
  state_of(std::as_const(network));
  return *network.state_;
}

void validate_inputs(const Backend& backend, const Layout& layout, const ConstView& inputs) {
  validate_view(backend, inputs, "inputs");
  require(inputs.cols == layout.input_cols(), "the net has {} inputs{}, but the inputs are {} x {}{}",
          layout.inputs(),
          layout.hidden_states() > 0
              ? fmt::format(", after the plant's {} hidden states", layout.hidden_states())
              : "",
          inputs.rows, inputs.cols,
          inputs.cols == 1 ? "; a plain vector is one column, so give it a shape with rows and columns" : "");
}

Network::Network(const BackendHandle& backend, const Architecture& architecture,
                 const NetworkOptions& options)
    : state_(std::make_unique<NetworkState>(backend, architecture, options.dtype)) {
  set_parameters(initial_weights(state_->layout, options));
  if (options.dtype == DType::f64 && backend.math() != Math::exact) {
    BackendAccess::log(backend,
                       fmt::format("using exact math: there is no {} in f64", to_string(backend.math())));
  }
}

Network::Network(Network&& other) noexcept = default;
Network& Network::operator=(Network&& other) noexcept = default;
Network::~Network() = default;

const BackendHandle& Network::backend() const { return state_of(*this).handle; }
const Architecture& Network::architecture() const { return state_of(*this).architecture; }
DType Network::dtype() const { return state_of(*this).layout.dtype(); }
Index Network::parameter_count() const { return state_of(*this).layout.flat_size(); }
ParameterRange Network::weight_range(Index layer) const {
  return range_of(state_of(*this).layout, layer, false);
}
ParameterRange Network::bias_range(Index layer) const {
  return range_of(state_of(*this).layout, layer, true);
}

std::vector<ParameterTensor> Network::tensors() const { return state_of(*this).layout.tensors(); }

std::vector<double> Network::parameters() const {
  const NetworkState& net = state_of(*this);
  return net.layout.read(net.backend, net.parameters);
}

void Network::set_parameters(const std::vector<double>& flat) {
  NetworkState& net = state_of(*this);
  net.layout.write(net.backend, flat, net.parameters);
  net.saved_run.reset();
  net.is_placeholder = false;
}

Checkpoint checkpoint_of(const Network& network) {
  const NetworkState& net = state_of(network);
  if (net.checkpoint) return net.checkpoint();
  return {net.architecture, network.dtype(), network.parameters(),
          net.saved_run ? *net.saved_run : SavedState()};
}

}  // namespace hf
