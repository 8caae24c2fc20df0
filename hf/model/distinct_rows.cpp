#include "hf/model/distinct_rows.hpp"

#include <map>
#include <unordered_map>

namespace hf {
namespace {

std::size_t hash_of(const Matrix& numbers, Index row, Interval cols) {
  const double* first = numbers.data() + row * numbers.cols() + cols.first;
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(first), cols.count * sizeof(double)});
}

std::size_t hash_of(const Matrix& numbers, Index row) { return hash_of(numbers, row, {0, numbers.cols()}); }

/// Standardised inputs, to about two digits.
Matrix coarse(Matrix inputs) {
  constexpr double steps = 50;
  for (double& input : inputs) input = std::floor(steps * input + 0.5);
  return inputs;
}

/// How a column's values are spread over some rows.
struct Spread {
  double distinct = 0;
  double collision = 0;  ///< The chance that two rows have the same value.
};

Spread spread_of(const Matrix& numbers, Interval cols) {
  std::map<std::size_t, double> shares;
  for (Index row = 0; row < numbers.rows(); ++row)
    shares[hash_of(numbers, row, cols)] += 1 / static_cast<double>(numbers.rows());
  Spread spread{static_cast<double>(shares.size())};
  for (const auto& [hash, share] : shares) spread.collision += share * share;
  return spread;
}

/// Whether a column can have no value between those that it has.
bool is_discrete(const Variable& input, const Spread& spread) {
  constexpr double most_steps = 10;
  return !input.classes.empty() || spread.distinct <= 2 ||
         (input.high - input.low == spread.distinct - 1 && spread.distinct <= most_steps);
}

struct Combinations {
  Spread targets;
  double possible = 1;  ///< Of the inputs' values. Infinite unless all are discrete.
  // The chances that two rows have the same inputs, if the columns were independent.
  double chance_of_equal = 1, chance_of_near = 1;
};

Combinations combinations_in(const TableRows& all, const Preprocessing& preprocessing) {
  const Encoded sample =
      all.encode(all.sample_positions(std::max<Index>((Index{1} << 16) / all.encoder.input_cols(), 1024)));
  const Matrix rounded = coarse(sample.inputs);
  Combinations found{spread_of(sample.targets, {0, sample.targets.cols()})};
  for (Index first = 0; const Variable& input : preprocessing.inputs) {
    const Interval cols{std::exchange(first, first + input.input_width()), input.input_width()};
    const Spread spread = spread_of(sample.inputs, cols);
    found.possible *= is_discrete(input, spread) ? spread.distinct : INFINITY;
    found.chance_of_equal *= spread.collision;
    found.chance_of_near *= spread_of(rounded, cols).collision;
  }
  return found;
}

/// Numbers things in the order in which they first come.
class Numbering {
 public:
  Index operator()(std::size_t hash) { return numbers_.try_emplace(hash, count()).first->second; }
  Index count() const { return std::ssize(numbers_); }

 private:
  std::unordered_map<std::size_t, Index> numbers_;
};

/// Which rows are alike, by their positions.
struct Likeness {
  Numbering rows, inputs, near_inputs;
  std::vector<Index> first_copy{}, group{};
  std::vector<double> weights{};
};

Likeness likeness_of(const TableRows& all) {
  Likeness found;
  std::vector<Index> firsts;
  for (const Interval block : all.encoder.blocks({0, all.rows.count()})) {
    const Encoded rows = all.encode(block.numbers());
    const Matrix rounded = coarse(rows.inputs);
    for (Index k = 0; k < block.count; ++k) {
      const std::size_t inputs = hash_of(rows.inputs, k);
      found.inputs(inputs);
      const Index number = found.rows(inputs ^ (31 * hash_of(rows.targets, k)));
      if (number == std::ssize(firsts)) firsts.push_back(block.first + k);
      found.first_copy.push_back(firsts[number]);
      found.group.push_back(found.near_inputs(hash_of(rounded, k)));
      found.weights.push_back(rows.training_weight(k));
    }
  }
  return found;
}

/// The first of each row's copies, with the weight of all. The weights keep their mean.
TableRows without_copies(const TableRows& all, const Likeness& likeness) {
  const Index count = all.rows.count();
  const double kept_share = static_cast<double>(likeness.rows.count()) / static_cast<double>(count);
  std::vector<Index> rows = Interval{0, count}.numbers();
  all.rows.look_up(rows);
  std::vector<std::uint64_t> marks = Selection::blank_marks(count);
  auto factors = std::make_shared<std::vector<double>>(all.encoder.rows());
  for (Index k = 0; k < count; ++k) {
    const Index first = likeness.first_copy[k];
    Selection::mark(marks, first);
    (*factors)[rows[first]] += kept_share * likeness.weights[k] / likeness.weights[first];
  }
  TableRows kept = all.at({std::move(marks), count});
  kept.factors = std::move(factors);
  return kept;
}

}  // namespace

DistinctRows distinct_rows(const TableRows& all, const Preprocessing& preprocessing) {
  // No default net can learn more rows than this by heart, so their copies do no harm.
  constexpr Index most_rows = Index{1} << 18, handful = 4, fewest_groups = 10;
  const Index count = all.rows.count();
  if (count > most_rows) return {all};
  Likeness likeness = likeness_of(all);
  const Combinations combinations = combinations_in(all, preprocessing);

  const Index distinct = likeness.rows.count();
  const bool is_truth_table = (preprocessing.is_classification() || combinations.targets.distinct == 2) &&
                              static_cast<double>(distinct) == combinations.possible;
  if (likeness.inputs.count() == distinct && (distinct <= handful || is_truth_table)) return {all, true};

  // Where the columns have few values, equal rows come by chance, and each is evidence of its own.
  const auto is_unlikely = [&](double chance) { return 10 * static_cast<double>(count) * chance < 1; };
  const bool merges =
      distinct < count && is_unlikely(combinations.chance_of_equal * combinations.targets.collision);
  DistinctRows result{merges ? without_copies(all, likeness) : all};
  const Index groups = likeness.near_inputs.count();
  if (groups == result.rows.rows.count() || groups < fewest_groups ||
      !is_unlikely(combinations.chance_of_near))
    return result;
  auto of_row = std::make_shared<std::vector<Index>>();
  for (Index k = 0; k < count; ++k) {
    if (!merges || likeness.first_copy[k] == k) of_row->push_back(likeness.group[k]);
  }
  result.groups = std::move(of_row);
  return result;
}

}  // namespace hf
