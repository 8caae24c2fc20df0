#include "hf/core/random.hpp"

#include <bit>
#include <cmath>
#include <numbers>

namespace hf {

Random::Random(std::uint64_t seed, Use use, std::uint64_t stream) {
  std::seed_seq words{seed, seed >> 32, static_cast<std::uint64_t>(use), stream, stream >> 32};
  engine_.seed(words);
}

double Random::uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

// The Box-Muller transform.
double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

// The remainder's bias is below limit / 2^64.
Index Random::below(Index limit) { return static_cast<Index>(engine_() % static_cast<std::uint64_t>(limit)); }

// Floyd's sampling algorithm: one draw for each number chosen. The marks are bits, so that a small sample of
// many is listed a word at a time.
std::vector<Index> Random::choose(Index count, Index population) {
  std::vector<std::uint64_t> taken(population / 64 + 1);
  for (Index last = population - count; last < population; ++last) {
    const Index draw = below(last + 1);
    const Index number = (taken[draw / 64] >> draw % 64 & 1) != 0 ? last : draw;
    taken[number / 64] |= std::uint64_t{1} << number % 64;
  }
  std::vector<Index> chosen;
  chosen.reserve(count);
  for (Index word = 0; word < std::ssize(taken); ++word) {
    for (std::uint64_t rest = taken[word]; rest != 0; rest &= rest - 1)
      chosen.push_back(64 * word + std::countr_zero(rest));
  }
  return chosen;
}

}  // namespace hf
