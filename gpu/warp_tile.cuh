#pragma once

// One warp's part of a matrix product: M x N sums in registers, over operands that lie in shared memory.
// FmaTile computes in exact arithmetic and TensorTile in TF32; they have one interface.
//
//   add(a, b, depth)   adds the product. The depth is a multiple of 8.
//   for_each(visit)    calls visit(row, col, run) with each of the thread's runs of adjacent sums

#include "gpu/launch.cuh"
#include "gpu/run.cuh"

namespace hf::gpu {

/// A row-major matrix in shared memory, padded so far that a tile needs no bounds.
template <class T>
struct Sheet {
  T* data;
  int stride;

  __device__ T& operator()(int row, int col) const { return data[row * stride + col]; }
  __device__ Sheet from(int row, int col) const { return {&(*this)(row, col), stride}; }

  template <int n>
  __device__ Run<T, n>& run(int row, int col) const {
    return reinterpret_cast<Run<T, n>&>((*this)(row, col));
  }
};

/// Where the index of the sum runs in an operand.
enum class Sum { along_rows, down_columns };

/// Each thread has an eighth of the rows and a quarter of the columns.
template <class T, int M, int N, Sum in_a, Sum in_b>
class FmaTile {
 public:
  template <class A, class B>
  __device__ void add(const A& a, const B& b, int depth) {
#pragma unroll 2
    for (int k = 0; k < depth; k += n) {
      T left[rows][n], right[cols][n];
      load<in_a, 8>(a, down(), k, left);
      load<in_b, 4>(b, across(), k, right);
#pragma unroll
      for (int step = 0; step < n; ++step) {
#pragma unroll
        for (int i = 0; i < rows * cols; ++i)
          sums_[i / cols][i % cols] += left[i / cols][step] * right[i % cols][step];
      }
    }
  }

  template <class Visit>
  __device__ void for_each(Visit visit) const {
    constexpr int length = in_b == Sum::along_rows ? 1 : n;
#pragma unroll
    for (int i = 0; i < rows * cols; i += length) {
      Run<T, length> run;
#pragma unroll
      for (int k = 0; k < length; ++k) run.values[k] = sums_[i / cols][i % cols + k];
      visit(line<in_a, 8, rows>(down(), i / cols), line<in_b, 4, cols>(across(), i % cols), run);
    }
  }

 private:
  static constexpr int n = pack_size<T>, rows = M / 8, cols = N / 4;

  // A 16-byte load from shared memory takes half the time if the lanes agree in pairs, one or two apart. So
  // the lowest bit of the lane counts across, and the next one down.
  __device__ static int across() { return (threadIdx.x & 1) | (threadIdx.x >> 1 & 2); }
  __device__ static int down() { return (threadIdx.x >> 1 & 1) | (threadIdx.x >> 2 & 6); }

  /// The `i`th line of the thread `own` among `threads`. Either way, neighbours read from different banks.
  template <Sum sum, int threads, int lines>
  __device__ static int line(int own, int i) {
    return sum == Sum::along_rows ? own + threads * i : own * lines + i;
  }

  template <Sum sum, int threads, int lines, class Operand>
  __device__ static void load(const Operand& operand, int own, int k, T (&values)[lines][n]) {
#pragma unroll
    for (int i = 0; i < lines; ++i) {
      const Run<T, n> run =
          sum == Sum::along_rows
              ? operand.template run<n>(line<sum, threads, lines>(own, i), k)
              : operand.template run<n>(k + i % n, line<sum, threads, lines>(own, i / n * n));
#pragma unroll
      for (int j = 0; j < n; ++j)
        (sum == Sum::along_rows ? values[i][j] : values[i / n * n + j][i % n]) = run[j];
    }
  }

  T sums_[rows][cols] = {};
};

/// In an m16n8k8 product, lane 4 g + t gives A[g][t], A[g + 8][t], B[t][g] and the same at depth t + 4, and
/// gets C[g][2 t], C[g][2 t + 1] and the same of row g + 8 (PTX manual, "Matrix fragments for mma.m16n8k8").
/// Where `a` sums along its rows, the depths are renumbered to 2 t and 2 t + 1, which are one load.
template <class T, int M, int N, Sum in_a, Sum in_b>
class TensorTile {
 public:
  template <class A, class B>
  __device__ void add(const A& a, const B& b, int depth) {
#pragma unroll 4
    for (int k = 0; k < depth; k += 8) {
      Run<unsigned, 2> left[M / 8], right[N / 8];
#pragma unroll
      for (int i = 0; i < M / 8; ++i) left[i] = load<in_a>(a, 8 * i + g(), k);
#pragma unroll
      for (int j = 0; j < N / 8; ++j) right[j] = load<in_b>(b, 8 * j + g(), k);
#pragma unroll
      for (int i = 0; i < M / 8; i += 2) {
#pragma unroll
        for (int j = 0; j < N / 8; ++j)
          multiply_add(sums_[i][j], sums_[i + 1][j], left[i], left[i + 1], right[j]);
      }
    }
  }

  template <class Visit>
  __device__ void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < M / 8; ++i) {
#pragma unroll
      for (int j = 0; j < N / 8; ++j) visit(8 * i + g(), 8 * j + 2 * t(), sums_[i][j]);
    }
  }

 private:
  using Bits = Run<unsigned, 2>;

  __device__ static int g() { return threadIdx.x % warp_size / 4; }
  __device__ static int t() { return threadIdx.x % 4; }

  /// Tensor cores cut the low bits off, which shrinks every product. Stretching by about half a step first
  /// rounds without bias, in one instruction, and leaves NaNs and TF32 numbers as they are.
  __device__ static unsigned rounded(float value) { return __float_as_uint(value * (1 + 0.72F * 0x1p-11F)); }

  template <Sum sum, class Operand>
  __device__ static Bits load(const Operand& operand, int line, int k) {
    if constexpr (sum == Sum::along_rows) {
      const Run<float, 2> pair = operand.template run<2>(line, k + 2 * t());
      return {rounded(pair[0]), rounded(pair[1])};
    } else {
      const int first = k + (in_a == Sum::along_rows ? 2 * t() : t()), gap = in_a == Sum::along_rows ? 1 : 4;
      return {rounded(operand.template run<1>(first, line)[0]),
              rounded(operand.template run<1>(first + gap, line)[0])};
    }
  }

  __device__ static void multiply_add([[maybe_unused]] Run<float, 2>& upper_sums,
                                      [[maybe_unused]] Run<float, 2>& lower_sums, [[maybe_unused]] Bits upper,
                                      [[maybe_unused]] Bits lower, [[maybe_unused]] Bits b) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(upper_sums.values[0]), "+f"(upper_sums.values[1]), "+f"(lower_sums.values[0]),
          "+f"(lower_sums.values[1])
        : "r"(upper.values[0]), "r"(lower.values[0]), "r"(upper.values[1]), "r"(lower.values[1]),
          "r"(b.values[0]), "r"(b.values[1]));
#endif
  }

  Run<float, 2> sums_[M / 8][N / 8] = {};
};

template <class T, bool on_tensor_cores, int M, int N, Sum in_a, Sum in_b>
using WarpTile =
    std::conditional_t<on_tensor_cores, TensorTile<T, M, N, in_a, in_b>, FmaTile<T, M, N, in_a, in_b>>;

}  // namespace hf::gpu
