#include "hf/table/wild_values.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "hf/table/column_kind.hpp"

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

/// Such as -9999 or 999.9, which stand for a missing value in many a file.
bool is_nines(double number) {
  return std::abs(number) >= 99 &&
         number_as_text(std::abs(number)).find_first_not_of("9.") == std::string::npos;
}

/// The chance that so many random rows are as alike in this column as those are: that they lie in so narrow a
/// range, or have so few words.
double chance_of_likeness(const Column& column, const std::vector<Index>& rows,
                          const std::vector<Index>& sample) {
  std::set<std::string_view> words;
  ColumnFacts facts;
  for (const Index row : rows) {
    words.insert(column.words[row]);
    facts.add(std::array{column.number(row)});
  }
  const bool has_gaps = facts.present < std::ssize(rows);
  const auto is_alike = [&](Index row) {
    const double x = column.number(row);
    return std::isnan(x) ? has_gaps && words.contains(column.words[row]) : x >= facts.low && x <= facts.high;
  };
  const double share = static_cast<double>(std::ranges::count_if(sample, is_alike) + 1) /
                       static_cast<double>(sample.size() + 1);
  const auto count = static_cast<double>(rows.size());
  return count * std::pow(share, count - static_cast<double>(words.size()));
}

}  // namespace

// Values are wild if a wide gap parts them from the rest, and they are few or all the same. In a heavy tail
// wide gaps are natural, so the gap must also outdo the rest's own tail: the ratio of their largest distance
// from the middle to their mean one.
WildValues wild_values(const Column& column, std::vector<double> sample, const std::vector<double>& known) {
  constexpr std::size_t fewest_others = 5, fewest_for_slips = 20, most_distinct = 16;
  constexpr double least_gap = 4, gap_of_nines = 50, gap_of_any_code = 1000;
  if (sample.size() <= fewest_others) return {};
  const ColumnFacts facts = facts_without(column, known);
  add_far_values(column, facts, sample);
  std::erase_if(sample, [&](double x) { return std::ranges::count(known, x) > 0; });
  // Even if most cells hold a code, the middle is that of the others.
  const auto is_other = [&](double x) { return (x != facts.low && x != facts.high) || !is_nines(x); };
  const auto others = std::ranges::partition(sample, is_other).begin() - sample.begin();
  std::nth_element(sample.begin(), sample.begin() + others / 2, sample.begin() + others);
  const auto distance = [middle = sample[others / 2]](double x) { return std::abs(x - middle); };
  std::ranges::sort(sample, {}, distance);
  std::vector<double> sums(sample.size());
  std::transform_inclusive_scan(sample.begin(), sample.end(), sums.begin(), std::plus(), distance);

  std::set<double> beyond;
  WildValues wild;
  for (std::size_t rest = sample.size() - 1; rest >= fewest_others; --rest) {
    beyond.insert(sample[rest]);
    const double reach = distance(sample[rest - 1]);
    if (beyond.size() > most_distinct || reach == 0) break;
    const double gap = distance(sample[rest]) / reach,
                 tail = reach * static_cast<double>(rest) / sums[rest - 1];
    if (!(gap > std::max(least_gap, tail))) continue;
    const auto is_code = [&](double x) { return is_nines(x) && (x < 0 || gap > gap_of_nines); };
    const bool are_codes = std::ranges::all_of(beyond, is_code) ||
                           (rest >= fewest_for_slips && beyond.size() == 1 && gap > gap_of_any_code);
    // Among a few levels, one more is just a level, however far it lies.
    const bool is_lone_repeat =
        beyond.size() == 1 &&
        std::set(sample.begin(), sample.begin() + static_cast<Index>(rest)).size() > most_distinct;
    const bool are_few = sample.size() - rest <= std::max<std::size_t>(sample.size() / 100, 1);
    if (are_codes || (rest + 1 >= fewest_for_slips && (are_few || is_lone_repeat)))
      wild = {{beyond.begin(), beyond.end()}, are_codes};
  }
  return wild;
}

bool are_explained(const TableData& table, Index col, const std::vector<double>& values,
                   const std::vector<Index>& inputs, const std::vector<Index>& sample) {
  constexpr std::size_t most_rows = 200;
  constexpr double significance = 0.01;
  std::vector<Index> rows;
  table.columns[col].scan([&](Index row, std::span<const double> numbers) {
    for (const double number : numbers) {
      if (std::ranges::count(values, number) > 0) rows.push_back(row);
      ++row;
    }
    return true;
  });
  // The first rows of a sorted file would be alike anyway.
  for (std::size_t k = 0; rows.size() > most_rows && k < most_rows; ++k)
    rows[k] = rows[k * rows.size() / most_rows];
  rows.resize(std::min(rows.size(), most_rows));
  return std::ranges::any_of(inputs, [&](Index input) {
    return chance_of_likeness(table.columns[input], rows, sample) * static_cast<double>(inputs.size()) <
           significance;
  });
}

}  // namespace hf
