#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "hf/core/base/selection.hpp"

namespace hf {

/// Seeded random numbers. The standard fixes its engines but not its distributions, so those are written
/// here: a seed then means the same with every standard library.
class Random {
 public:
  /// Keeps the streams that one seed feeds independent of one another.
  enum class Use : std::uint32_t { weights, batches, validation_split, probes, curvature_sample, basis };

  Random(std::uint64_t seed, Use use, std::uint64_t stream = 0);

  std::uint64_t bits() { return engine_(); }
  /// In [0, 1).
  double uniform();
  /// Mean 0, variance 1.
  double normal();
  /// In [0, limit).
  Index below(Index limit);
  /// `count` different numbers from [0, population).
  Selection select(Index count, Index population);
  /// The same, listed in rising order.
  std::vector<Index> choose(Index count, Index population);

 private:
  std::mt19937_64 engine_;
};

}  // namespace hf
