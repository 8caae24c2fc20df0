#pragma once

// One warp's part of a matrix product: M x N sums in registers, over operands that lie in shared memory.
// FmaTile computes in exact arithmetic and TensorTile in TF32; they have one interface.
//
//   add(a, b, depth, wait)   adds the product, whose depth is a multiple of 8. It calls the optional `wait()`
//   once
//                            it has its addresses, and before it reads.
//   Sums, runs               a thread holds that many runs of adjacent sums
//   row(r), col(r)           where its `r`th lies
//   get(r), set(r, sums)

#include "gpu/device/run.cuh"
#include "gpu/device/shared_memory.cuh"

namespace hf::gpu {

/// A row-major matrix in shared memory, padded so far that a tile needs no bounds. Its rows should be
/// an odd number of packs apart, so that they start in different banks.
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

/// The shuffle shows the compiler that all lanes agree, so what follows from it needs no register in each.
__device__ inline int own_warp() { return __shfl_sync(~0U, threadIdx.x / warp_size, 0); }

struct NoWait {
  __device__ void operator()() const {}
};

/// Where the index of the sum runs in an operand.
enum class Sum { along_rows, down_columns };

/// Each thread has an eighth of the rows and a quarter of the columns.
template <class T, int M, int N, Sum in_a, Sum in_b>
class FmaTile {
  static constexpr int n = pack_size<T>, rows = M / 8, cols = N / 4, length = in_b == Sum::along_rows ? 1 : n;

 public:
  using Sums = Run<T, length>;
  static constexpr int runs = rows * cols / length;

  __device__ static int row(int r) { return line<in_a, 8, rows>(down(), r * length / cols); }
  __device__ static int col(int r) { return line<in_b, 4, cols>(across(), r * length % cols); }
  __device__ Sums get(int r) const { return sums_[r]; }
  __device__ void set(int r, const Sums& sums) { sums_[r] = sums; }

  template <class A, class B, class Wait = NoWait>
  __device__ void add(const A& a, const B& b, int depth, Wait wait = {}) {
    A own_a = in_a == Sum::along_rows ? a.from(row(0), 0) : a.from(0, row(0));
    B own_b = in_b == Sum::along_rows ? b.from(col(0), 0) : b.from(0, col(0));
    wait();
#pragma unroll 2
    for (int k = 0; k < depth; k += n) {
      T left[rows][n], right[cols][n];
      take<in_a, 8>(own_a, left);
      take<in_b, 4>(own_b, right);
#pragma unroll
      for (int step = 0; step < n; ++step) {
#pragma unroll
        for (int i = 0; i < rows * cols; ++i)
          sums_[i / length].values[i % length] += left[i / cols][step] * right[i % cols][step];
      }
    }
  }

 private:
  // A 16-byte load from shared memory takes half the time if the lanes agree in pairs, one or two apart. So
  // the lowest bit of the lane counts across, and the next one down.
  __device__ static int across() { return (threadIdx.x & 1) | (threadIdx.x >> 1 & 2); }
  __device__ static int down() { return (threadIdx.x >> 1 & 1) | (threadIdx.x >> 2 & 6); }

  /// The `i`th line of the thread `own` among `threads`. Either way, neighbours read from different banks.
  template <Sum sum, int threads, int lines>
  __device__ static int line(int own, int i) {
    return sum == Sum::along_rows ? own + threads * i : own * lines + i;
  }

  /// Loads a pack's depth of the thread's lines, and moves past it.
  template <Sum sum, int threads, int lines, class Operand>
  __device__ static void take(Operand& operand, T (&values)[lines][n]) {
    constexpr bool along = sum == Sum::along_rows;
#pragma unroll
    for (int i = 0; i < lines; ++i) {
      const Run<T, n> run = operand.template run<n>(along ? threads * i : i % n, along ? 0 : i / n * n);
#pragma unroll
      for (int j = 0; j < n; ++j) (along ? values[i][j] : values[i / n * n + j][i % n]) = run[j];
    }
    operand = along ? operand.from(0, n) : operand.from(n, 0);
  }

  Sums sums_[runs] = {};
};

/// In an m16n8k8 product, lane 4 g + t gives A[g][t], A[g + 8][t], B[t][g] and the same at depth t + 4, and
/// gets C[g][2 t], C[g][2 t + 1] and the same of row g + 8 (PTX manual, "Matrix fragments for mma.m16n8k8").
/// Rows or depths are renumbered where that spreads a warp's accesses over the banks.
template <class T, int M, int N, Sum in_a, Sum in_b>
class TensorTile {
 public:
  using Sums = Run<float, 2>;
  static constexpr int runs = M / 8 * N / 8;

  __device__ static int row(int r) { return r / (N / 8) * 8 + renumbered(g()); }
  __device__ static int col(int r) { return r % (N / 8) * 8 + 2 * t(); }
  __device__ Sums get(int r) const { return {sums_[r][0] * lost, sums_[r][1] * lost}; }
  __device__ void set(int r, const Sums& sums) { sums_[r] = {sums[0] * (1 / lost), sums[1] * (1 / lost)}; }

  template <class A, class B, class Wait = NoWait>
  __device__ void add(const A& a, const B& b, int depth, Wait wait = {}) {
    Reader<A, in_a, true> own_a(a);
    Reader<B, in_b, false> own_b(b);
    wait();
#pragma unroll 4
    for (int k = 0; k < depth; k += 8) {
      unsigned left[M / 16][4], right[N / 16][4];
      own_a.take(left);
      own_b.take(right);
#pragma unroll
      for (int i = 0; i < M / 16; ++i) {
#pragma unroll
        for (int j = 0; j < N / 8; ++j)
          multiply_add(sums_[2 * i * N / 8 + j], sums_[(2 * i + 1) * N / 8 + j], left[i],
                       &right[j / 2][j % 2 * 2]);
      }
    }
  }

 private:
  /// Tensor cores cut the low bits off both operands, each of which so loses 2^-11 / (2 ln 2) of itself on
  /// average. Giving that back to the sum leaves the error that rounding would, and costs nothing in the
  /// loop.
  static constexpr float lost = 1 + 2 * 0.7213F * 0x1p-11F;

  __device__ static int lane() { return threadIdx.x % warp_size; }
  __device__ static int g() { return lane() / 4; }
  __device__ static int t() { return threadIdx.x % 4; }
  __device__ static int renumbered(int row) { return in_a == Sum::along_rows ? row % 4 * 2 + row / 4 : row; }

  /// Loads fragments of 16 lines, eight deep.
  template <class Operand, Sum sum, bool is_a>
  class Reader {
    static constexpr bool along = sum == Sum::along_rows;
    static constexpr bool has_ldmatrix = along && std::is_same_v<Operand, Sheet<float>>;
    static constexpr int depth_step = in_a == Sum::along_rows ? 1 : 2,
                         depth_gap = in_a == Sum::along_rows ? 4 : 1;

   public:
    // For ldmatrix, each lane names one of the eight rows of one of a fragment's four quarters.
    __device__ explicit Reader(const Operand& operand)
        : own_(has_ldmatrix ? moved(operand, own_line(lane() % 8) + line_of(lane() / 8), depth_of(lane() / 8))
                            : moved(operand, own_line(g()), depth_step * t())) {}

    template <int count>
    __device__ void take(unsigned (&fragments)[count][4]) {
#pragma unroll
      for (int i = 0; i < count; ++i) {
        unsigned(&to)[4] = fragments[i];
        if constexpr (has_ldmatrix) {
          asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                       : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                       : "r"(shared_address(&own_(16 * i, 0)))
                       : "memory");
        } else {
#pragma unroll
          for (int j = 0; j < 4; ++j)
            to[j] = __float_as_uint(moved(own_, 16 * i + line_of(j), depth_of(j)).template run<1>(0, 0)[0]);
        }
      }
      own_ = moved(own_, 0, 8);
    }

   private:
    __device__ static int own_line(int line) { return is_a ? renumbered(line) : line; }
    __device__ static int line_of(int quarter) { return 8 * (is_a ? quarter % 2 : quarter / 2); }
    __device__ static int depth_of(int quarter) { return depth_gap * (is_a ? quarter / 2 : quarter % 2); }
    __device__ static Operand moved(const Operand& operand, int lines, int depth) {
      return along ? operand.from(lines, depth) : operand.from(depth, lines);
    }

    Operand own_;
  };

  __device__ static void multiply_add([[maybe_unused]] Sums& upper, [[maybe_unused]] Sums& lower,
                                      [[maybe_unused]] const unsigned* a,
                                      [[maybe_unused]] const unsigned* b) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(upper.values[0]), "+f"(upper.values[1]), "+f"(lower.values[0]), "+f"(lower.values[1])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#endif
  }

  Sums sums_[runs] = {};
};

/// Calls `visit(r)` for each of a thread's runs.
template <class Tile, class Visit>
__device__ void for_each_run(const Tile& /*tile*/, Visit visit) {
#pragma unroll
  for (int r = 0; r < Tile::runs; ++r) visit(r);
}

/// The place in a sheet of a thread's `r`th run.
template <class Tile, class T>
__device__ typename Tile::Sums& run_in(const Sheet<T>& sheet, const Tile& tile, int r) {
  return sheet.template run<Tile::Sums::size>(tile.row(r), tile.col(r));
}

template <class T, bool on_tensor_cores, int M, int N, Sum in_a, Sum in_b>
using WarpTile =
    std::conditional_t<on_tensor_cores, TensorTile<T, M, N, in_a, in_b>, FmaTile<T, M, N, in_a, in_b>>;

/// Calls `function.operator()<T, on_tensor_cores>()` with the arithmetic that the context's math allows.
template <class Function>
void with_warp_tile(const Context& context, DType dtype, Function function) {
  if (dtype == DType::f32 && context.math() != Math::exact)
    return function.template operator()<float, true>();
  with_real(dtype, [&]<class T>() { function.template operator()<T, false>(); });
}

}  // namespace hf::gpu
