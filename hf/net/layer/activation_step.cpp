#include "hf/net/layer/activation_step.hpp"

#include "hf/net/layer/host_rows.hpp"

namespace hf {

void ActivationStep::forward(const Tensor& bias) const {
  using Form = ActivationRule::Form;
  if (rule.has_slope_in_output() && !second_derivatives)
    return backend.run(op::Activate{rule.kind, outputs, bias, outputs, slopes});
  if (rule.form == Form::softmax) return backend.run(op::Softmax{outputs, bias, outputs});
  if (bias) backend.run(op::AddBias{outputs, bias});
  if (rule.is_custom()) return call_on_host();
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

void ActivationStep::call_on_host() const {
  for (const Interval block : host_blocks(outputs.rows, outputs.cols * rule.slope_rows(outputs.cols))) {
    const ActivationValues all = rule.call(read_block(backend, outputs, block));
    write_block(backend, all.values, outputs, block);
    write_block(backend, all.slopes, slopes, block);
    write_block(backend, all.second_derivatives, second_derivatives, block);
  }
}

}  // namespace hf
