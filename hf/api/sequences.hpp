#pragma once

#include <vector>

#include "hf/api/dataset.hpp"

namespace hf {

/// One series, with a row for each step, in host memory. NaN marks a missing target.
struct Series {
  ConstView inputs{};
  ConstView targets{};
};

struct WindowOptions {
  /// How many steps of a series one case scores. 0: all.
  Index window = 0;
  /// How many steps before those it runs first, unscored, to find its state. The first steps of a series are
  /// therefore never scored, and each later one exactly once.
  Index warm_up = 0;
};

/// Makes a Dataset of series of any lengths: it copies them, cuts them into windows, and pads these to one
/// length. Many short cases train faster than a few long ones, because cases run side by side and steps do
/// not. A window ends at its last target, and one without any is dropped.
Dataset sequences(const std::vector<Series>& series, const WindowOptions& options = {});

}  // namespace hf
