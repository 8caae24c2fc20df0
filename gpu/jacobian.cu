#include "gpu/kernels.hpp"
#include "gpu/team.cuh"

namespace hf::gpu {
namespace {

/// A team for each row of each Jacobian.
template <class T>
__global__ void __launch_bounds__(largest_team)
    jacobian_product(Grid<T> jacobians, Grid<T> vectors, Grid<T> out) {
  for_each_row(jacobians.rows, [&](Team team) {
    const Index index = team.row / out.cols;
    T sum = 0;
    team.for_each_pack(jacobians, [&](Place at) {
      const Pack<T> row = jacobians.load(at), x = vectors.load(at.in_row(index));
      sum += sum_lanes<T>(at, [&](int k) { return row[k] * x[k]; });
    });
    sum = team.sum(sum);
    if (team.is_leader()) out.store_one(index, team.row - index * out.cols, sum);
  });
}

/// A thread for each pack of the output, which walks down its columns of one Jacobian.
template <class T>
__global__ void transposed_jacobian_product(Grid<T> jacobians, Grid<T> vectors, Grid<T> out) {
  for_each_pack(out, [&](Place at) {
    Pack<T> sums{};
#pragma unroll 4
    for (Index i = 0; i < vectors.cols; ++i) {
      const Pack<T> row = jacobians.load(at.in_row(at.row * vectors.cols + i));
      const T x = vectors(at.row, i);
      sums = make_pack<T>([&](int k) { return sums[k] + row[k] * x; });
    }
    out.store(at, [&](int k) { return sums[k]; });
  });
}

}  // namespace

void run(Context& context, const op::JacobianProduct& op) {
  // One case's output may lie on another's vector, so all the vectors are set aside first.
  Tensor vectors = op.vectors;
  if (overlap(op.out, op.vectors)) {
    vectors = context.scratch(vectors.dtype, vectors.rows, vectors.cols);
    run(context, op::Copy{op.vectors, vectors});
  }
  with_real(op.out.dtype, [&]<class T>() {
    if (op.transpose) {
      launch(context, over_packs<T>(op.out), transposed_jacobian_product<T>, op.jacobians, vectors, op.out);
    } else {
      launch(context, over_rows<T>(op.jacobians.rows, op.jacobians.cols), jacobian_product<T>, op.jacobians,
             vectors, op.out);
    }
  });
}

}  // namespace hf::gpu
