#include "hf/net/layer/activation_step.hpp"

#include <cmath>

#include "hf/net/layer/host_rows.hpp"

namespace hf {

void ActivationStep::forward(const Tensor& bias) const {
  using Form = ActivationRule::Form;
  if (rule.has_slope_in_output() && !second_derivatives)
    return backend.run(op::Activate{rule.kind, outputs, bias, outputs, slopes});
  if (rule.form == Form::softmax) return backend.run(op::Softmax{outputs, bias, outputs});
  if (bias) backend.run(op::AddBias{outputs, bias});
  if (rule.form == Form::custom_unit) return call_for_each_unit();
  if (rule.form == Form::custom_layer) return call_for_each_row();
  backend.run(op::ActivateAny{rule.kind, rule.soft_lif, outputs, outputs, slopes, second_derivatives});
}

void ActivationStep::tangent(const Tensor& changes, const Tensor& bias) const {
  if (bias) backend.run(op::AddBias{changes, bias, rule.is_elementwise() ? slopes : Tensor{}});
  if (!bias || !rule.is_elementwise()) multiply(changes, false);
}

void ActivationStep::multiply(const Tensor& vectors, bool transpose) const {
  // A softmax's Jacobian, diag(p) - p p', is also its cross-entropy's Hessian.
  if (rule.form == ActivationRule::Form::softmax)
    return backend.run(op::SoftmaxCurvature{outputs, {}, vectors});
  if (!rule.is_elementwise()) return backend.run(op::JacobianProduct{slopes, vectors, vectors, transpose});
  if (!rule.is_linear()) backend.run(op::Multiply{vectors, slopes, vectors});
}

void ActivationStep::call_for_each_unit() const {
  for (const Interval block : host_blocks(outputs.rows, outputs.cols)) {
    Matrix values = read_block(backend, outputs, block);
    Matrix first(slopes ? block.count : 0, outputs.cols),
        second(second_derivatives ? block.count : 0, outputs.cols);
    for (Index k = 0; k < block.count * outputs.cols; ++k) {
      const ActivationValue unit = rule.of_unit(values.data()[k]);
      values.data()[k] = unit.value;
      if (slopes) first.data()[k] = unit.slope;
      if (second_derivatives) second.data()[k] = unit.second_derivative.value_or(NAN);
    }
    write_block(backend, values, outputs, block);
    write_block(backend, first, slopes, block);
    write_block(backend, second, second_derivatives, block);
  }
}

void ActivationStep::call_for_each_row() const {
  const Index width = outputs.cols;
  for (const Interval block : host_blocks(outputs.rows, width * width)) {
    Matrix sums = read_block(backend, outputs, block), values(block.count, width);
    MatrixStack jacobians(block.count, width, width,
                          fmt::format("the Jacobian of the activation '{}'", rule.name));
    for (Index row = 0; row < block.count; ++row) {
      rule.of_layer(row_of(sums, row), row_of(values, row), jacobians.blank());
      jacobians.keep_as(row);
    }
    write_block(backend, values, outputs, block);
    write_block(backend, jacobians.all(), slopes, block);
  }
}

}  // namespace hf
