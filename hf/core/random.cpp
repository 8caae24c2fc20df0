#include "hf/core/random.hpp"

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

// Floyd's sampling algorithm: one draw for each number chosen.
std::vector<Index> Random::choose(Index count, Index population) {
  std::vector<bool> taken(population);
  for (Index last = population - count; last < population; ++last) {
    const Index draw = below(last + 1);
    taken[taken[draw] ? last : draw] = true;
  }
  std::vector<Index> chosen;
  chosen.reserve(count);
  for (Index number = 0; number < population; ++number) {
    if (taken[number]) chosen.push_back(number);
  }
  return chosen;
}

}  // namespace hf
