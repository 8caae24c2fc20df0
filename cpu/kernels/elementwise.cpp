#include "cpu/routines.hpp"
#include "cpu/vector.hpp"
#include "hf/core/ops/op.hpp"
#include "hf/core/ops/random_sign.hpp"

namespace hf::cpu {
namespace {

template <class From, class To>
void copy(const Threads& threads, const op::Copy& op) {
  threads.for_segments(op.out, [&](Segment at) {
    if (op.transpose) {
      store<To>(op.out, at, [&](Index j) { return static_cast<To>(op.in.row<From>(at.col + j)[at.row]); });
    } else {
      store<To>(op.out, at, [in = at.of<From>(op.in)](Index j) { return static_cast<To>(in[j]); });
    }
  });
}

}  // namespace

void run(const Threads& threads, const op::Fill& op) {
  with_real(op.out.dtype, [&]<class T>() {
    const auto value = static_cast<T>(op.value);
    threads.for_segments(op.out, [&](Segment at) { store<T>(op.out, at, [=](Index) { return value; }); });
  });
}

void run(const Threads& threads, const op::RandomSigns& op) {
  with_real(op.out.dtype, [&]<class T>() {
    threads.for_segments(op.out, [&](Segment at) {
      store<T>(op.out, at, [&](Index j) {
        return static_cast<T>(random_sign(op.seed, at.row * op.out.cols + at.col + j));
      });
    });
  });
}

void run(const Threads& threads, const op::Copy& op) {
  if (op.in.dtype == DType::i32) return copy<std::int32_t, std::int32_t>(threads, op);
  with_floating(op.in.dtype, [&]<class From>() {
    with_floating(op.out.dtype, [&]<class To>() { copy<From, To>(threads, op); });
  });
}

void run(const Threads& threads, const op::Gather& op) {
  const auto index_of = [&](Index row) { return *op.indices.row<std::int32_t>(row); };
  for (Index row = 0; row < op.indices.rows; ++row) {
    if (index_of(row) < 0 || index_of(row) >= op.in.rows) reject_index(row, index_of(row), op.in.rows);
  }
  with_element(op.in.dtype, [&]<class T>() {
    threads.for_segments(op.out, [&](Segment at) {
      store<T>(op.out, at, [in = op.in.row<T>(index_of(at.row)) + at.col](Index j) { return in[j]; });
    });
  });
}

void run(const Threads& threads, const op::Scale& op) {
  with_real(op.in.dtype, [&]<class T>() {
    const auto factor = static_cast<T>(op.factor * weight_of<double>(op.scalar, 0));
    threads.for_segments(op.out, [&](Segment at) {
      store<T>(op.out, at, [factor, in = at.of<T>(op.in)](Index j) { return factor * in[j]; });
    });
  });
}

void run(const Threads& threads, const op::Multiply& op) {
  with_real(op.a.dtype, [&]<class T>() {
    threads.for_segments(op.out, [&](Segment at) {
      store<T>(op.out, at, [a = at.of<T>(op.a), b = at.of<T>(op.b)](Index j) { return a[j] * b[j]; });
    });
  });
}

void run(const Threads& threads, const op::AddBias& op) {
  with_real(op.matrix.dtype, [&]<class T>() {
    threads.for_segments(op.matrix, [&](Segment at) {
      const T* in = at.of<T>(op.matrix);
      const T* bias = at.of_row_vector<T>(op.bias);
      if (op.slopes) {
        store<T>(op.matrix, at,
                 [=, slopes = at.of<T>(op.slopes)](Index j) { return (in[j] + bias[j]) * slopes[j]; });
      } else {
        store<T>(op.matrix, at, [=](Index j) { return in[j] + bias[j]; });
      }
    });
  });
}

void run(const Threads& threads, const op::Power& op) {
  with_real(op.in.dtype, [&]<class T>() {
    const auto power = [&](Segment at) {
      store<T>(op.out, at, [in = at.of<T>(op.in), shift = op.shift, exponent = op.exponent](Index j) {
        return static_cast<T>(std::pow(in[j] + shift, exponent));
      });
    };
    threads.for_segments(op.out, power, transcendental_cost);
  });
}

}  // namespace hf::cpu
