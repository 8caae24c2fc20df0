#include "hf/table/column_facts.hpp"

#include <algorithm>
#include <cmath>

namespace hf {
namespace {

/// Works relative to the largest value, so that neither huge nor tiny units overflow the squares.
ColumnFacts facts_of_block(std::span<const double> numbers) {
  ColumnFacts facts;
  for (const double number : numbers) {
    facts.present += std::isnan(number) ? 0 : 1;
    facts.low = std::min(facts.low, number);  // Both keep their first argument if the second is NaN.
    facts.high = std::max(facts.high, number);
  }
  const double unit = std::max(std::abs(facts.low), std::abs(facts.high)),
               count = static_cast<double>(facts.present);
  if (facts.present == 0 || unit == 0) return facts;
  double sum = 0, squares = 0;
  for (const double number : numbers) sum += std::isnan(number) ? 0 : number / unit;
  for (const double number : numbers)
    squares += std::isnan(number) ? 0 : std::pow(number / unit - sum / count, 2);
  facts.mean = sum / count * unit;
  facts.deviation = std::sqrt(squares / count) * unit;
  return facts;
}

}  // namespace

// With the shares a and b of the two parts, the variance is a var_a + b var_b + a b (mean_a - mean_b)^2
// (Chan, Golub and LeVeque, 1979).
void ColumnFacts::add(std::span<const double> numbers) {
  const ColumnFacts more = facts_of_block(numbers);
  if (more.present == 0) return;
  const double b = static_cast<double>(more.present) / static_cast<double>(present + more.present), a = 1 - b,
               both = std::sqrt(a * b);
  *this = {
      present + more.present, std::min(low, more.low), std::max(high, more.high), a * mean + b * more.mean,
      std::hypot(std::sqrt(a) * deviation, std::sqrt(b) * more.deviation, both * mean - both * more.mean)};
}

}  // namespace hf
