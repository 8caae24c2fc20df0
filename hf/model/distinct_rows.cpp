#include "hf/model/distinct_rows.hpp"

#include <map>
#include <unordered_map>
#include <unordered_set>

namespace hf {
namespace {

std::size_t hash_of(const double* numbers, Index count) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(numbers), count * sizeof(double)});
}

/// How a column's values are spread over some rows.
struct Spread {
  double distinct = 0;
  double collision = 0;  ///< The chance that two rows have the same value.
};

Spread spread_of(const Matrix& numbers, Interval cols) {
  std::map<std::size_t, double> shares;
  for (Index row = 0; row < numbers.rows(); ++row)
    shares[hash_of(numbers.data() + row * numbers.cols() + cols.first, cols.count)] +=
        1 / static_cast<double>(numbers.rows());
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
  double possible = 1;              ///< Of the inputs' values. Infinite unless all are discrete.
  double chance_of_equal_rows = 1;  ///< If the columns were independent.
};

Combinations combinations_in(const TableRows& all, const Preprocessing& preprocessing) {
  const Encoded sample =
      all.encode(all.sample_positions(std::max<Index>((Index{1} << 18) / all.encoder.input_cols(), 100)));
  Combinations found{1, spread_of(sample.targets, {0, sample.targets.cols()}).collision};
  for (Index first = 0; const Variable& input : preprocessing.inputs) {
    const Spread spread = spread_of(sample.inputs, {first, input.input_width()});
    first += input.input_width();
    found.possible *= is_discrete(input, spread) ? spread.distinct : INFINITY;
    found.chance_of_equal_rows *= spread.collision;
  }
  return found;
}

}  // namespace

DistinctRows distinct_rows(const TableRows& all, const Preprocessing& preprocessing) {
  // No default net can learn more rows than this by heart, so their copies do no harm.
  constexpr Index most_rows = Index{1} << 18;
  const Index count = all.rows.count();
  if (count > most_rows) return {all};

  std::unordered_map<std::size_t, std::pair<Index, double>> firsts;  // Each one's position and weight.
  std::unordered_set<std::size_t> different_inputs;
  std::vector<double> factors(count);
  for (const Interval block : all.encoder.blocks({0, count})) {
    const Encoded rows = all.encode(block.numbers());
    for (Index k = 0; k < block.count; ++k) {
      const std::size_t inputs = hash_of(rows.inputs.data() + k * rows.inputs.cols(), rows.inputs.cols()),
                        targets = hash_of(rows.targets.data() + k * rows.targets.cols(), rows.targets.cols());
      different_inputs.insert(inputs);
      const auto [first, weight] =
          firsts.try_emplace(inputs ^ (targets * 31), block.first + k, rows.training_weight(k)).first->second;
      factors[first] += rows.training_weight(k) / weight;
    }
  }
  const Index distinct = std::ssize(firsts);
  const bool is_class = preprocessing.is_classification(),
             is_function = different_inputs.size() == firsts.size();
  const bool are_few = distinct < (is_class ? 10 : 4);
  if (distinct == count && !is_class) return {all, are_few};

  const Combinations combinations = combinations_in(all, preprocessing);
  const bool is_truth_table = is_class && static_cast<double>(distinct) == combinations.possible;
  if (is_function && (are_few || is_truth_table)) return {all, true};
  // Where the columns have few values, equal rows come by chance, and each is evidence of its own.
  if (distinct == count || 10 * static_cast<double>(count) * combinations.chance_of_equal_rows > 1)
    return {all};

  std::vector<std::uint64_t> marks = Selection::blank_marks(count);
  for (const auto& [hash, first] : firsts) Selection::mark(marks, first.first);
  TableRows kept = all.at({std::move(marks), count});
  std::vector<Index> rows = Interval{0, count}.numbers();
  all.rows.look_up(rows);
  auto of_row = std::make_shared<std::vector<double>>(all.encoder.rows());
  for (Index k = 0; k < count; ++k)
    (*of_row)[rows[k]] = factors[k] * static_cast<double>(distinct) / static_cast<double>(count);
  kept.factors = std::move(of_row);
  return {std::move(kept)};
}

}  // namespace hf
