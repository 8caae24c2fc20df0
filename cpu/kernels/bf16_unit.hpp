#pragma once

// The innermost loop of a product in bfloat16, with AMX if the build has it, and otherwise with AVX-512.
// A `Bf16Unit` multiplies the operands of a tile, and calls `prefetch(step)` once for each step on the way.

#include <atomic>

#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cpu/kernels/panel_bf16.hpp"

namespace hf::cpu {

/// A tile is this many rows of a panel.
inline constexpr Index bf16_tile_rows = 32;

/// What a tile takes of the left-hand matrix in one step.
struct alignas(line_bytes) LeftStep {
  std::array<std::array<Pair, pairs_of_step>, bf16_tile_rows> rows;
};

struct TileOperands {
  const LeftStep* left;
  const Pair* right;  ///< A panel.
  Index rows;         ///< The sums of further rows are not needed.
  Index steps;
};

struct alignas(line_bytes) TileSums {
  std::array<std::array<float, panel_width<float>>, bf16_tile_rows> rows;
};

#ifdef HFOPT_HAS_AMX

/// Holds this thread's eight tile registers. Four have the quarters of the sums, and two each the halves of
/// the operands.
class Bf16Unit : Immovable {
 public:
  /// Linux lets a process use the registers only after it has asked. A refusal leaves float32, since
  /// processors with AMX gain nothing from AVX-512's products in bfloat16.
  static bool enable() {
    constexpr long request_permission = 0x1023, tile_data = 18;  // ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA
    return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
  }

  Bf16Unit() {
    // GCC believes that only the first 8 bytes are read, so it would leave the rest of a local unwritten.
    static constexpr Configuration configuration;
    _tile_loadconfig(&configuration);
  }
  ~Bf16Unit() { _tile_release(); }

  template <class Prefetch>
  void multiply(const TileOperands& operands, TileSums& sums, const Prefetch& prefetch) const {
    auto [left, right, rows, steps] = operands;
    constexpr Index half = 16, left_bytes = sizeof(left->rows[0]), panel_bytes = sizeof(sums.rows[0]);
    // GCC does not know that the loads of tiles read memory.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
    // The panel is streamed, so that it does not push the left-hand matrix out of the first cache.
    for (Index step = 0; step < steps; ++step, ++left, right += pairs_of_step * panel_width<Pair>) {
      _tile_loadd(4, &left->rows[0], left_bytes);
      _tile_stream_loadd(6, right, panel_bytes);
      _tile_dpbf16ps(0, 4, 6);
      _tile_stream_loadd(7, right + half, panel_bytes);
      _tile_dpbf16ps(1, 4, 7);
      _tile_loadd(5, &left->rows[half], left_bytes);
      _tile_dpbf16ps(2, 5, 6);
      _tile_dpbf16ps(3, 5, 7);
      prefetch(step);
    }
    _tile_stored(0, &sums.rows[0][0], panel_bytes);
    _tile_stored(1, &sums.rows[0][half], panel_bytes);
    _tile_stored(2, &sums.rows[half][0], panel_bytes);
    _tile_stored(3, &sums.rows[half][half], panel_bytes);
  }

 private:
  /// The operand of LDTILECFG. Every register has 16 rows of 64 bytes.
  struct alignas(line_bytes) Configuration {
    std::uint8_t palette = 1;
    std::array<std::uint8_t, 15> zeros{};
    std::array<std::uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
    std::array<std::uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
  };
  static_assert(sizeof(Configuration) == 64);
};

#else

class Bf16Unit : Immovable {
 public:
  static bool enable() { return true; }

  template <class Prefetch>
  void multiply(const TileOperands& operands, TileSums& sums, const Prefetch& prefetch) const {
    for (Index first = 0; first < operands.rows; first += height)
      multiply_rows(operands, first, sums, prefetch);
  }

 private:
  static constexpr int height = 8;

  template <class Prefetch>
  static void multiply_rows(const TileOperands& operands, Index first, TileSums& sums,
                            const Prefetch& prefetch) {
    auto [left, right, rows, steps] = operands;
    std::array<Vector<float>, 2 * height> held{};
    for (Index step = 0; step < steps; ++step) {
      if (first == 0) prefetch(step);
#pragma GCC unroll 1
      for (Index k = 0; k < pairs_of_step; ++k, right += panel_width<Pair>) {
#pragma GCC unroll 16
        for (int i = 0; i < 2 * height; ++i) {
          const Vector<Pair> a = left[step].rows[first + i / 2][k] + Vector<Pair>{};
          const Vector<Pair> b = load_vector(right + i % 2 * lanes<Pair>);
          held[i] = _mm512_dpbf16_ps(held[i], reinterpret_cast<__m512bh>(a), reinterpret_cast<__m512bh>(b));
        }
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < 2 * height; ++i)
      store_vector(held[i], &sums.rows[first + i / 2][i % 2 * lanes<float>]);
  }
};

#endif

}  // namespace hf::cpu
