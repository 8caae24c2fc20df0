#include "hf/equation/jet_sweeps.hpp"

#include <algorithm>

#include "hf/core/backend/lowering.hpp"
#include "hf/net/graph/rules.hpp"

namespace hf {

JetSweeps::JetSweeps(Backend& backend, const FieldNet& net, const PointBatch& batch, Slopes slopes,
                     const Tensor& weights)
    : backend_(backend),
      batch_(batch),
      kind_(rule_of(net.activation).kind),
      unknowns_{net.first_unknown(), std::ssize(net.unknowns)},
      weights_(weights),
      scratch_(backend, DType::f64, batch.rows(),
               *std::max_element(net.widths.begin() + 1, net.widths.end())),
      outputs_(backend, DType::f64, batch.rows(), net.widths.back()),
      residuals_(backend, DType::f64, batch.points(), 1) {
  const auto jets_if = [&](bool is_needed, Index cols) {
    return is_needed ? Buffer(backend, DType::f64, batch.rows(), cols) : Buffer();
  };
  const std::vector<WeightMatrix> matrices = net.matrices();
  for (Index k = 0; k < net.layers(); ++k) {
    const Index width = net.widths[k + 1];
    const bool is_hidden = k + 1 < net.layers(), sweeps_back = slopes == Slopes::by_parameters;
    layers_.push_back({matrices[k], jets_if(is_hidden, width + 1), jets_if(is_hidden && sweeps_back, width),
                       jets_if(sweeps_back, width)});
    if (is_hidden) backend.run(op::Copy{batch.ones(), layers_.back().outputs.slice_cols(width, 1)});
  }
  output_slopes_ = jets_if(slopes != Slopes::none, outputs_.cols);
  if (output_slopes_ && unknowns_.count > 0)
    unknown_slopes_ = Buffer(backend, DType::f64, batch.points(), unknowns_.count);
}

Tensor JetSweeps::scratch_for(const LayerJets& layer) const {
  return scratch_.carve(0, scratch_.rows, layer.matrix.rows, padded_stride(layer.matrix.rows, DType::f64));
}

Tensor JetSweeps::unknowns_in(const Tensor& vector) const {
  return unknowns_.count > 0 ? vector.slice_cols(unknowns_.first, unknowns_.count) : Tensor{};
}

void JetSweeps::forward(const Tensor& parameters) {
  parameters_ = parameters;
  for (std::size_t k = 0; k < layers_.size(); ++k) {
    const LayerJets& layer = layers_[k];
    const Tensor sums = layer.outputs ? scratch_for(layer) : Tensor(outputs_);
    backend_.run(apply_weights(inputs_of(k), layer.matrix.weights(parameters), sums));
    if (!layer.outputs) break;
    for (const PointBatch::Part& part : batch_.parts())
      backend_.run(op::JetActivate{kind_, part.jet_rows(), part.chain_rule, part.rows_of(sums),
                                   part.rows_of(layer.outputs.slice_cols(0, sums.cols)),
                                   part.rows_of(layer.slopes)});
  }
  for (const PointBatch::Part& part : batch_.parts())
    backend_.run(op::RunTape{part.jet_rows(), part.instructions, part.rows_of(outputs_), part.knowns,
                             unknowns_in(parameters), part.points_of(weights_), part.points_of(residuals_),
                             part.rows_of(output_slopes_), part.points_of(unknown_slopes_), part.scratch});
}

// A change in the jet of z changes that of f(z) by its product with the jet of f'(z).
void JetSweeps::apply_slopes(const LayerJets& layer, const Tensor& in, const Tensor& out,
                             bool transposed) const {
  for (const PointBatch::Part& part : batch_.parts())
    backend_.run(op::JetMultiply{part.jet_rows(), transposed ? part.transposed_rule : part.product_rule,
                                 part.rows_of(layer.slopes), part.rows_of(in), part.rows_of(out)});
}

void JetSweeps::tangent(const Tensor& vector, const Tensor& column) const {
  for (std::size_t k = 0; k < layers_.size(); ++k) {
    const LayerJets& layer = layers_[k];
    backend_.run(apply_weights(inputs_of(k), layer.matrix.weights(vector), layer.deltas));
    if (k == 0) continue;
    const Tensor below = scratch_for(layers_[k - 1]);
    apply_slopes(layers_[k - 1], layers_[k - 1].deltas, below, false);
    backend_.run(apply_weights(below, layer.matrix.weights(parameters_).slice_cols(0, below.cols),
                               op::add_to(layer.deltas)));
  }
  for (const PointBatch::Part& part : batch_.parts())
    backend_.run(op::JacobianProduct{part.by_point(output_slopes_), part.by_point(layers_.back().deltas),
                                     part.points_of(column)});
  if (unknown_slopes_) backend_.run(apply_weights(unknown_slopes_, unknowns_in(vector), op::add_to(column)));
}

std::vector<MatrixSample> JetSweeps::sample(const Tensor& column) const {
  for (const PointBatch::Part& part : batch_.parts())
    backend_.run(op::JacobianProduct{part.by_point(output_slopes_), part.points_of(column),
                                     part.by_point(layers_.back().deltas), true});
  for (std::size_t k = layers_.size() - 1; k > 0; --k) {
    const Tensor below = scratch_for(layers_[k - 1]);
    backend_.run(op::MatMul{layers_[k].deltas,
                            layers_[k].matrix.weights(parameters_).slice_cols(0, below.cols), below});
    apply_slopes(layers_[k - 1], below, layers_[k - 1].deltas, true);
  }
  std::vector<MatrixSample> seen;
  seen.reserve(layers_.size() + 1);
  for (std::size_t k = 0; k < layers_.size(); ++k) seen.push_back({inputs_of(k), layers_[k].deltas});
  if (unknown_slopes_) seen.push_back({unknown_slopes_, column});
  return seen;
}

void JetSweeps::adjoint(const Tensor& column, const Tensor& vector) const {
  for (std::size_t k = 0; const auto& [inputs, deltas] : sample(column)) {
    backend_.run(sum_outer_products(
        deltas, inputs, 1, k < layers_.size() ? layers_[k].matrix.weights(vector) : unknowns_in(vector)));
    ++k;
  }
}

}  // namespace hf
