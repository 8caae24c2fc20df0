#include "hf/table/wild_values.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace hf {
namespace {

/// A sample may miss the few wild cells, so this adds those that lie well beyond it.
void add_far_values(const Column& column, const ColumnFacts& facts, std::vector<double>& sample) {
  const auto [low, high] = std::ranges::minmax(sample);
  const auto is_far = [low = low - (high - low), high = high + (high - low)](double x) {
    return x < low || x > high;
  };
  if (!is_far(facts.low) && !is_far(facts.high)) return;
  column.scan([&, most = 2 * sample.size()](Index /*first*/, std::span<const double> block) {
    std::ranges::copy_if(block, std::back_inserter(sample), is_far);
    return sample.size() < most;
  });
}

}  // namespace

bool looks_like_code(double number) {
  const std::string text = number_as_text(std::abs(number));
  return std::abs(number) >= 99 && text.find_first_not_of("9.") == std::string::npos;
}

// Values are wild if a wide gap parts them from the rest. In a heavy tail wide gaps are natural, so the gap
// must also outdo the rest's own tail: the ratio of their largest distance from the middle to their mean one.
std::vector<double> wild_values(const Column& column, const ColumnFacts& facts, std::vector<double> sample) {
  constexpr std::size_t fewest_values = 20, most_distinct = 16;
  constexpr double least_gap = 4, gap_of_any_code = 1000;
  if (sample.size() < fewest_values) return {};
  add_far_values(column, facts, sample);
  // Even if most cells hold a code, the middle is that of the others.
  const auto is_end_code = [&](double x) {
    return (x == facts.low || x == facts.high) && looks_like_code(x);
  };
  const auto others = std::ranges::partition(sample, std::not_fn(is_end_code)).begin() - sample.begin();
  std::nth_element(sample.begin(), sample.begin() + others / 2, sample.begin() + others);
  const auto distance = [middle = sample[others / 2]](double x) { return std::abs(x - middle); };
  std::ranges::sort(sample, {}, distance);
  std::vector<double> sums(sample.size());
  std::transform_inclusive_scan(sample.begin(), sample.end(), sums.begin(), std::plus(), distance);

  std::set<double> beyond, wild;
  for (std::size_t rest = sample.size() - 1; rest >= fewest_values / 2; --rest) {
    beyond.insert(sample[rest]);
    const double reach = distance(sample[rest - 1]);
    if (beyond.size() > most_distinct || reach == 0) break;
    const double gap = distance(sample[rest]) / reach,
                 tail = reach * static_cast<double>(rest) / sums[rest - 1];
    if (!(gap > std::max(least_gap, tail))) continue;
    const bool are_few = sample.size() - rest <= std::max<std::size_t>(sample.size() / 100, 1);
    const bool are_codes =
        std::ranges::all_of(beyond, looks_like_code) || (beyond.size() == 1 && gap > gap_of_any_code);
    if (are_few || are_codes) wild = beyond;
  }
  return {wild.begin(), wild.end()};
}

}  // namespace hf
