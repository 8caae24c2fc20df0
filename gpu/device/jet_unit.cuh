#pragma once

// One unit of one point, through all the rows of its jet, which begins at the row `first`.

#include "gpu/device/launch.cuh"
#include "hf/core/ops/higher_derivatives.hpp"
#include "hf/core/ops/jet_ops.hpp"

namespace hf::gpu {

template <class Term>
struct Terms {
  const std::int32_t* data;
  int stride, count;

  Terms(const Tensor& table = {})
      : data(table.row<std::int32_t>(0)),
        stride(static_cast<int>(table.stride)),
        count(static_cast<int>(table.rows)) {}

  __device__ const Term& operator[](int k) const { return *reinterpret_cast<const Term*>(data + k * stride); }
  __device__ bool ends_row(int k) const { return k + 1 == count || (*this)[k + 1].row != (*this)[k].row; }
};

template <class T>
__device__ formula::Derivatives<T> derivatives_at(ActivationKind kind, T x) {
  using formula::derivatives_of;
  switch (kind) {
    case ActivationKind::tanh: return derivatives_of<ActivationKind::tanh>(x);
    case ActivationKind::logistic: return derivatives_of<ActivationKind::logistic>(x);
    case ActivationKind::exponential: return derivatives_of<ActivationKind::exponential>(x);
    case ActivationKind::gaussian: return derivatives_of<ActivationKind::gaussian>(x);
    case ActivationKind::softplus: return derivatives_of<ActivationKind::softplus>(x);
    case ActivationKind::sine: return derivatives_of<ActivationKind::sine>(x);
    case ActivationKind::silu: return derivatives_of<ActivationKind::silu>(x);
    case ActivationKind::gelu: return derivatives_of<ActivationKind::gelu>(x);
    default: return derivatives_of<ActivationKind::linear>(x);
  }
}

/// As op::JetActivate.
template <class T, class Matrix>
__device__ void activate_unit(ActivationKind kind, const Terms<op::ChainTerm>& terms, const Matrix& sums,
                              const Matrix& out, const Matrix& slopes, Index first, Index col) {
  const formula::Derivatives<T> all = derivatives_at<T>(kind, sums(first, col));
  const T f[] = {all.f0, all.f1, all.f2, all.f3, all.f4, all.f5};
  T value = 0, slope = 0;
  for (int k = 0; k < terms.count; ++k) {
    const op::ChainTerm& term = terms[k];
    auto product = static_cast<T>(term.coefficient);
    for (int i = 0; i < term.order; ++i) product *= sums(first + term.factors[i], col);
    value += f[term.order] * product;
    slope += f[term.order + 1] * product;
    if (!terms.ends_row(k)) continue;
    out(first + term.row, col) = value;
    if (slopes.data != nullptr) slopes(first + term.row, col) = slope;
    value = slope = 0;
  }
}

/// As op::JetMultiply.
template <class T, class Matrix>
__device__ void multiply_unit(const Terms<op::ProductTerm>& terms, const Matrix& a, const Matrix& b,
                              const Matrix& out, Index first, Index col) {
  T sum = 0;
  for (int k = 0; k < terms.count; ++k) {
    const op::ProductTerm term = terms[k];
    sum += static_cast<T>(term.coefficient) * a(first + term.row_of_a, col) * b(first + term.row_of_b, col);
    if (!terms.ends_row(k)) continue;
    out(first + term.row, col) = sum;
    sum = 0;
  }
}

}  // namespace hf::gpu
