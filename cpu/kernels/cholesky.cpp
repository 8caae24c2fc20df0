#include <limits>

#include <Eigen/Cholesky>

#include "cpu/routines.hpp"

namespace hf::cpu {
namespace {

/// Eigen's solvers are fastest on columns, so they see each matrix transposed.
Eigen::Map<Eigen::MatrixXd, Eigen::Unaligned, Eigen::OuterStride<>> transposed(const Tensor& square) {
  return {square.row<double>(0), square.cols, square.rows, Eigen::OuterStride<>(square.stride)};
}

void invert_in_f64(const Threads& threads, const op::InverseCholesky& op) {
  const Index order = op.in.rows;
  Eigen::MatrixXd factor = transposed(op.in);
  factor.diagonal().array() += op.shift;
  const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> cholesky(factor);
  // A NaN passes Eigen's own test.
  if (cholesky.info() != Eigen::Success || factor.diagonal().hasNaN())
    return run(threads, op::Fill{op.out, std::numeric_limits<double>::quiet_NaN()});

  // Solves L' X = I in strips of columns, each of which is zero below its part of the diagonal. Later strips
  // cost more, so the threads take them in turn.
  constexpr Index strip = 32;
  const int parts = threads.parts_for(ceil_div(order, strip), order * order);
  auto inverse = transposed(op.out);
  threads.split(parts, parts, [&](int part, Range /*range*/) {
    for (Index first = part * strip; first < order; first += parts * strip) {
      const Index last = std::min(first + strip, order);
      auto columns = inverse.middleCols(first, last - first);
      columns.setZero();
      columns.middleRows(first, last - first).setIdentity();
      factor.topLeftCorner(last, last)
          .transpose()
          .triangularView<Eigen::Upper>()
          .solveInPlace(columns.topRows(last));
    }
  });
}

}  // namespace

void run(const Threads& threads, const op::InverseCholesky& op) {
  if (op.out.size() == 0) return;
  if (op.in.dtype == DType::f64) return invert_in_f64(threads, op);
  Eigen::MatrixXd memory(op.in.rows, op.in.rows);
  const Tensor wide{memory.data(), DType::f64, op.in.rows, op.in.rows, op.in.rows};
  run(threads, op::Copy{op.in, wide});
  invert_in_f64(threads, {wide, wide, op.shift});
  run(threads, op::Copy{wide, op.out});
}

}  // namespace hf::cpu
