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

}  // namespace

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
