#include "gpu/device/held_row.cuh"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

/// A team for each row of each Jacobian.
template <class Row, class T = typename Row::T>
__global__ void __launch_bounds__(largest_team)
    jacobian_product(Grid<T> jacobians, Grid<T> vectors, Grid<T> out) {
  const Team team = own_team(jacobians.rows);
  const Index index = team.row / out.cols;
  const Row row(team, jacobians), x(Team{index, team.has_row}, vectors);
  T sum = 0;
  row.for_each([&](Slot at) { sum += row[at] * x[at]; });
  sum = team.sum(sum);
  if (team.is_leader()) out.store_one(index, team.row - index * out.cols, sum);
}

/// A thread for each run of the output, which walks down its columns of one Jacobian.
template <class T, int width>
__global__ void transposed_jacobian_product(Grid<T> jacobians, Grid<T> vectors, Grid<T> out) {
  const Index element = (Index{blockIdx.x} * blockDim.x + threadIdx.x) * width;
  const Index index = element / out.cols, col = element - index * out.cols;
  if (index >= out.rows) return;
  T sums[width] = {};
#pragma unroll 8
  for (Index i = 0; i < vectors.cols; ++i) {
    const Run<T, width> row = load_run<width>(&jacobians(index * vectors.cols + i, col));
    const T x = vectors(index, i);
#pragma unroll
    for (int k = 0; k < width; ++k) sums[k] += row[k] * x;
  }
  store_run<width>(&out(index, col), out.accumulate, [&](int k) { return sums[k]; });
}

template <class T>
__global__ void case_gradients(Grid<T> deltas, Grid<T> inputs, Index steps, Index stride, Grid<T> out) {
  const Index cols = inputs ? inputs.cols : 1;
  for_each_pack(out, [&](Place at) {
    out.store(at, [&](int k) {
      const Index unit = (at.col + k) / stride, col = at.col + k - unit * stride;
      T sum = 0;
      for (Index row = at.row * steps; k < at.count && col < cols && row < (at.row + 1) * steps; ++row)
        sum += deltas(row, unit) * (inputs ? inputs(row, col) : T{1});
      return sum;
    });
  });
}

}  // namespace

void run(Context& context, const op::CaseGradients& op) {
  if (op.out.size() == 0) return;
  with_real(op.out.dtype, [&]<class T>() {
    launch(context, over_packs<T>(op.out), case_gradients<T>, op.deltas, op.inputs, op.steps(), op.stride(),
           op.out);
  });
}

void run(Context& context, const op::JacobianProduct& op) {
  // One case's output may lie on another's vector, so all the vectors are set aside first.
  Tensor vectors = op.vectors;
  if (overlap(op.out, op.vectors)) {
    vectors = context.scratch(vectors.dtype, vectors.rows, vectors.cols);
    run(context, op::Copy{op.vectors, vectors});
  }
  with_real(op.out.dtype, [&]<class T>() {
    with_width<T>({op.jacobians, op.transpose ? Tensor(op.out) : vectors}, [&]<int width>() {
      if (op.transpose) {
        const Shape shape{{blocks_for(op.out.size(), block_size * width, largest_grid)}, {block_size}};
        launch(context, shape, transposed_jacobian_product<T, width>, op.jacobians, vectors, op.out);
      } else {
        using Row = WideRow<T, width, 64>;
        launch(context, Row::shape(op.jacobians), jacobian_product<Row>, op.jacobians, vectors, op.out);
      }
    });
  });
}

}  // namespace hf::gpu
