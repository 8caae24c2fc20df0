#include "hf/net/layer/activation_step.hpp"
#include "hf/net/layer/net_layer.hpp"

namespace hf {
namespace {

/// outputs = activation(sums + bias)
class DenseLayer final : public NetLayer {
 public:
  explicit DenseLayer(const LayerPlace& place) : NetLayer(place) {
    storage = {.rows = width, .unit_parameters = width};
    buffers = {.slopes = width, .slope_rows = activation.slope_rows(width)};
    add_tensor({"weight", FlatTensor::Kind::weights, {width, inputs}, {{0, width, 0, inputs}}});
    add_tensor({"bias", FlatTensor::Kind::bias, {width}});
  }

  void forward(const LayerPass& pass) const override { step(pass).forward(unit_parameters(pass.parameters)); }

  void tangent(const LayerPass& pass, const Tensor& direction) const override {
    step(pass).tangent(pass.at.of(pass.own.outputs), unit_parameters(direction));
  }

  void adjoint(const LayerPass& pass) const override { step(pass).adjoint(pass.at.of(pass.own.outputs)); }

  Tensor unit_derivatives(const LayerPass& pass) const override { return pass.own.sums; }
  bool is_dense() const override { return true; }

 private:
  ActivationStep step(const LayerPass& pass) const { return ActivationStep::on(pass, activation); }
};

}  // namespace

std::unique_ptr<NetLayer> make_dense_layer(const LayerPlace& place) {
  return std::make_unique<DenseLayer>(place);
}

}  // namespace hf
