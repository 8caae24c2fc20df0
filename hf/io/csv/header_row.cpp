#include <cmath>
#include <set>

#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/io/csv/sample.hpp"

namespace hf {
namespace {

std::vector<double> numbers_below(Records records, std::size_t col) {
  std::vector<double> numbers;
  for (const std::string_view cell : cells_below(records, col)) {
    if (kind_of(cell) == CellKind::number) numbers.push_back(number_in(cell).value());
  }
  return numbers;
}

/// pandas calls unnamed columns 0, 1, 2, ... That is no row if an index comes before it, a name after it, or
/// fractions below it.
bool is_default_numbering(Records records) {
  const std::vector<std::string>& cells = records.front().cells;
  const std::size_t first = cells[0].empty() ? 1 : 0;
  std::size_t col = first, fractional_columns = 0;
  for (; col < cells.size() && cells[col] == std::to_string(col - first); ++col) {
    if (std::ranges::any_of(numbers_below(records, col), [](double x) { return x != std::floor(x); }))
      ++fractional_columns;
  }
  const std::size_t numbered = col - first;
  if (col == cells.size() && first == 0) return numbered >= 3 && 2 * fractional_columns > numbered;
  for (; col < cells.size(); ++col) {
    if (kind_of(cells[col]) != CellKind::word || is_category(records, col)) return false;
  }
  return numbered >= 2 && records.size() > 1;
}

/// Such as years or wavelengths: they rise or fall, and each lies well outside the numbers below it.
bool is_axis(Records records) {
  constexpr std::size_t fewest_rows = 5;
  std::vector<double> axis;
  for (std::size_t col = 0; col < records.front().cells.size(); ++col) {
    const std::string& cell = records.front().cells[col];
    if (is_category(records, col)) return false;
    if (kind_of(cell) != CellKind::number) continue;
    const std::vector<double> below = numbers_below(records, col);
    if (below.size() < fewest_rows) return false;
    const auto [low, high] = std::ranges::minmax(below);
    const double x = axis.emplace_back(number_in(cell).value());
    if (std::max(low - x, x - high) <= high - low) return false;
  }
  const auto never = [&](auto order) { return std::ranges::adjacent_find(axis, order) == axis.end(); };
  return axis.size() >= 2 && (never(std::greater_equal()) || never(std::less_equal()));
}

/// Nothing if the hints do not tell.
std::optional<bool> is_header_by(const TableHints& hints, const Record& record) {
  std::set<std::string> cells;
  for (const std::string& cell : record.cells) cells.insert(case_folded(cell));
  std::size_t named = 0;
  for (const std::string& cell : cells) named += hints.names.count(cell);
  if (named >= hints.needed_names) return true;
  const auto is_value = [&](const std::string& cell) {
    return kind_of(cell) != CellKind::word || hints.categories.contains(cell);
  };
  const bool has_category = record.count(CellKind::word) > 0;
  return has_category && std::ranges::all_of(cells, is_value) ? std::optional(false) : std::nullopt;
}

}  // namespace

bool starts_with_header(Records records, const std::string& source, const TableHints& hints) {
  const Record& record = records.front();
  if (const auto known = is_header_by(hints, record)) return *known;
  const Index numbers = record.count(CellKind::number);
  if (numbers == 0) return !resembles_rows(records);
  if (is_default_numbering(records) || is_axis(records)) return true;
  const std::vector<std::size_t> words = words_above_numbers(records);
  if (words.empty()) return false;
  require(std::ssize(words) > numbers,
          "{}, line {}, column {}: '{}' is not a number, but other cells of this first row are; correct it "
          "or, if the row holds names, say so (`header = true`)",
          source, record.line, words[0] + 1, excerpt(record.cells[words[0]]));
  return true;
}

}  // namespace hf
