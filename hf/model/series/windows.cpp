#include "hf/model/series/windows.hpp"

#include <algorithm>
#include <numeric>

#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/ranks/communicator.hpp"
#include "hf/model/series/series.hpp"
#include "hf/model/series/timing.hpp"
#include "hf/net/data/has_target.hpp"
#include "hf/net/layer/host_rows.hpp"

namespace hf {
namespace {

struct Window {
  std::span<const Index> rows;
  Index first_scored = 0;
  /// Of the steps between the warm-up and the first scored one. A run through the whole sequence has such a
  /// start only once, so all windows' starts together count as much as that one.
  double start_weight = 0;

  double weight(Index step) const { return step < first_scored ? start_weight : 1; }
};

using Sets = std::vector<std::vector<Window>>;

/// A window ends at its last target, and one without any is dropped.
std::vector<Window> cut_up(const Encoded& data, const Cuts& cuts) {
  std::vector<Window> windows;
  for (const RowList& rows : data.sequences) {
    const Index steps = std::ssize(rows), window = cuts.window > 0 ? std::min(cuts.window, steps) : steps,
                stride = ceil_div(window, cuts.overlap);
    for (Index first = 0, end = 0; end < steps; first += stride) {
      const Index scored = first == 0 ? cuts.warm_up : first + cuts.lead;
      Index last = end = std::min(first + cuts.lead + window, steps);
      while (last > scored && !has_target(data.targets, rows[last - 1])) --last;
      if (last > scored)
        windows.push_back({std::span(rows).subspan(first, last - first), scored - first,
                           static_cast<double>(stride) / static_cast<double>(steps)});
    }
  }
  return windows;
}

/// In each set, no window is twice as long as another. The one with the most rows comes first.
Sets sets_by_length(std::vector<Window> windows) {
  const auto length = [](const Window& window) { return std::ssize(window.rows); };
  const auto rows_of = [&](const std::vector<Window>& set) {
    return std::transform_reduce(set.begin(), set.end(), Index{0}, std::plus(), length);
  };
  if (std::ssize(windows) * length(std::ranges::max(windows, {}, length)) <= 2 * rows_of(windows))
    return {windows};
  std::ranges::stable_sort(windows, std::greater(), length);
  Sets sets;
  for (const Window& window : windows) {
    if (sets.empty() || (2 * length(window) <= length(sets.back().front()) && length(window) > 1))
      sets.emplace_back();
    sets.back().push_back(window);
  }
  std::ranges::stable_sort(sets, std::greater(), rows_of);
  return sets;
}

/// The weights are those of the windows, times the factor.
Dataset own_share(const Encoded& data, const std::vector<Window>& set, const Cuts& cuts, double factor,
                  const Group& group) {
  struct Padded {
    Matrix inputs, targets;
    std::vector<double> weights;
    std::vector<Index> lengths;
  };
  const Interval own = Communicator::of(group).share_of(std::ssize(set));
  Index steps = 0;
  for (const Window& window : set) steps = std::max(steps, std::ssize(window.rows));
  require(steps > 1, "a window of 1 step without a warm-up would teach the net no memory");
  const auto padded = std::make_shared<Padded>(Padded{{own.count * steps, data.inputs.cols()},
                                                      {own.count * steps, data.targets.cols()},
                                                      std::vector<double>(own.count * steps),
                                                      {}});
  auto& [inputs, targets, weights, lengths] = *padded;
  for (const Window& window : std::span(set).subspan(own.first, own.count)) {
    for (Index step = 0; const Index row : window.rows) {
      const Index place = std::ssize(lengths) * steps + step;
      std::copy_n(data.inputs.data() + row * inputs.cols(), inputs.cols(), &inputs(place, 0));
      std::copy_n(data.targets.data() + row * targets.cols(), targets.cols(), &targets(place, 0));
      weights[place] = factor * window.weight(step);
      std::ranges::fill(row_of(inputs, place).last(2 * data.observed.cols()), 0);
      if (step < cuts.read_steps) reveal_targets(data, row, row_of(inputs, place));
      ++step;
    }
    lengths.push_back(std::ssize(window.rows));
  }
  return {.inputs = inputs,
          .targets = targets,
          .weights = weights,
          .steps = steps,
          .lengths = lengths,
          .warm_up = cuts.warm_up,
          .owner = padded,
          .group = group};
}

}  // namespace

Cuts choose_cuts(const Preprocessing& preprocessing, const Encoded& data, std::optional<Index> window) {
  constexpr Index usual_window = 200, plenty_of_rows = 8000, most_overlap = 4;
  require(window.value_or(0) >= 0, "`window` must be 0 or more, not {}", window.value_or(0));
  const Index warm_up = preprocessing.warm_up, read_steps = std::min(preprocessing.read_steps, warm_up),
              rows = data.inputs.rows(),
              longest = std::ssize(*std::ranges::max_element(data.sequences, {}, &RowList::size));
  // A rare target, such as a class at the end, may depend on everything before it, so it needs its whole
  // sequence.
  const bool targets_are_rare = 20 * std::ssize(data.rows_with_a_target()) < rows;
  if (read_steps == 0 || targets_are_rare) {
    const bool is_cut = longest > longest_whole_sequence && !targets_are_rare;
    return {window.value_or(is_cut ? std::max(usual_window, 4 * warm_up) : 0), warm_up, warm_up, read_steps};
  }
  // A net learns to find its state from the starts of its windows, so even a short record needs many.
  const Index lead = std::max(warm_up, std::min(preprocessing.memory, longest / 20));
  return {window.value_or(std::max(3 * lead, std::min(usual_window, longest / 5))), warm_up, lead, read_steps,
          std::clamp<Index>(plenty_of_rows / rows, 1, window == 0 ? 1 : most_overlap)};
}

CaseSource windows_of(const Encoded& data, const Cuts& cuts, const Group& group, bool groups_by_length) {
  const std::vector<Window> windows = cut_up(data, cuts);
  double total = 0;
  for (const Window& window : windows) {
    for (Index step = cuts.warm_up; step < std::ssize(window.rows); ++step)
      total += has_target(data.targets, window.rows[step]) ? window.weight(step) : 0;
  }
  std::vector<Dataset> sets;
  for (const std::vector<Window>& set : groups_by_length ? sets_by_length(windows) : Sets{windows})
    sets.push_back(own_share(data, set, cuts, static_cast<double>(set.size()) / total, group));
  return {.data = sets.front(), .further = {sets.begin() + 1, sets.end()}};
}

}  // namespace hf
