#include "hf/table/column_kind.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "hf/core/base/require.hpp"

namespace hf {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

/// Beyond this many different numbers in a column that stays in its file, the rest are not looked for.
constexpr Index most_filed_classes = Index{1} << 16;

bool is_whole(double x) { return x == std::floor(x); }

/// Each run of digits becomes one 0, and each month's name an M: "12 Mar 2020" is "0 M 0".
std::string pattern_of(std::string_view word) {
  constexpr std::string_view months = " jan feb mar apr may jun jul aug sep oct nov dec";
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz";
  const std::string lowered = case_folded(word.substr(0, 40));
  std::string pattern;
  for (std::size_t k = 0, end = 0; k < lowered.size(); k = end) {
    const bool is_digit = decimal_digits.find(lowered[k]) != std::string_view::npos;
    end =
        std::clamp(lowered.find_first_not_of(is_digit ? decimal_digits : letters, k), k + 1, lowered.size());
    const bool is_month =
        end - k >= 3 && months.find(std::string(1, ' ').append(lowered, k, 3)) != std::string_view::npos;
    pattern += is_digit ? "0" : is_month ? "M" : lowered.substr(k, end - k);
  }
  return pattern;
}

bool is_date_or_time(std::string_view word) {
  constexpr std::array<std::string_view, 13> starts{"0-0-0", "0/0/0", "0:0",  "0 M",  "0. M", "0-M", "0/M",
                                                    "M 0",   "M-0",   "M. 0", "0-q0", "0q0",  "0t0"};
  const std::string pattern = pattern_of(word);
  const bool ends_in_year = word.size() >= 7 && word.find_last_not_of(decimal_digits) + 5 == word.size();
  const bool starts_with_year = word.find_first_not_of(decimal_digits) == 4 && word.size() == 7;
  // The last group of 1.234.567 has three digits, and a year two or four.
  const bool has_dots = pattern.starts_with("0.0.0") && !pattern.starts_with("0.0.0.") &&
                        !pattern.starts_with("0.0.0,") && word.find_last_of('.') + 4 != word.size();
  return has_dots || ((pattern == "0-0" || pattern == "0/0") && (starts_with_year || ends_in_year)) ||
         std::ranges::any_of(starts, [&](std::string_view start) { return pattern.starts_with(start); });
}

/// Some tools write labels in single quotes.
std::string_view unquoted(std::string_view word) {
  return word.size() > 2 && word.starts_with('\'') && word.ends_with('\'') ? word.substr(1, word.size() - 2)
                                                                           : word;
}

/// Such as "1,5", "12%", "$3" or "(4)": a number in a form that was not read as one.
bool resembles_number(std::string_view word) {
  std::string rest(unquoted(word));
  for (const std::string_view sign : {"\u20AC", "\u00A3", "\u00A5", "\u00A0", "\u00B0", "\u2212"}) {
    if (const std::size_t at = rest.find(sign); at != std::string::npos)
      rest.replace(at, sign.size(), 1, '$');
  }
  return rest.find_first_not_of("0123456789.,+-%$'()<> ") == std::string::npos &&
         rest.find_first_of(decimal_digits) != std::string::npos &&
         rest.find_first_of(".,%$'( ") != std::string::npos &&
         pattern_of(word).find('-', 1) == std::string::npos;
}

/// Such as "1.5 kg" or "EUR 1.50".
bool is_measurement(std::string_view word) {
  std::string pattern = pattern_of(word.substr(word.starts_with('-') ? 1 : 0));
  if (pattern.find(" 0") == 3 && pattern.find('0') == 4) pattern.erase(0, 4);
  return (pattern.starts_with("0.0") || pattern.starts_with("0,0")) &&
         pattern.find('0', 3) == std::string::npos;
}

template <class Test>
bool most_words_are(const Column& column, const Test& test) {
  const Index tested = std::min<Index>(column.words.distinct(), 1000);
  Index count = 0;
  for (Index k = 0; k < tested; ++k) count += test(column.words.distinct(k)) ? 1 : 0;
  return 2 * count > tested;
}

/// Whole numbers with a unit, as in "36 months", are often a few categories, but "61 kg" and many like it are
/// not.
bool holds_quantities(const Column& column) {
  constexpr Index most_grades = 12;
  const std::string first = pattern_of(unquoted(column.words.distinct(0)));
  const bool may_share_unit = column.words.distinct() > most_grades && first.rfind('0') == 0;
  return most_words_are(column, [&](std::string_view word) {
    return resembles_number(word) || is_measurement(word) ||
           (may_share_unit && pattern_of(unquoted(word)) == first);
  });
}

bool is_deliberate_text(const Column& column) {
  constexpr std::size_t most_codes = 10;
  const std::vector<double> numbers = distinct_numbers(column);
  return column.words.count() > column.facts().present && numbers.size() <= most_codes &&
         std::ranges::all_of(numbers, is_whole) && !holds_quantities(column);
}

/// Such as tickets, of which some are a serial number after letters, as in "PC 17599", and others only
/// digits. A few words among numbers are more likely slips, "E1" is no serial number, and letters after one
/// may be a unit.
bool holds_codes(const Column& column) {
  const auto is_code = [](std::string_view word) {
    constexpr std::size_t fewest_digits = 3;
    return std::isalpha(static_cast<unsigned char>(word[0])) != 0 &&
           word.find_last_not_of(decimal_digits) + fewest_digits < word.size();
  };
  return column.words.distinct() >= std::clamp<Index>(column.rows() / 10, 2, 20) &&
         most_words_are(column, is_code) &&
         !column.find([](double x) { return !std::isnan(x) && (x < 0 || !is_whole(x)); });
}

bool is_named_like_identifier(const Column& column) {
  constexpr std::array<std::string_view, 10> names{"id",  "index", "idx",      "#",          "no",
                                                   "no.", "row",   "rownames", "unnamed: 0", "row_id"};
  const std::string name = case_folded(column.name);
  return std::ranges::count(names, name) > 0 || name.ends_with("_id") || name.ends_with(" id") ||
         column.name.ends_with("Id") || column.name.ends_with("ID");
}

/// Such as what pandas and R write before the data: a first column with no name, of whole numbers that never
/// repeat.
bool numbers_the_rows(const TableData& table, Index col) {
  const Column& column = table.columns[col];
  const bool is_unnamed_first = col == 0 && table.has_header && !column.is_named;
  if (column.mapped || (!is_unnamed_first && !is_named_like_identifier(column))) return false;
  return std::ranges::all_of(column.numbers, is_whole) &&
         (distinct_numbers(column).size() == column.numbers.size() ||
          column.facts().high >= smallest_long_number);
}

}  // namespace

ColumnFacts facts_without(const Column& column, const std::vector<double>& codes) {
  if (codes.empty()) return column.facts();
  ColumnFacts facts;
  column.scan([&](Index /*first*/, std::span<const double> block) {
    std::vector<double> others(block.begin(), block.end());
    std::erase_if(others, [&](double x) { return std::ranges::count(codes, x) > 0; });
    facts.add(others);
    return true;
  });
  return facts;
}

std::vector<double> distinct_numbers(const Column& column) {
  if (column.mapped) {
    std::set<double> seen;
    column.scan([&](Index /*first*/, std::span<const double> block) {
      std::ranges::copy_if(block, std::inserter(seen, seen.end()), [](double x) { return !std::isnan(x); });
      return std::ssize(seen) <= most_filed_classes;
    });
    return {seen.begin(), seen.end()};
  }
  std::vector<double> numbers = column.numbers;
  std::erase_if(numbers, [](double x) { return std::isnan(x); });
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  return numbers;
}

std::vector<std::string> classes_of(const Column& column, bool is_verbatim) {
  std::set<std::string> seen;
  std::set<std::pair<double, std::string>> in_order;  // Words come after all numbers.
  const auto add = [&](double number, std::string_view text) {
    if (!text.empty() && seen.insert(is_verbatim ? std::string(text) : case_folded(text)).second)
      in_order.emplace(number, text);
  };
  if (column.has_one_text_for_each_number()) {
    for (const double number : distinct_numbers(column)) add(number, column.styles.last().write(number));
  } else {
    for (Index row = 0; row < column.rows(); ++row) {
      if (!std::isnan(column.numbers[row])) add(column.numbers[row], column.text(row));
    }
  }
  for (Index k = 0; k < column.words.distinct(); ++k) add(INFINITY, column.words.distinct(k));
  for (const auto& run : column.missing_marks.runs()) add(INFINITY, is_verbatim ? run.value : "");
  std::vector<std::string> classes;
  classes.reserve(in_order.size());
  for (const auto& [number, text] : in_order) classes.push_back(text);
  return classes;
}

void require_numbers(const TableData& table, Index col) {
  const Column& column = table.columns[col];
  const auto is_infinite = [](double x) { return std::isinf(x); };
  const bool is_known_finite =
      column.mapped && (column.is_empty() ||
                        !(is_infinite(column.mapped->facts.low) || is_infinite(column.mapped->facts.high)));
  if (const std::optional<Index> row = is_known_finite ? std::nullopt : column.find(is_infinite))
    reject("{}: the value is infinite; correct it, or leave it empty", table.locate(*row, col));
  for (Index row = 0; column.has_words() && row < table.rows(); ++row) {
    if (!column.is_word(row)) continue;
    const std::string_view word = column.words[row];
    if (word.find_first_not_of("0123456789.,+-") == std::string_view::npos && resembles_number(word)) {
      reject(
          "{}: it is not clear which mark in '{}' is the decimal one; correct it, or say which "
          "(`decimal_mark`)",
          table.locate(row, col), excerpt(word));
    }
    reject(
        "{}: '{}' is not a number; write numbers like -1234.5, leave a missing one empty, or else leave the "
        "column out (`ignore`) or take it as categories (`categorical`)",
        table.locate(row, col), excerpt(word));
  }
}

void require_weights(const TableData& table, Index col) {
  require_numbers(table, col);
  if (const std::optional<Index> row = table.columns[col].find([](double x) { return !(x >= 0); }))
    reject("{}: a row's weight must be a number of 0 or more", table.locate(*row, col));
  require(table.columns[col].facts().high > 0, "{}: every weight is 0", table.locate(col));
}

void require_deliberate_text(const TableData& table, Index col) {
  if (!is_deliberate_text(table.columns[col])) require_numbers(table, col);
}

bool has_too_many_classes(Index classes, const Column& column) {
  return (classes > 20 && 2 * classes > column.rows()) || (column.mapped && classes > most_filed_classes);
}

std::string reason_to_leave_out(const TableData& table, Index col) {
  constexpr Index fewest_names = 5;
  const Column& column = table.columns[col];
  if (numbers_the_rows(table, col)) return "it only numbers the rows";
  const bool is_mostly_words = column.has_words() && column.words.count() > column.facts().present;
  if (is_mostly_words && most_words_are(column, is_date_or_time))
    return "it holds dates or times; as an input of a feed-forward model, write them like 2020-03-31 14:30";
  const bool has_codes = holds_codes(column);
  if (!is_mostly_words && !has_codes) return {};
  const Index distinct = column.words.distinct() + (has_codes ? std::ssize(distinct_numbers(column)) : 0);
  const bool are_many = distinct >= Words::most_distinct || has_too_many_classes(distinct, column) ||
                        (distinct == table.rows() && distinct >= fewest_names);
  if (!are_many || holds_quantities(column)) return {};
  return fmt::format(
      "like an identifier, it has {}{} different values in {} rows, which are too many to be categories "
      "unless you ask (`categorical`)",
      distinct >= Words::most_distinct ? "over " : "", std::min(distinct, Words::most_distinct),
      table.rows());
}

}  // namespace hf
