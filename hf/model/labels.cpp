#include "hf/model/labels.hpp"

#include <algorithm>

#include "hf/table/column_kind.hpp"

namespace hf {
namespace {

/// The mean of each standardised input, over the rows that have one value of the target.
struct Centroid {
  double rows = 0;
  std::vector<double> means{};
};

std::vector<Centroid> centroids_of(const TableData& table, Index col, const std::vector<double>& values,
                                   const std::vector<Index>& inputs, const ColumnSurvey& survey) {
  std::vector<Centroid> centroids(values.size());
  std::vector<Centroid*> of_row;
  for (const double target : survey.sample(col)) {
    of_row.push_back(
        std::isnan(target) ? nullptr : &centroids[std::ranges::lower_bound(values, target) - values.begin()]);
    if (of_row.back() != nullptr) ++of_row.back()->rows;
  }
  for (const Index input : inputs) {
    const std::vector<double> numbers = survey.sample(input);
    ColumnFacts facts;
    facts.add(numbers);
    if (table.columns[input].has_words() || !(facts.deviation > 0)) continue;
    for (Centroid& centroid : centroids) centroid.means.push_back(0);
    for (std::size_t row = 0; row < numbers.size(); ++row) {
      if (of_row[row] != nullptr && !std::isnan(numbers[row]))
        of_row[row]->means.back() += (numbers[row] - facts.mean) / facts.deviation / of_row[row]->rows;
    }
  }
  std::erase_if(centroids, [](const Centroid& centroid) { return centroid.rows == 0; });
  return centroids;
}

/// The squared distance between centroids, less what chance gives, as a mean that is weighted by precision.
struct Separation {
  double excess = 0, weight = 0, pairs = 0;

  void add(const Centroid& a, const Centroid& b) {
    const double precision = a.rows * b.rows / (a.rows + b.rows);
    for (std::size_t k = 0; k < a.means.size(); ++k)
      excess += precision * std::pow(a.means[k] - b.means[k], 2) - 1;
    weight += precision;
    ++pairs;
  }
  double mean() const { return excess / weight; }
};

}  // namespace

// The inputs of a quantity change smoothly with its value, so the rows of neighbouring values lie closer
// together than those of any two. Among labels, being neighbours means nothing. The ratio of the two
// distances is von Neumann's ("Distribution of the ratio of the mean square successive difference to the
// variance", 1941), and about 1 for labels.
bool are_labels(const TableData& table, Index col, const std::vector<double>& values,
                const std::vector<Index>& inputs, const ColumnSurvey& survey) {
  constexpr Index fewest_to_show_order = 5, most_odd_labels = 20, most_labels = 10'000;
  const Column& column = table.columns[col];
  const Index count = std::ssize(values);
  const bool counts_up = (values.front() == 0 || values.front() == 1) &&
                         values.back() - values.front() == static_cast<double>(count - 1);
  // Few rows may have few values by chance, unless those are the usual labels.
  const bool are_usual = counts_up || values == std::vector<double>{-1, 1};
  const Index rows = column.facts().present,
              fewest_rows = values.front() == 0 && counts_up ? count + 1 : count * (are_usual ? 2 : 5);
  if (count < 2 || count > (counts_up ? most_labels : most_odd_labels) || rows < fewest_rows) return false;
  if (count < fewest_to_show_order) return true;

  const std::vector<Centroid> centroids = centroids_of(table, col, values, inputs, survey);
  if (centroids.size() < 2) return counts_up;
  Separation neighbours, any;
  for (std::size_t a = 1; a < centroids.size(); ++a) {
    neighbours.add(centroids[a - 1], centroids[a]);
    for (std::size_t b = 0; b < a; b += 1 + centroids.size() / 64) any.add(centroids[a], centroids[b]);
  }
  // Labels usually count up and are about equally common, while a quantity has rare extremes.
  const auto [rarest, commonest] = std::ranges::minmax(centroids, {}, &Centroid::rows);
  const bool looks_so = counts_up && 3 * rarest.rows >= commonest.rows;
  // By chance, the excess for each pair and input has a deviation of about sqrt(2 / degrees of freedom).
  const auto inputs_seen = static_cast<double>(centroids.front().means.size());
  const bool differ = any.excess / any.pairs > 4 * std::sqrt(2 * inputs_seen / neighbours.pairs);
  return differ ? neighbours.mean() > (looks_so ? 0.35 : 0.7) * any.mean() : looks_so;
}

}  // namespace hf
