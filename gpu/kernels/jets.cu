// A thread takes one unit of one point through all the rows of its jet, or one point through a tape.

#include "gpu/device/jet_unit.cuh"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

Shape over_units(const Tensor& jets, Index jet_rows) {
  return {{blocks_for(jets.size() / jet_rows, block_size, INT32_MAX)}, {block_size}};
}

/// Calls `work(the jet's first row, the column)` if this thread has a unit.
template <class T, class Work>
__device__ void with_own_unit(const Grid<T>& jets, Index jet_rows, Work work) {
  const Index unit = Index{blockIdx.x} * blockDim.x + threadIdx.x, point = unit / jets.cols;
  if (point * jet_rows < jets.rows) work(point * jet_rows, unit - point * jets.cols);
}

template <class T>
__global__ void activate_jets(ActivationKind kind, Terms<op::ChainTerm> terms, Index jet_rows, Grid<T> sums,
                              Grid<T> out, Grid<T> slopes) {
  with_own_unit(out, jet_rows, [&](Index first, Index col) {
    activate_unit<T>(kind, terms, sums, out, slopes, first, col);
  });
}

template <class T>
__global__ void multiply_jets(Terms<op::ProductTerm> terms, Index jet_rows, Grid<T> a, Grid<T> b,
                              Grid<T> out) {
  with_own_unit(out, jet_rows,
                [&](Index first, Index col) { multiply_unit<T>(terms, a, b, out, first, col); });
}

template <class T>
__global__ void run_tape(tape::Machine<T> machine, Index points) {
  const Index point = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (point < points) machine.run(point);
}

}  // namespace

void run(Context& context, const op::JetActivate& op) {
  with_real(op.out.dtype, [&]<class T>() {
    launch(context, over_units(op.out, op.jet_rows), activate_jets<T>, op.kind, op.terms, op.jet_rows,
           op.sums, op.out, op.slopes);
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
