// A thread takes one unit of one point through all the rows of its jet, or one point through a tape.

#include "gpu/device/launch.cuh"
#include "gpu/runtime/launchers.hpp"
#include "hf/core/ops/higher_derivatives.hpp"

namespace hf::gpu {
namespace {

template <class Term>
struct Terms {
  const std::int32_t* data;
  Index stride;
  int count;

  Terms(const Tensor& table)
      : data(table.row<std::int32_t>(0)), stride(table.stride), count(static_cast<int>(table.rows)) {}

  __device__ const Term& operator[](int k) const { return *reinterpret_cast<const Term*>(data + k * stride); }
  __device__ bool ends_row(int k) const { return k + 1 == count || (*this)[k + 1].row != (*this)[k].row; }
};

Shape over_units(const Tensor& jets, Index jet_rows) {
  return {{blocks_for(jets.size() / jet_rows, block_size, INT32_MAX)}, {block_size}};
}

/// Calls `work(the jet's first row, the column)` if this thread has a unit.
template <class T, class Work>
__device__ void with_own_unit(const Grid<T>& jets, Index jet_rows, Work work) {
  const Index unit = Index{blockIdx.x} * blockDim.x + threadIdx.x, point = unit / jets.cols;
  if (point * jet_rows < jets.rows) work(point * jet_rows, unit - point * jets.cols);
}

template <class T, ActivationKind kind>
__global__ void activate_jets(Terms<op::ChainTerm> terms, Index jet_rows, Grid<T> sums, Grid<T> out,
                              Grid<T> slopes) {
  with_own_unit(out, jet_rows, [&](Index first, Index col) {
    const formula::Derivatives<T> all = formula::derivatives_of<kind>(sums(first, col));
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
      if (slopes) slopes(first + term.row, col) = slope;
      value = slope = 0;
    }
  });
}

template <class T>
__global__ void multiply_jets(Terms<op::ProductTerm> terms, Index jet_rows, Grid<T> a, Grid<T> b,
                              Grid<T> out) {
  with_own_unit(out, jet_rows, [&](Index first, Index col) {
    T sum = 0;
    for (int k = 0; k < terms.count; ++k) {
      const op::ProductTerm term = terms[k];
      sum += static_cast<T>(term.coefficient) * a(first + term.row_of_a, col) * b(first + term.row_of_b, col);
      if (!terms.ends_row(k)) continue;
      out(first + term.row, col) = sum;
      sum = 0;
    }
  });
}

template <class T>
__global__ void run_tape(tape::Machine<T> machine, Index points) {
  const Index point = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (point < points) machine.run(point);
}

}  // namespace

void run(Context& context, const op::JetActivate& op) {
  with_real(op.out.dtype, [&]<class T>() {
    formula::with_smooth_kind(op.kind, [&]<ActivationKind kind>() {
      launch(context, over_units(op.out, op.jet_rows), activate_jets<T, kind>, op.terms, op.jet_rows, op.sums,
             op.out, op.slopes);
    });
  });
}

void run(Context& context, const op::JetMultiply& op) {
  with_real(op.out.dtype, [&]<class T>() {
    launch(context, over_units(op.out, op.jet_rows), multiply_jets<T>, op.terms, op.jet_rows, op.a, op.b,
           op.out);
  });
}

void run(Context& context, const op::RunTape& op) {
  constexpr int threads = 2 * warp_size;
  with_real(op.jets.dtype, [&]<class T>() {
    launch(context, {{blocks_for(op.residuals.rows, threads, INT32_MAX)}, {threads}}, run_tape<T>,
           op.machine<T>(), op.residuals.rows);
  });
}

}  // namespace hf::gpu
