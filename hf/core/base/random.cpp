#include "hf/core/base/random.hpp"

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
Selection Random::select(Index count, Index population) {
  std::vector<std::uint64_t> taken = Selection::blank_marks(population);
  for (Index last = population - count; last < population; ++last) {
    const Index draw = below(last + 1);
    Selection::mark(taken, (taken[draw / 64] >> draw % 64 & 1) != 0 ? last : draw);
  }
  return {std::move(taken), population};
}

std::vector<Index> Random::choose(Index count, Index population) {
  std::vector<Index> chosen = Interval{0, count}.numbers();
  select(count, population).look_up(chosen);
  return chosen;
}

}  // namespace hf
