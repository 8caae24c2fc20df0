#include "hf/api/kernels.hpp"

#include "hf/core/backend/staged_call.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"

namespace hf::kernels {
namespace {

bool same_shape(const ConstView& a, const ConstView& b) { return a.rows == b.rows && a.cols == b.cols; }

/// Reduces in f32 only if that loses nothing. Two vectors may lie in different directions.
template <class Reduction>
void reduce(const BackendHandle& backend, ConstView a, ConstView b, const View& out, Options options) {
  const bool single = a.dtype == DType::f32 && (is_absent(b) || b.dtype == DType::f32);
  if ((a.rows == 1 || a.cols == 1) && (b.rows <= 1 || b.cols == 1)) {
    a = as_row(a);
    b = as_row(b);
  }
  StagedCall call(backend, single ? DType::f32 : DType::f64);
  call.run_and_finish(Reduction{call.in(a, "a"), call.in(b, "b"), call.scalar_out(out, options.accumulate)});
}

/// To the operations, a missing `b` means another reduction.
void require_second_operand(const ConstView& b) { require(!is_absent(b), "b is an empty view"); }

void softmax_gradient(const BackendHandle& backend, const ConstView& probabilities, const ConstView& labels,
                      const ConstView& weights, double factor, const View& out, Options options) {
  StagedCall call(backend, out.dtype);
  call.keep_halves({probabilities, out});
  call.run_and_finish(op::SoftmaxGradient{
      call.stored_in(probabilities, "probabilities"), call.integers_in(labels, "labels"),
      call.in(as_column(weights), "weights"), call.stored_out(out, "out", options.accumulate), factor});
}

}  // namespace

void matmul(const BackendHandle& backend, ConstView a, ConstView b, View out, MatMulOptions options) {
  StagedCall call(backend, out.dtype);
  call.run_and_finish(op::MatMul{call.in(a, "a"), call.in(b, "b"), call.out(out, "out", options.accumulate),
                                 options.transpose_a, options.transpose_b});
}

void scan(const BackendHandle& backend, ConstView weights, View state, View out) {
  require(state.rows >= 1 && out.rows >= 1 && out.rows % state.rows == 0,
          "out has {} rows, which are not one or more steps for each of the state's {}", out.rows,
          state.rows);
  StagedCall call(backend, out.dtype);
  call.run_and_finish(
      op::Scan{.cells = {.in = {}, .out = call.out(out, "out", false), .state = call.in_out(state, "state")},
               .weights = call.in(weights, "weights"),
               .steps = out.rows / state.rows,
               .transpose = true});
}

void jacobian_product(const BackendHandle& backend, ConstView jacobians, ConstView vectors, View out,
                      JacobianOptions options) {
  if (same_shape(jacobians, vectors) && same_shape(vectors, out)) {
    return multiply(backend, jacobians, vectors, out, {options.accumulate});
  }
  StagedCall call(backend, out.dtype);
  call.run_and_finish(op::JacobianProduct{call.in(jacobians, "jacobians"), call.in(vectors, "vectors"),
                                          call.out(out, "out", options.accumulate), options.transpose});
}

void column_sum(const BackendHandle& backend, ConstView in, View out, Options options) {
  StagedCall call(backend, out.dtype);
  call.run_and_finish(op::ColumnSum{call.in(in, "in"), call.out(as_row(out), "out", options.accumulate)});
}

void add_bias(const BackendHandle& backend, View matrix, ConstView bias) {
  StagedCall call(backend, matrix.dtype);
  call.run_and_finish(op::AddBias{call.in_out(matrix, "matrix"), call.in(as_row(bias), "bias")});
}

void multiply(const BackendHandle& backend, ConstView a, ConstView b, View out, Options options) {
  StagedCall call(backend, out.dtype);
  call.run_and_finish(op::Multiply{call.in(as_row(a), "a"), call.in(as_row(b), "b"),
                                   call.out(as_row(out), "out", options.accumulate)});
}

void scale(const BackendHandle& backend, double factor, ConstView in, View out, Options options) {
  StagedCall call(backend, out.dtype);
  call.run_and_finish(
      op::Scale{call.in(as_row(in), "in"), call.out(as_row(out), "out", options.accumulate), factor});
}

void gather(const BackendHandle& backend, ConstView in, ConstView indices, View out, Options options) {
  StagedCall call(backend, out.dtype);
  call.run_and_finish(op::Gather{call.in(in, "in"), call.integers_in(indices, "indices"),
                                 call.out(out, "out", options.accumulate)});
}

void dot(const BackendHandle& backend, ConstView a, ConstView b, View out, Options options) {
  require_second_operand(b);
  reduce<op::Dot>(backend, a, b, out, options);
}

void norm(const BackendHandle& backend, ConstView a, View out, Options options) {
  reduce<op::Distance>(backend, a, {}, out, options);
}

void distance(const BackendHandle& backend, ConstView a, ConstView b, View out, Options options) {
  require_second_operand(b);
  reduce<op::Distance>(backend, a, b, out, options);
}

double dot(const BackendHandle& backend, ConstView a, ConstView b) {
  double result = 0;
  dot(backend, a, b, {&result, 1, 1});
  return result;
}

double norm(const BackendHandle& backend, ConstView a) {
  double result = 0;
  norm(backend, a, {&result, 1, 1});
  return result;
}

double distance(const BackendHandle& backend, ConstView a, ConstView b) {
  double result = 0;
  distance(backend, a, b, {&result, 1, 1});
  return result;
}

void softmax(const BackendHandle& backend, ConstView logits, View out, Options options) {
  softmax_with_bias(backend, logits, {}, out, options);
}

void softmax_with_bias(const BackendHandle& backend, ConstView logits, ConstView bias, View out,
                       Options options) {
  StagedCall call(backend, out.dtype);
  call.keep_halves({logits, bias, out});
  call.run_and_finish(op::Softmax{call.stored_in(logits, "logits"), call.stored_in(as_row(bias), "bias"),
                                  call.stored_out(out, "out", options.accumulate)});
}

void softmax_loss(const BackendHandle& backend, ConstView logits, ConstView bias, ConstView labels,
                  SoftmaxLossOutputs outputs, Options options) {
  StagedCall call(backend, outputs.losses.dtype);
  call.keep_halves({logits, bias, outputs.probabilities});
  call.run_and_finish(op::SoftmaxLoss{
      call.stored_in(logits, "logits"), call.stored_in(as_row(bias), "bias"),
      call.integers_in(labels, "labels"), call.out(as_column(outputs.losses), "losses", options.accumulate),
      call.stored_out(outputs.probabilities, "probabilities", options.accumulate),
      call.integers_out(outputs.predictions, "predictions")});
}

void softmax_gradient(const BackendHandle& backend, ConstView probabilities, ConstView labels, double weight,
                      View out, Options options) {
  softmax_gradient(backend, probabilities, labels, {}, weight, out, options);
}

void softmax_gradient(const BackendHandle& backend, ConstView probabilities, ConstView labels,
                      ConstView weights, View out, Options options) {
  softmax_gradient(backend, probabilities, labels, weights, 1, out, options);
}

}  // namespace hf::kernels
