#pragma once

// What the kernels share in order to vectorise: stores that honour accumulation, and vector math.

#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/threads.hpp"
#include "hf/core/ops/operand.hpp"

// glibc's libmvec has vector forms of these, good to 4 units in the last place, but announces them only
// under -ffast-math. Announcing them here vectorises the shared formulas while NaN and infinity stay IEEE.
#if defined(HFOPT_HAS_LIBMVEC) && !defined(__clang__)
extern "C" {
[[gnu::simd("notinbranch")]] float expf(float) noexcept;
[[gnu::simd("notinbranch")]] double exp(double) noexcept;
[[gnu::simd("notinbranch")]] float tanhf(float) noexcept;
[[gnu::simd("notinbranch")]] double tanh(double) noexcept;
[[gnu::simd("notinbranch")]] float log1pf(float) noexcept;
[[gnu::simd("notinbranch")]] double log1p(double) noexcept;
[[gnu::simd("notinbranch")]] float sinf(float) noexcept;
[[gnu::simd("notinbranch")]] double sin(double) noexcept;
[[gnu::simd("notinbranch")]] float erfcf(float) noexcept;
[[gnu::simd("notinbranch")]] double erfc(double) noexcept;
[[gnu::simd("notinbranch")]] double pow(double, double) noexcept;
}
#endif

namespace hf::cpu {

/// What exp or tanh costs, in the units of Threads::parts_for.
inline constexpr Index transcendental_cost = 8;

/// Writes value(0), value(1), ... to a segment of the output, or adds them to it.
template <class T, class Value>
void store(const op::Out& out, Segment segment, Value&& value) {
  T* target = segment.of<T>(out);
  if (out.accumulate) {
#pragma omp simd
    for (Index j = 0; j < segment.size; ++j) target[j] += value(j);
  } else {
#pragma omp simd
    for (Index j = 0; j < segment.size; ++j) target[j] = value(j);
  }
}

/// Writes one element of an f32 or f64 output, or adds to it.
inline void store_one(const op::Out& out, Index row, Index col, double value) {
  with_real(out.dtype, [&]<class T>() {
    T& target = out.row<T>(row)[col];
    target = static_cast<T>(out.accumulate ? target + value : value);
  });
}

/// The sum of term(0), ..., term(count - 1), in double.
template <class Term>
double sum(Index count, Term&& term) {
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (Index j = 0; j < count; ++j) total += term(j);
  return total;
}

/// The weight of a row, which is 1 if there are no weights.
template <class T>
T weight_of(const Tensor& weights, Index row) {
  return weights ? *weights.row<T>(row) : T{1};
}

/// A short stretch of a row, padded to whole vectors. A scalar tanh costs as much as two or three vector
/// ones, so the tail of a row is computed as a vector too.
template <class T>
class Strip {
 public:
  static constexpr Index capacity = 256;

  Strip() = default;

  template <class Value>
  Strip(Index size, Value&& value) : padded_size_(round_up(size, 64 / sizeof(T))) {
    if (size != padded_size_)
      std::fill_n(values_.data() + padded_size_ - 64 / sizeof(T), 64 / sizeof(T), T{0});
#pragma omp simd
    for (Index j = 0; j < size; ++j) values_[j] = value(j);
  }

  Index padded_size() const { return padded_size_; }
  T& operator[](Index j) { return values_[j]; }
  T operator[](Index j) const { return values_[j]; }

  template <class Function>
  void apply(Function&& function) {
#pragma omp simd
    for (Index j = 0; j < padded_size_; ++j) values_[j] = function(values_[j]);
  }

 private:
  alignas(64) std::array<T, capacity> values_;
  Index padded_size_ = 0;
};

/// A piece of `in`, plus the bias if there is one.
template <class T>
Strip<T> biased_strip(const Tensor& in, const Tensor& bias, Segment at) {
  const T* x = at.of<T>(in);
  if (!bias) return {at.size, [=](Index j) { return x[j]; }};
  return {at.size, [=, b = at.of_row_vector<T>(bias)](Index j) { return x[j] + b[j]; }};
}

/// Cuts a segment into pieces that fit a Strip.
template <class T, class Work>
void for_strips(Segment whole, Work&& work) {
  for (Index done = 0; done < whole.size; done += Strip<T>::capacity) {
    work(Segment{whole.row, whole.col + done, std::min(Strip<T>::capacity, whole.size - done)});
  }
}

}  // namespace hf::cpu
