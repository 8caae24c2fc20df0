#include "hf/net/layer/activation_step.hpp"
#include "hf/net/layer/net_layer.hpp"

namespace hf {
namespace {

/// outputs = activation(sums + bias), where the bias is the stored row.
class DenseLayer final : public NetLayer {
 public:
  explicit DenseLayer(const LayerPlace& place) : NetLayer(place) {
    storage = {.sums = width, .row_size = width};
    buffers = {.slopes = width, .slope_rows = activation.slope_rows(width)};
    add_tensor({"weight", FlatTensor::Kind::weights, {width, inputs}, {{0, width, 0, inputs}}});
    add_tensor({"bias", FlatTensor::Kind::bias, {width}});
  }

  void forward(const LayerPass& pass) const override { step(pass).forward(row(pass.parameters)); }

  void tangent(const LayerPass& pass, const Tensor& direction) const override {
    step(pass).tangent(pass.at.of(pass.own.outputs), row(direction));
  }

  void adjoint(const LayerPass& pass) const override { step(pass).adjoint(pass.at.of(pass.own.outputs)); }

  void collect_row(const LayerPass& pass, double factor, const op::Out& result) const override {
    pass.backend.run(op::ColumnSum{pass.own.sums, {row(result), result.accumulate}, factor});
  }

  std::vector<WeightMatrix> weight_matrices() const override {
    return {{stored_first_, width, inputs, stride(), row_first()}};
  }

  std::vector<MatrixSample> samples(const LayerPass& pass) const override {
    return {{pass.trace.inputs, pass.own.sums}};
  }

  std::optional<op::MlpLayer> as_mlp_layer() const override {
    if (joins_inputs() || !addends.empty() || !activation.can_be_fused()) return std::nullopt;
    return op::MlpLayer(inputs, width, activation.kind, dtype_, stored_first_);
  }

 private:
  ActivationStep step(const LayerPass& pass) const { return ActivationStep::on(pass, activation); }
};

}  // namespace

std::unique_ptr<NetLayer> make_dense_layer(const LayerPlace& place) {
  return std::make_unique<DenseLayer>(place);
}

}  // namespace hf
