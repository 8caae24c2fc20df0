#include "hf/model/time_column.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"

namespace hf {
namespace {

/// Such as "Year", "t" or "time (s)".
bool is_named_like_time(const Column& column) {
  constexpr std::array<std::string_view, 14> words{"t",      "time",   "timestamp", "date",  "datetime",
                                                   "year",   "month",  "week",      "day",   "hour",
                                                   "minute", "second", "step",      "period"};
  const std::string name = case_folded(column.name);
  return std::ranges::count(words, name.substr(0, name.find_first_not_of("abcdefghijklmnopqrstuvwxyz"))) > 0;
}

bool is_year_first(std::string_view word) {
  return word.size() >= 7 && word.find_first_not_of("0123456789") == 4 && (word[4] == '-' || word[4] == '/');
}

/// Over so few steps, any column might move one way by chance.
constexpr Index fewest_steps = 6;

template <class Order, class Values>
bool always(Order order, const Values& values, const std::vector<RowList>& sequences) {
  Index steps = 0;
  for (const RowList& rows : sequences) {
    for (std::size_t k = 1; k < rows.size(); ++k, ++steps) {
      if (!order(values[rows[k - 1]], values[rows[k]])) return false;
    }
  }
  return steps >= fewest_steps;
}

}  // namespace

bool counts_time(const Column& column, const std::vector<RowList>& sequences) {
  return always(std::less(), column.numbers, sequences) &&
         (is_named_like_time(column) ||
          std::ranges::all_of(column.numbers, [](double x) { return x == std::floor(x); }));
}

void require_time_order(const TableData& table, const std::vector<RowList>& sequences) {
  for (Index col = 0; col < std::ssize(table.columns); ++col) {
    const Column& column = table.columns[col];
    // With the year first, dates are in the order of their text.
    const bool counts_down =
        column.has_words() ? is_year_first(column.words[0]) && always(std::greater(), column.words, sequences)
                           : is_named_like_time(column) && always(std::greater(), column.numbers, sequences);
    require(!counts_down,
            "{} counts down, but the rows must run from the past to the future; reverse them or, if this "
            "column is not the time, rename it",
            table.locate(col));
  }
  // Readers skip blank lines, but in a table of one column that is also how a missing value looks.
  if (table.columns.size() == 1 && !table.empty_rows.empty() && table.empty_rows.back() > 0) {
    reject("{}, line {} is blank; write NA if it is a step without a value, and otherwise delete it",
           table.source, table.line_of(*std::ranges::upper_bound(table.empty_rows, 0) - 1) + 1);
  }
}

}  // namespace hf
