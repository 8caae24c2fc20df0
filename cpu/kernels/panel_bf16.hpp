#pragma once

// Products of float32 matrices whose operands are rounded to bfloat16, and whose sums are in float32.

#include <cstdint>
#include <string_view>

#include "cpu/kernels/panels.hpp"

namespace hf::cpu {

// GCC and Clang spell AMX's macro differently.
#if defined(__AVX512BF16__) && (defined(__AMX_BF16__) || defined(__AMXBF16__))
#define HFOPT_HAS_AMX
inline constexpr std::string_view bf16_extension = "AMX";
#elif defined(__AVX512BF16__)
inline constexpr std::string_view bf16_extension = "BF16";
#else
inline constexpr std::string_view bf16_extension;
#endif

inline constexpr bool is_built_with_bf16 = !bf16_extension.empty();

/// Whether this process can multiply in bfloat16. It asks the system for AMX, so it must precede any product.
bool enable_bf16();

/// Two bfloat16 numbers that are neighbours in a sum. The instructions multiply pairs by pairs.
using Pair = std::uint32_t;

/// Zeros fill the depth of a product up to a whole number of steps.
inline constexpr Index pairs_of_step = lanes<Pair>;

inline Index pairs_for(Index depth) { return round_up(ceil_div(depth, 2), pairs_of_step); }

// These run on the calling thread, and exist only in a build with bfloat16.

/// Fills a piece of `pairs`, which is in panels, and whose row i is rows 2i and 2i + 1 of the matrix. That is
/// in rows or in panels.
void round_to_pairs(const Strided<float>& matrix, const Strided<Pair>& pairs, Piece piece);

/// Takes `pairs` in place of the right-hand matrix. The left-hand one is in rows or in panels.
void multiply(const PanelProduct<float>& product, const Strided<Pair>& pairs);

}  // namespace hf::cpu
