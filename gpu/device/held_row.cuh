#pragma once

// A team's row, read once and then held in registers for as many passes as a kernel makes. WideRow and
// NarrowRow have one interface: `for_each` visits a thread's slots, `[]` gives the number in a slot, and
// `write` stores a number for each. A thread's outputs replace only what it has read, so they may be in
// place.

#include <climits>

#include "gpu/device/run.cuh"
#include "gpu/device/team.cuh"

namespace hf::gpu {

/// One of a thread's elements. Loops over slots are unrolled, so that `held` is known to the compiler.
struct Slot {
  static constexpr int in_memory = -1;

  Index col;
  int held;  ///< Its place among the thread's registers, or `in_memory`.

  __device__ Slot operator+(int k) const { return {col + k, held == in_memory ? held : held + k}; }
};

/// The team takes runs of `width` elements in turn. A thread holds up to `bytes` of them, and reads what lies
/// beyond in each pass.
template <class StoredType, int width, int bytes>
class WideRow {
 public:
  using Stored = StoredType;
  using T = Arithmetic<Stored>;

  /// A team is at least as wide as a sector of memory.
  static Shape shape(const Tensor& matrix) {
    constexpr Index sector = 32 / sizeof(Stored);
    const Index threads = std::max(ceil_div(matrix.cols, capacity), std::min(matrix.cols, sector) / width);
    return over_rows_in_teams(matrix.rows, threads);
  }

  __device__ WideRow(Team team, const Grid<Stored>& matrix, const Stored* bias = nullptr)
      : row_(team.row), cols_(team.has_row ? matrix.cols : 0), matrix_(matrix), bias_(bias) {
    const Stored* const first = &matrix(row_, 0);
    Run<Stored, width> runs[capacity / width] = {};
    for_held_runs([&](Slot at) { runs[at.held / width] = load_run<width>(first + at.col); });
#pragma unroll
    for (int held = 0; held < capacity; ++held) values_[held] = runs[held / width][held % width];
    if (bias == nullptr) return;
    for_held_runs([&](Slot at) {
      const Run<Stored, width> run = load_run<width>(bias + at.col);
#pragma unroll
      for (int k = 0; k < width; ++k) values_[at.held + k] += run[k];
    });
  }

  __device__ T operator[](Slot at) const {
    if (at.held != Slot::in_memory) return values_[at.held];
    return T{matrix_(row_, at.col)} + (bias_ != nullptr ? T{bias_[at.col]} : T{0});
  }

  /// In the order of the columns.
  template <class Work>
  __device__ void for_each(Work work) const {
    for_runs([&](Slot at) {
#pragma unroll
      for (int k = 0; k < width; ++k) work(at + k);
    });
  }

  template <class Value>
  __device__ void write(const Grid<Stored>& out, Value value) const {
    Stored* const first = &out(row_, 0);
    for_runs([&](Slot at) {
      store_run<width>(first + at.col, out.accumulate, [&](int k) { return value(at + k); });
    });
  }

 private:
  /// Single elements need as many registers again for their addresses.
  static constexpr int capacity = (width == 1 ? bytes / 2 : bytes) / sizeof(T);
  static_assert(capacity % width == 0);

  template <class Work>
  __device__ void for_held_runs(Work work) const {
    const int end = static_cast<int>(min(cols_, Index{capacity * largest_team}));
#pragma unroll
    for (int held = 0; held < capacity; held += width) {
      const int col = held * blockDim.x + threadIdx.x * width;
      if (col < end) work(Slot{col, held});
    }
  }

  template <class Work>
  __device__ void for_runs(Work work) const {
    for_held_runs(work);
#pragma unroll 1
    for (Index col = capacity * blockDim.x + threadIdx.x * width; col < cols_; col += blockDim.x * width) {
      work(Slot{col, Slot::in_memory});
    }
  }

  Index row_, cols_;
  const Grid<Stored>& matrix_;
  const Stored* bias_;
  T values_[capacity];
};

/// A thread holds a whole row. Were it to fetch that alone, each of a warp's accesses would touch 32 sectors
/// of memory. So the warp moves its 32 rows in the order of their addresses, through a tile of shared memory.
template <class StoredType>
class NarrowRow {
 public:
  using Stored = StoredType;
  using T = Arithmetic<Stored>;

  /// Rows of 64 bytes would put half of a warp's threads on one bank of the tile, and suit a WideRow well.
  static constexpr int capacity = 64 / sizeof(T) - 1;

  /// Offsets within a warp's rows are ints.
  static bool fits(const Tensor& matrix) {
    return matrix.cols <= capacity && matrix.stride <= INT_MAX / warp_size;
  }
  static Shape shape(const Tensor& matrix) { return over_rows_in_teams(matrix.rows, 1); }

  __device__ NarrowRow(Team team, const Grid<Stored>& matrix, const Stored* bias = nullptr)
      : first_row_(team.row - lane()),
        cols_(static_cast<int>(matrix.cols)),
        own_cols_(team.has_row ? cols_ : 0),
        elements_(cols_ * static_cast<int>(max(Index{0}, min(Index{warp_size}, matrix.rows - first_row_)))) {
    Stored loaded[capacity] = {};
    for_tile(matrix, [&](int turn, const Stored* element) { loaded[turn] = *element; });
    __syncwarp();
#pragma unroll
    for (int turn = 0; turn < capacity; ++turn) tile()[turn * warp_size + lane()] = loaded[turn];
    __syncwarp();
#pragma unroll
    for (int col = 0; col < capacity; ++col) values_[col] = tile()[lane() * cols_ + col];
    if (bias != nullptr) for_each([&](Slot at) { values_[at.held] += T{bias[at.col]}; });
  }

  __device__ T operator[](Slot at) const { return values_[at.held]; }

  template <class Work>
  __device__ void for_each(Work work) const {
#pragma unroll
    for (int col = 0; col < capacity; ++col) {
      if (col >= own_cols_) break;
      work(Slot{col, col});
    }
  }

  /// The whole warp must call this.
  template <class Value>
  __device__ void write(const Grid<Stored>& out, Value value) const {
    T* const own = tile() + lane() * cols_;
    const T* const in_turns = tile() + lane();
    __syncwarp();
    for_each([&](Slot at) { own[at.held] = value(at); });
    __syncwarp();
    for_tile(out, [&](int turn, Stored* element) {
      store_run<1>(element, out.accumulate, [&](int) { return in_turns[turn * warp_size]; });
    });
  }

 private:
  __device__ static int lane() { return threadIdx.y % warp_size; }

  /// The warp's rows, without gaps.
  __device__ static T* tile() {
    __shared__ T tiles[block_size / warp_size][warp_size * capacity];
    return tiles[threadIdx.y / warp_size];
  }

  /// Calls `work(turn, where it lies in the matrix)` for element `turn * warp_size + lane()` of the tile.
  template <class Work>
  __device__ void for_tile(const Grid<Stored>& matrix, Work work) const {
    Stored* const first = &matrix(first_row_, 0);
    const int gap = static_cast<int>(matrix.stride) - cols_;
    // The row is element / cols, which this gives exactly as long as element * cols < 2^16.
    const int reciprocal = (1 << 16) / max(cols_, 1) + 1;
#pragma unroll
    for (int turn = 0; turn < capacity; ++turn) {
      const int element = turn * warp_size + lane();
      if (element >= elements_) break;
      work(turn, first + (element + (element * reciprocal >> 16) * gap));
    }
  }

  Index first_row_;
  int cols_, own_cols_, elements_;
  T values_[capacity];
};

/// Calls `function.operator()<Row>()` with the kind of row that suits the matrices that it will read and
/// write. They are equally wide, or left out. A wide row's thread holds `bytes`.
template <class Stored, int bytes, class Function>
void with_row(std::initializer_list<Tensor> matrices, Function function) {
  if (std::all_of(matrices.begin(), matrices.end(), NarrowRow<Stored>::fits)) {
    return function.template operator()<NarrowRow<Stored>>();
  }
  with_width<Stored>(matrices,
                     [&]<int width>() { function.template operator()<WideRow<Stored, width, bytes>>(); });
}

}  // namespace hf::gpu
