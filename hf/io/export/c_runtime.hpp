#pragma once

// The parts of an exported C file that are the same for every model, in the order of the file. c_source.cpp
// puts the model's sizes and its VectorProgram between them, and the user's prefix in the place of hfopt.

#include <string_view>

namespace hf::c_runtime {

inline constexpr std::string_view end_of_heading = R"c(
   This is C99. Link it with -lm. It allocates nothing and keeps nothing between calls, so any number of threads
   may use it. To use this file as its own header, in C or C++, define HFOPT_HEADER before you include it. */

)c";

inline constexpr std::string_view declarations = R"c(
#ifdef __cplusplus
extern "C" {
#endif

/* Writes the outputs for one row of inputs. */
void hfopt_predict(const double *inputs, double *outputs);

/* Writes their derivatives: jacobian[i * HFOPT_INPUTS + j] is that of output i by input j. */
void hfopt_jacobian(const double *inputs, double *jacobian);
)c";

inline constexpr std::string_view recurrent_declarations = R"c(
/* This model is recurrent, so those two answer for the first step of a sequence. For a whole sequence, keep an
   array of HFOPT_STATES numbers, call hfopt_reset once, and then call hfopt_step for each step in turn. */
void hfopt_reset(double *state);
void hfopt_step(double *state, const double *inputs, double *outputs);

/* As hfopt_step, with the step's measured outputs, or NAN for any that is unknown. The model finds its state
   from those of the first HFOPT_WARM_UP steps, and ignores later ones. */
void hfopt_warm_up(double *state, const double *inputs, const double *measured, double *outputs);

/* Linearises hfopt_step, and leaves the state as it is. The matrix has a row for each output and then for each
   number of the next state, and a column for each input and then for each number of the state. */
void hfopt_step_jacobian(const double *state, const double *inputs, double *jacobian);
)c";

inline constexpr std::string_view types = R"c(
#ifdef __cplusplus
}
#endif

#ifndef HFOPT_HEADER

#if defined __FINITE_MATH_ONLY__ && __FINITE_MATH_ONLY__
#error "NAN stands for a missing value here, so compile this file without -ffast-math and -Ofast"
#endif

#include <math.h>

/* The model is a list of operations on one array of HFOPT_VALUES values. A prediction keeps that array on the
   stack, and a Jacobian two. It begins with the inputs, the state and HFOPT_MEASURED measured outputs. The outputs
   and the next state lie at HFOPT_RESULTS. The initial state lies among the constants, at HFOPT_INITIAL_STATE. */

enum hfopt_kind {
  hfopt_constant, hfopt_affine, hfopt_add, hfopt_subtract, hfopt_multiply, hfopt_softmax,
  /* The rest are functions of one number. */
  hfopt_linear, hfopt_tanh, hfopt_logistic, hfopt_relu, hfopt_exponential, hfopt_gaussian, hfopt_softplus,
  hfopt_sine, hfopt_silu, hfopt_gelu, hfopt_soft_lif, hfopt_cosine, hfopt_asinh, hfopt_clip, hfopt_weekday,
  hfopt_equals, hfopt_below, hfopt_count, hfopt_keep, hfopt_drop, hfopt_missing, hfopt_fill
};

struct hfopt_operation {
  enum hfopt_kind kind;
  long result, size; /* Where its values lie, and how many they are. */
  long a;            /* Where its operand lies. */
  long b;            /* Where a second operand lies, or a matrix's columns, or a function's number of constants. */
  long constants;    /* Where its constants begin. Those of an affine map are its bias and then its matrix. */
};

)c";

inline constexpr std::string_view interpreter = R"c(
static double hfopt_sigmoid(double x) { return 1 / (1 + exp(-x)); }
static double hfopt_log1p_exp(double x) { return fmax(x, 0) + log1p(exp(-fabs(x))); }
static double hfopt_normal_cdf(double x) { return erfc(-0.70710678118654752 * x) / 2; }
static double hfopt_excess(double x, double low, double high) { return x - fmin(fmax(x, low), high); }

static int hfopt_is_among(double x, const double *numbers, long count) {
  for (long i = 0; i < count; ++i) {
    if (x == numbers[i]) return 1;
  }
  return 0;
}

/* The constants are sigma, tau_rc, tau_ref and the amplitude. Far below 0, the current j underflows. */
static double hfopt_firing_rate(double x, const double *c) {
  const double z = x / c[0], j = c[0] * hfopt_log1p_exp(z);
  return c[3] / (c[2] + c[1] * (z < -40 ? -log(c[0]) - z : log1p(1 / j)));
}

static double hfopt_firing_slope(double x, double y, const double *c) {
  const double z = x / c[0], j = c[0] * hfopt_log1p_exp(z);
  return y == 0 ? 0 : y * y * c[1] / c[3] * (z < -40 ? 1 / c[0] : hfopt_sigmoid(z) / (j * (1 + j)));
}

/* NAN stands for a missing value, until hfopt_fill puts the training mean in its place. */
static double hfopt_value(const struct hfopt_operation *op, double x) {
  const double *c = hfopt_constants + op->constants;
  if (isnan(x)) return op->kind == hfopt_missing ? 1 : op->kind == hfopt_fill ? 0 : x;
  switch (op->kind) {
    case hfopt_tanh: return tanh(x);
    case hfopt_logistic: return hfopt_sigmoid(x);
    case hfopt_relu: return x < 0 ? 0 : x;
    case hfopt_exponential: return exp(x);
    case hfopt_gaussian: return exp(-x * x);
    case hfopt_softplus: return hfopt_log1p_exp(x);
    case hfopt_sine: return sin(x);
    case hfopt_silu: return x * hfopt_sigmoid(x);
    case hfopt_gelu: return x * hfopt_normal_cdf(x);
    case hfopt_soft_lif: return hfopt_firing_rate(x, c);
    case hfopt_cosine: return cos(x);
    case hfopt_asinh: return asinh(x);
    case hfopt_clip: return fmin(fmax(x, c[0]), c[1]) + c[2] * asinh(hfopt_excess(x, c[0], c[1]) / c[2]);
    case hfopt_weekday: return fmod(floor(x) + 3 - c[0], 7) == 0;
    case hfopt_equals: return x == c[0];
    case hfopt_below: return x < c[0];
    case hfopt_count: return fmin(x + 1, c[0]);
    case hfopt_keep: return hfopt_is_among(x, c, op->b) ? x : (double)NAN;
    case hfopt_drop: return hfopt_is_among(x, c, op->b) ? (double)NAN : x;
    case hfopt_missing: return 0;
    default: return x;
  }
}

/* The derivative at x, where the function's value is y. */
static double hfopt_slope(const struct hfopt_operation *op, double x, double y) {
  const double *c = hfopt_constants + op->constants;
  switch (op->kind) {
    case hfopt_tanh: return 1 - y * y;
    case hfopt_logistic: return y * (1 - y);
    case hfopt_relu: return y > 0;
    case hfopt_exponential: return y;
    case hfopt_gaussian: return -2 * x * y;
    case hfopt_softplus: return hfopt_sigmoid(x);
    case hfopt_sine: return cos(x);
    case hfopt_silu: return y + hfopt_sigmoid(x) * (1 - y);
    case hfopt_gelu: return hfopt_normal_cdf(x) + x * 0.39894228040143268 * exp(-x * x / 2);
    case hfopt_soft_lif: return hfopt_firing_slope(x, y, c);
    case hfopt_cosine: return -sin(x);
    case hfopt_asinh: return 1 / hypot(x, 1);
    case hfopt_clip: return 1 / hypot(hfopt_excess(x, c[0], c[1]) / c[2], 1);
    case hfopt_linear: case hfopt_drop: return 1;
    case hfopt_fill: return !isnan(x);
    default: return 0; /* Tests and counts have none. */
  }
}

static double hfopt_dot(const double *a, const double *b, long count) {
  double sum = 0;
  for (long i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

static void hfopt_normalise(const double *logits, double *probabilities, long count) {
  double largest = logits[0], sum = 0;
  for (long i = 1; i < count; ++i) largest = fmax(largest, logits[i]);
  for (long i = 0; i < count; ++i) sum += probabilities[i] = exp(logits[i] - largest);
  for (long i = 0; i < count; ++i) probabilities[i] /= sum;
}

static void hfopt_compute(const struct hfopt_operation *op, double *v) {
  const double *a = v + op->a, *c = hfopt_constants + op->constants;
  double *y = v + op->result;
  if (op->kind == hfopt_softmax) {
    hfopt_normalise(a, y, op->size);
    return;
  }
  for (long i = 0; i < op->size; ++i) {
    switch (op->kind) {
      case hfopt_constant: y[i] = c[i]; break;
      case hfopt_affine: y[i] = c[i] + hfopt_dot(c + op->size + i * op->b, a, op->b); break;
      case hfopt_add: y[i] = a[i] + v[op->b + i]; break;
      case hfopt_subtract: y[i] = a[i] - v[op->b + i]; break;
      case hfopt_multiply: y[i] = a[i] * v[op->b + i]; break;
      default: y[i] = hfopt_value(op, a[i]);
    }
  }
}

/* Reverse-mode differentiation: passes the derivatives d from an operation's values to its operands. */
static void hfopt_pass_back(const struct hfopt_operation *op, const double *v, double *d) {
  const double *a = v + op->a, *y = v + op->result, *dy = d + op->result, *c = hfopt_constants + op->constants;
  const double mean = op->kind == hfopt_softmax ? hfopt_dot(y, dy, op->size) : 0;
  double *da = d + op->a;
  for (long i = 0; i < op->size; ++i) {
    const double g = dy[i] - mean;
    if (g == 0) continue; /* This also keeps a missing value's NAN out of the derivatives. */
    switch (op->kind) {
      case hfopt_constant: break;
      case hfopt_affine:
        for (long j = 0; j < op->b; ++j) da[j] += g * c[op->size + i * op->b + j];
        break;
      case hfopt_add: da[i] += g; d[op->b + i] += g; break;
      case hfopt_subtract: da[i] += g; d[op->b + i] -= g; break;
      case hfopt_multiply: da[i] += g * v[op->b + i]; d[op->b + i] += g * a[i]; break;
      case hfopt_softmax: da[i] += g * y[i]; break;
      default: da[i] += g * hfopt_slope(op, a[i], y[i]);
    }
  }
}

static void hfopt_copy(const double *from, double *to, long count) {
  for (long i = 0; i < count; ++i) to[i] = from[i];
}

/* Fills the array of values. The measured outputs may be null. */
static void hfopt_run(const double *state, const double *inputs, const double *measured, double *v) {
  hfopt_copy(inputs, v, HFOPT_INPUTS);
  hfopt_copy(state, v + HFOPT_INPUTS, HFOPT_STATES);
  for (long i = 0; i < HFOPT_MEASURED; ++i) v[HFOPT_INPUTS + HFOPT_STATES + i] = measured ? measured[i] : (double)NAN;
  for (long k = 0; k < HFOPT_OPERATIONS; ++k) hfopt_compute(hfopt_operations + k, v);
}

/* Writes the derivatives of that many results by that many of the first values. */
static void hfopt_linearise(const double *state, const double *inputs, long rows, long cols, double *jacobian) {
  double v[HFOPT_VALUES], d[HFOPT_VALUES];
  hfopt_run(state, inputs, 0, v);
  for (long row = 0; row < rows; ++row) {
    for (long i = 0; i < HFOPT_VALUES; ++i) d[i] = 0;
    d[HFOPT_RESULTS + row] = 1;
    for (long k = HFOPT_OPERATIONS - 1; k >= 0; --k) hfopt_pass_back(hfopt_operations + k, v, d);
    hfopt_copy(d, jacobian + row * cols, cols);
  }
}

void hfopt_predict(const double *inputs, double *outputs) {
  double v[HFOPT_VALUES];
  hfopt_run(hfopt_constants + HFOPT_INITIAL_STATE, inputs, 0, v);
  hfopt_copy(v + HFOPT_RESULTS, outputs, HFOPT_OUTPUTS);
}

void hfopt_jacobian(const double *inputs, double *jacobian) {
  hfopt_linearise(hfopt_constants + HFOPT_INITIAL_STATE, inputs, HFOPT_OUTPUTS, HFOPT_INPUTS, jacobian);
}
)c";

inline constexpr std::string_view recurrent_functions = R"c(
void hfopt_reset(double *state) { hfopt_copy(hfopt_constants + HFOPT_INITIAL_STATE, state, HFOPT_STATES); }

void hfopt_step(double *state, const double *inputs, double *outputs) { hfopt_warm_up(state, inputs, 0, outputs); }

void hfopt_warm_up(double *state, const double *inputs, const double *measured, double *outputs) {
  double v[HFOPT_VALUES];
  hfopt_run(state, inputs, measured, v);
  hfopt_copy(v + HFOPT_RESULTS, outputs, HFOPT_OUTPUTS);
  hfopt_copy(v + HFOPT_RESULTS + HFOPT_OUTPUTS, state, HFOPT_STATES);
}

void hfopt_step_jacobian(const double *state, const double *inputs, double *jacobian) {
  hfopt_linearise(state, inputs, HFOPT_OUTPUTS + HFOPT_STATES, HFOPT_INPUTS + HFOPT_STATES, jacobian);
}
)c";

inline constexpr std::string_view ending = "\n#endif /* HFOPT_HEADER */\n";

}  // namespace hf::c_runtime
