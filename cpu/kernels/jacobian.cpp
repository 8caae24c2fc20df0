#include "cpu/routines.hpp"
#include "cpu/vector.hpp"

namespace hf::cpu {
namespace {

template <class T>
void multiply_case(const op::JacobianProduct& op, const T* vector, Index index) {
  const Tensor jacobian = op.jacobians.slice_rows(index * op.jacobian_rows(), op.jacobian_rows());
  if (!op.transpose) {
    for (Index i = 0; i < jacobian.rows; ++i) {
      const T* row = jacobian.row<T>(i);
      store_one(op.out, index, i, sum(jacobian.cols, [=](Index j) { return row[j] * vector[j]; }));
    }
    return;
  }
  const Segment result{index, 0, op.out.cols};
  store<T>(op.out, result, [](Index) { return T{0}; });
  for (Index i = 0; i < jacobian.rows; ++i) {
    store<T>(op::add_to(op.out), result,
             [row = jacobian.row<T>(i), x = vector[i]](Index j) { return row[j] * x; });
  }
}

constexpr Index most_unrolled_steps = 8;

/// A matrix product takes longer to set up than so short a sum takes.
template <class T, Index steps>
void add_few_steps(const Tensor& deltas, const Tensor& inputs, const op::Out& matrix) {
  if constexpr (steps > 1) {
    if (deltas.rows < steps) return add_few_steps<T, steps - 1>(deltas, inputs, matrix);
  }
  for (Index unit = 0; unit < matrix.rows; ++unit) {
    std::array<T, steps> delta;
    for (Index step = 0; step < steps; ++step) delta[step] = deltas.row<T>(step)[unit];
    store<T>(matrix, {unit, 0, matrix.cols}, [delta, x = inputs.row<T>(0), stride = inputs.stride](Index j) {
      T total = 0;
      for (Index step = 0; step < steps; ++step) total += delta[step] * x[step * stride + j];
      return total;
    });
  }
}

template <class T>
void write_case_gradient(const op::CaseGradients& op, Index index) {
  const Index steps = op.steps(), stride = op.stride(), cols = op.inputs ? op.inputs.cols : 1;
  const Tensor deltas = op.deltas.slice_rows(index * steps, steps),
               inputs = op.inputs.slice_rows(index * steps, steps);
  const op::Out matrix{op.out.carve(index * op.out.stride, deltas.cols, cols, stride), op.out.accumulate};
  if (stride > cols)
    run(Threads(1), op::Fill{{matrix.slice_cols(cols, stride - cols), matrix.accumulate}, 0});
  if (!inputs) {
    for (Index unit = 0; unit < matrix.rows; ++unit)
      store_one(matrix, unit, 0, sum(steps, [&](Index step) { return deltas.row<T>(step)[unit]; }));
  } else if (steps > most_unrolled_steps) {
    run(Threads(1), op::MatMul{deltas, inputs, matrix, true});
  } else {
    add_few_steps<T, most_unrolled_steps>(deltas, inputs, matrix);
  }
}

}  // namespace

void run(const Threads& threads, const op::CaseGradients& op) {
  if (op.out.size() == 0) return;
  with_real(op.out.dtype, [&]<class T>() {
    threads.for_rows(op.out.rows, op.out.cols * ceil_div(op.steps(), products_per_cost),
                     [&](Index index) { write_case_gradient<T>(op, index); });
  });
}

void run(const Threads& threads, const op::JacobianProduct& op) {
  with_real(op.out.dtype, [&]<class T>() {
    // One case's output may lie on another's vector, so all the vectors are set aside first.
    Tensor vectors = op.vectors;
    std::vector<T> set_aside;
    if (overlap(op.out, op.vectors)) {
      set_aside.resize(vectors.size());
      vectors.data = set_aside.data();
      vectors.stride = vectors.cols;
      run(threads, op::Copy{op.vectors, vectors});
    }
    threads.for_rows(op.out.rows, op.out.cols * vectors.cols,
                     [&](Index index) { multiply_case(op, vectors.row<T>(index), index); });
  });
}

}  // namespace hf::cpu
