#include "hf/core/mlp_lowering.hpp"

#include <algorithm>

#include "hf/core/buffer.hpp"

namespace hf {
namespace {

/// The two linear sweeps. Neighbouring layers keep their derivatives in opposite halves of the room.
class LinearSweeps {
 public:
  LinearSweeps(Backend& backend, const op::Mlp& net, const Tensor& room)
      : backend_(backend),
        net_(net),
        half_(room_for_lowering(net) / 2),
        own_room_(room && room.cols >= 2 * half_ ? Buffer() : Buffer(backend, net.dtype(), 1, 2 * half_)),
        room_(own_room_ ? own_room_ : room) {}

  Tensor at_outputs() const { return derivatives(net_.layers.size() - 1); }

  // dy = f' * (x dW' + dx W' + db)
  void tangent(const Tensor& direction) const {
    for (std::size_t k = 0; k < net_.layers.size(); ++k) {
      const op::MlpLayer& layer = net_.layers[k];
      const Tensor dy = derivatives(k);
      backend_.run(apply_weights(net_.inputs_of(k), layer.weights(direction), dy));
      if (k > 0)
        backend_.run(apply_weights(derivatives(k - 1), layer.weights(net_.parameters), op::add_to(dy)));
      backend_.run(op::AddBias{dy, layer.bias(direction)});
      apply_slopes(k);
    }
  }

  // deltas *= f';  dW = deltas' x;  the layer below gets deltas W
  void adjoint(double factor, const op::Out& result) const {
    for (std::size_t k = net_.layers.size(); k-- > 0;) {
      const op::MlpLayer& layer = net_.layers[k];
      const Tensor deltas = derivatives(k);
      apply_slopes(k);
      backend_.run(
          sum_outer_products(deltas, net_.inputs_of(k), factor, {layer.weights(result), result.accumulate}));
      backend_.run(op::ColumnSum{deltas, {layer.bias(result), result.accumulate}, factor});
      if (k > 0) backend_.run(op::MatMul{deltas, layer.weights(net_.parameters), derivatives(k - 1)});
    }
  }

 private:
  Tensor derivatives(std::size_t k) const {
    const Index width = net_.layers[k].width;
    return room_.carve(k % 2 == 0 ? 0 : half_, net_.rows(), width, padded_stride(width, net_.dtype()));
  }

  void apply_slopes(std::size_t k) const {
    const op::MlpLayer& layer = net_.layers[k];
    if (layer.has_slopes()) backend_.run(op::ApplySlopes{layer.activation, net_.outputs[k], derivatives(k)});
  }

  Backend& backend_;
  const op::Mlp& net_;
  Index half_;
  Buffer own_room_;
  Tensor room_;
};

/// Room in f32 for an f16 tensor, and none for any other.
Buffer widened(Backend& backend, const Tensor& tensor) {
  return tensor.dtype == DType::f16 ? Buffer(backend, DType::f32, tensor.rows, tensor.cols) : Buffer();
}

}  // namespace

void apply_curvature(Backend& backend, const op::LossCurvature& curvature, const Tensor& tangents) {
  if (curvature.diagonal) backend.run(op::Multiply{tangents, curvature.diagonal, tangents});
  if (curvature.probabilities)
    backend.run(op::SoftmaxCurvature{curvature.probabilities, curvature.weights, tangents});
}

Index room_for_lowering(const op::Mlp& net) {
  const Index widest = std::ranges::max(net.layers, {}, &op::MlpLayer::width).width;
  return 2 * round_up(net.rows() * padded_stride(widest, net.dtype()), 4);
}

void steps(Backend& backend, const op::MlpForward& op) {
  const op::Mlp& net = op.net;
  const Buffer inputs = widened(backend, net.inputs), outputs = widened(backend, net.outputs.back());
  if (inputs) backend.run(op::Copy{net.inputs, inputs});
  for (std::size_t k = 0; k < net.layers.size(); ++k) {
    const op::MlpLayer& layer = net.layers[k];
    const Tensor& x = k == 0 && inputs ? inputs : net.inputs_of(k);
    const Tensor& y = k + 1 == net.layers.size() && outputs ? outputs : net.outputs[k];
    backend.run(apply_weights(x, layer.weights(net.parameters), y));
    backend.run(op::Activate{layer.activation, y, layer.bias(net.parameters), y});
  }
  if (outputs) backend.run(op::Copy{outputs, net.outputs.back()});
}

void steps(Backend& backend, const op::MlpGradient& op) {
  const LinearSweeps sweeps(backend, op.net, op.room);
  backend.run(op::Copy{op.deltas, sweeps.at_outputs()});
  sweeps.adjoint(op.factor, op.result);
}

void steps(Backend& backend, const op::MlpProduct& op) {
  const LinearSweeps sweeps(backend, op.net, op.room);
  sweeps.tangent(op.direction);
  apply_curvature(backend, op.curvature, sweeps.at_outputs());
  sweeps.adjoint(op.factor, op.result);
}

}  // namespace hf
