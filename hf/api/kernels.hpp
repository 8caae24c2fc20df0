#pragma once

// The backends' kernels, for direct use. Every view may be in host or GPU memory. A call computes in the
// type of its first output, and converts other operands to it. When every operand is in GPU memory, stored
// row by row and of that type, the call is queued on the backend's stream and returns at once; otherwise it
// returns with its results in place. A vector may be given as a row or as a column.
//
// An f16 output is computed in f32 and rounded once. The softmax kernels need no copy, and so are queued too,
// when their logits, bias, probabilities and gradient are all f16, and their losses and weights are f32.

#include "hf/api/activation.hpp"
#include "hf/api/backend_handle.hpp"
#include "hf/api/loss.hpp"
#include "hf/api/summary.hpp"
#include "hf/api/view.hpp"

namespace hf::kernels {

struct Options {
  bool accumulate = false;  ///< Add the result to the output instead of overwriting it.
};

struct MatMulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  bool accumulate = false;
};

struct JacobianOptions {
  bool transpose = false;
  bool accumulate = false;
};

/// out = a b. The output may not overlap an input.
void matmul(const BackendHandle& backend, ConstView a, ConstView b, View out, MatMulOptions options = {});

/// out[i, :] = J_i vectors[i, :]. `jacobians` holds the matrices J_i on top of one another or, if it has the
/// shape of both `vectors` and `out`, their diagonals. `out` may be `vectors`.
void jacobian_product(const BackendHandle& backend, ConstView jacobians, ConstView vectors, View out,
                      JacobianOptions options = {});

/// out[j] = sum over i of in[i, j]
void column_sum(const BackendHandle& backend, ConstView in, View out, Options options = {});

/// matrix[i, :] += bias
void add_bias(const BackendHandle& backend, View matrix, ConstView bias);

/// out = a * b, element by element
void multiply(const BackendHandle& backend, ConstView a, ConstView b, View out, Options options = {});

/// out = factor * in
void scale(const BackendHandle& backend, double factor, ConstView in, View out, Options options = {});

/// out[i, :] = in[indices[i], :]
void gather(const BackendHandle& backend, ConstView in, ConstView indices, View out, Options options = {});

/// X[t] = X[t-1] weights, for as many steps as `out` holds. `state` has a row for each case: it holds
/// X[0], and afterwards the last X. Row `case * steps + t - 1` of `out` gets that case's X[t].
void scan(const BackendHandle& backend, ConstView weights, View state, View out);

// Sums over all elements, in double and in a fixed order. The forms with a 1 x 1 output need not wait.

double dot(const BackendHandle& backend, ConstView a, ConstView b);
double norm(const BackendHandle& backend, ConstView a);
double distance(const BackendHandle& backend, ConstView a, ConstView b);
void dot(const BackendHandle& backend, ConstView a, ConstView b, View out, Options options = {});
void norm(const BackendHandle& backend, ConstView a, View out, Options options = {});
void distance(const BackendHandle& backend, ConstView a, ConstView b, View out, Options options = {});

/// out[i, :] = softmax(logits[i, :])
void softmax(const BackendHandle& backend, ConstView logits, View out, Options options = {});

/// out[i, :] = softmax(logits[i, :] + bias)
void softmax_with_bias(const BackendHandle& backend, ConstView logits, ConstView bias, View out,
                       Options options = {});

struct SoftmaxLossOutputs {
  View losses{};         ///< -log of the label's probability, for each row; 0 for hf::ignore_label.
  View probabilities{};  ///< Optional. May be the logits.
  View predictions{};    ///< Optional: the position of each row's first maximum. Never accumulated.
};

/// Bias, softmax, argmax and cross-entropy in one kernel. Pass `{}` for no bias. A label that is no class
/// throws an InputError that names its row; if the call was queued, the next call that waits throws it.
void softmax_loss(const BackendHandle& backend, ConstView logits, ConstView bias, ConstView labels,
                  SoftmaxLossOutputs outputs, Options options = {});

/// out[i, :] = weight * (probabilities[i, :] - one_hot(labels[i])), with one weight or one for each row
void softmax_gradient(const BackendHandle& backend, ConstView probabilities, ConstView labels, double weight,
                      View out, Options options = {});
void softmax_gradient(const BackendHandle& backend, ConstView probabilities, ConstView labels,
                      ConstView weights, View out, Options options = {});

/// out = f(in), and slopes = f'(in) unless that view is `{}`, for a built-in f that works unit by unit
void activate(const BackendHandle& backend, const Activation& activation, ConstView in, View out,
              View slopes = {}, Options options = {});

/// Each row's built-in loss and, unless that view is `{}`, its gradient with respect to the outputs. For
/// softmax and logistic losses the outputs are logits. Targets have the outputs' shape; for labels, see
/// softmax_loss.
void loss(const BackendHandle& backend, const Loss& loss, ConstView outputs, ConstView targets, View losses,
          View gradient = {}, Options options = {});

struct SolveOptions {
  double shift = 0;
  double tolerance = 1e-6;  ///< For |b - Ax| / |b|.
  Index max_steps = 1000;
};

struct SolveReport {
  CgExit exit = CgExit::residual;  ///< Only `residual` claims the tolerance.
  Index steps = 0;
};

/// Solves (a + shift I) x = b for a symmetric positive definite `a`, with the trainer's own CG loop.
/// It starts from zero, and waits for the result.
SolveReport conjugate_gradient(const BackendHandle& backend, ConstView a, ConstView b, View x,
                               SolveOptions options = {});

}  // namespace hf::kernels
