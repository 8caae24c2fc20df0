#include "hf/model/series/timeline.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "hf/core/base/require.hpp"
#include "hf/table/dates.hpp"

namespace hf {
namespace {

/// For a label such as 2020-W05: a number that grows with its year, and then with the digits after that.
double rank_of_label(const std::string& label) {
  const std::size_t digits = label.find_first_not_of("0123456789");
  const double year = digits == 4 ? std::stod(label.substr(0, 4)) : 0;
  const std::size_t next = label.find_first_of("0123456789", digits);
  if (year < 1000 || year > 2200 || next == std::string::npos) return NAN;
  return 1e4 * year + std::stoi(label.substr(next, 4));
}

/// The first row that is earlier than the one before it, if the time never rises and often falls.
std::optional<Index> first_step_back(const std::function<double(Index row)>& time_of,
                                     const std::vector<RowList>& sequences) {
  constexpr Index fewest_falls = 6;
  RowList falls;
  for (const RowList& rows : sequences) {
    for (std::size_t k = 1; k < rows.size(); ++k) {
      const double change = time_of(rows[k]) - time_of(rows[k - 1]);
      if (change > 0) return std::nullopt;
      if (change < 0) falls.push_back(rows[k]);
    }
  }
  return std::ssize(falls) >= fewest_falls ? std::optional(falls.front()) : std::nullopt;
}

void require_time_order(const TableData& table, const std::vector<RowList>& sequences) {
  for (Index col = 0; col < std::ssize(table.columns); ++col) {
    const Column& column = table.columns[col];
    std::vector<std::function<double(Index)>> readings;
    for (const std::string& format : date_formats_of(column))
      readings.emplace_back(
          [&, format](Index row) { return parse_date(column.text(row), format).value_or(NAN); });
    if (!column.has_words() && is_named_like_time(column))
      readings.emplace_back([&](Index row) { return column.number(row); });
    if (column.has_words() && readings.empty())
      readings.emplace_back([&](Index row) { return rank_of_label(column.text(row)); });
    for (const auto& reading : readings) {
      if (const std::optional<Index> row = first_step_back(reading, sequences))
        reject(
            "{}: the time counts down, but the rows must run from the past to the future; reverse them or, "
            "if this column is not the time, rename or remove it",
            table.locate(*row, col));
    }
  }
  // Readers skip blank lines, but in a table of one column that is also how a missing value looks.
  if (table.columns.size() == 1 && !table.empty_rows.empty() && table.empty_rows.back() > 0) {
    reject("{}, line {} is blank; write NA if it is a step without a value, and otherwise delete it",
           table.source, table.line_of(*std::ranges::upper_bound(table.empty_rows, 0) - 1) + 1);
  }
}

/// Identifiers may well differ only in letter case, but a name that was typed twice may too.
void note_similar_names(const TableData& table, Index col, Steps& steps) {
  std::unordered_set<std::string> names;
  for (const RowList& rows : steps.sequences) {
    const std::string name = table.columns[col].text(rows.front());
    if (!names.insert(case_folded(name)).second)
      return steps.notes.push_back(fmt::format(
          "{}: '{}' is a sequence of its own, though an earlier one has that name in other letters",
          table.locate(rows.front(), col), excerpt(name)));
  }
}

// A row that was appended twice, or the hour that comes twice in autumn, would shift every later season.
void merge_repeats(const TableData& table, const Clock& clock, const std::vector<double>& times,
                   Steps& steps) {
  for (RowList& rows : steps.sequences) {
    RowList kept;
    for (const Index row : std::views::reverse(rows)) {
      if (kept.empty() || times[row] != times[kept.back()]) {
        kept.push_back(row);
      } else {
        steps.repeats.emplace(kept.back(), row);
      }
    }
    rows.assign(kept.rbegin(), kept.rend());
  }
  if (!steps.repeats.empty())
    steps.notes.push_back(
        fmt::format("{} repeats an earlier time, as {} row(s) do; the last row of each time counts",
                    table.locate(steps.repeats.begin()->first, clock.index), steps.repeats.size()));
}

void fill_gaps(const TableData& table, const Clock& clock, const std::vector<double>& times, Steps& steps) {
  // A wrong year in one cell would otherwise bury the data in empty steps.
  const double most_missing = 9 * static_cast<double>(table.rows());
  double missing = 0;
  for (RowList& rows : steps.sequences) {
    RowList filled{rows.front()};
    for (std::size_t k = 1; k < rows.size(); ++k) {
      const double skipped =
          std::max(std::round((times[rows[k]] - times[rows[k - 1]]) / clock.step) - 1, 0.0);
      missing += skipped;
      if (missing > most_missing)
        reject(
            "{}: {} steps are missing before this time, and so most of the series is; correct the time, or "
            "leave the column out to take the rows as evenly spaced (`ignore`)",
            table.locate(rows[k], clock.index), skipped);
      for (Index count = 0; count < static_cast<Index>(skipped); ++count) filled.push_back(steps.count++);
      filled.push_back(rows[k]);
    }
    rows = std::move(filled);
  }
  if (missing > 0)
    steps.notes.push_back(fmt::format("{} skips {} of {} steps, which count as rows with missing targets",
                                      table.locate(clock.index), missing, steps.count));
}

}  // namespace

std::vector<RowList> find_sequences(const TableData& table, std::optional<Index> col) {
  std::vector<RowList> sequences;
  std::unordered_map<std::string, std::size_t> positions;
  for (Index row = 0; row < table.rows(); ++row) {
    if (col && table.columns[*col].is_missing(row))
      reject("{}: the row's sequence is missing", table.locate(row, *col));
    const auto [found, is_new] =
        positions.emplace(col ? table.columns[*col].text(row) : "", sequences.size());
    if (is_new) sequences.emplace_back();
    sequences[found->second].push_back(row);
  }
  return sequences;
}

Steps steps_of(const TableData& table, std::optional<Index> sequence, const std::optional<Clock>& clock) {
  Steps steps{find_sequences(table, sequence), table.rows()};
  if (sequence) note_similar_names(table, *sequence, steps);
  if (!clock) {
    require_time_order(table, steps.sequences);
    return steps;
  }
  const Column& column = table.columns[clock->index];
  std::vector<double> times(table.rows());
  for (Index row = 0; row < table.rows(); ++row) {
    times[row] = clock->time_in(column, row);
    if (!std::isfinite(times[row]))
      reject("{}: the column gives the order of the rows, but '{}' is no time like its others",
             table.locate(row, clock->index), excerpt(column.text(row)));
  }
  bool is_reordered = false;
  const auto time_of = [&](Index row) { return times[row]; };
  for (RowList& rows : steps.sequences) {
    is_reordered = is_reordered || !std::ranges::is_sorted(rows, {}, time_of);
    std::ranges::stable_sort(rows, {}, time_of);
  }
  if (is_reordered)
    steps.notes.push_back(table.locate(clock->index) + " is out of order, so the rows are sorted by it");
  if (clock->step == 0) return steps;
  merge_repeats(table, *clock, times, steps);
  fill_gaps(table, *clock, times, steps);
  return steps;
}

Sequences values_along(const Steps& steps, const TableData& table, const Variable& variable) {
  Sequences all;
  for (const RowList& rows : steps.sequences) {
    std::vector<double>& values = all.emplace_back();
    for (const Index row : rows)
      values.push_back(row < table.rows() ? variable.unless_code(table.columns[variable.index].number(row))
                                          : NAN);
  }
  return all;
}

}  // namespace hf
