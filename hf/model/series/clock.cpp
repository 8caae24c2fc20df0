#include "hf/model/series/clock.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include <fmt/core.h>

#include "hf/core/base/selection.hpp"
#include "hf/table/dates.hpp"

namespace hf {
namespace {

/// Over so few steps, any column might move one way by chance.
constexpr Index fewest_steps = 6;
/// 5 January 1970 was a Monday.
constexpr double first_monday = 4;

std::chrono::year_month_day date_of(double days) {
  return std::chrono::sys_days(std::chrono::days(static_cast<Index>(std::floor(days))));
}

double days_of(std::chrono::year_month_day date) {
  return static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
}

bool ends_month(double days) { return date_of(days + 1).day() == std::chrono::day(1); }

/// From 0 for Monday.
double day_of_week(double days) { return days - first_monday - 7 * std::floor((days - first_monday) / 7); }

/// From each time to the next, within each sequence.
std::vector<double> gaps_of(const std::vector<double>& times, const std::vector<RowList>& sequences,
                            bool sorts) {
  std::vector<double> gaps, own;
  for (const RowList& rows : sequences) {
    own.clear();
    for (const Index row : rows) {
      if (std::isfinite(times[row])) own.push_back(times[row]);
    }
    if (sorts) std::ranges::sort(own);
    for (std::size_t k = 1; k < own.size(); ++k) gaps.push_back(own[k] - own[k - 1]);
  }
  return gaps;
}

template <class Test>
double share_that(const std::vector<double>& values, Test test) {
  return static_cast<double>(std::ranges::count_if(values, test)) / static_cast<double>(values.size());
}

std::vector<double> times_of(const Clock& clock, const Column& column) {
  std::vector<double> times(column.rows());
  for (Index row = 0; row < column.rows(); ++row) times[row] = clock.time_in(column, row);
  return times;
}

Clock::Unit unit_of(std::vector<double> days) {
  constexpr double fewest_weeks = 3;
  std::erase_if(days, [](double day) { return std::isnan(day); });
  if (days.empty() || std::ranges::any_of(days, [](double day) { return day != std::floor(day); }))
    return Clock::Unit::plain;
  const auto is_same_day = [&](double day) { return date_of(day).day() == date_of(days.front()).day(); };
  if (std::ranges::all_of(days, is_same_day) || std::ranges::all_of(days, ends_month))
    return Clock::Unit::months;
  const auto [first, last] = std::ranges::minmax(days);
  const auto has = [&](double weekday) {
    return std::ranges::any_of(days, [&](double day) { return day_of_week(day) == weekday; });
  };
  return last - first >= 7 * fewest_weeks && has(0) && has(1) && has(4) && !has(5) && !has(6)
             ? Clock::Unit::weekdays
             : Clock::Unit::plain;
}

/// The step of which nearly all gaps are about a multiple, or 0. It is the mean of the short gaps, since
/// times that were rounded or that jitter differ a little.
double common_step(std::vector<double> gaps) {
  std::erase(gaps, 0);
  std::ranges::sort(gaps);
  const double usual = gaps[gaps.size() / 4];
  double sum = 0, count = 0;
  for (const double gap : gaps) {
    if (std::round(gap / usual) != 1) continue;
    sum += gap;
    ++count;
  }
  const double step = sum / count;
  const auto is_multiple = [&](double gap) {
    return gap > step / 2 && std::abs(gap / step - std::round(gap / step)) < 0.2;
  };
  return share_that(gaps, is_multiple) >= 0.9 ? step : 0;
}

/// The ways in which a column might be read as a time. Dates are often saved as numbers, such as 20201031.
std::vector<Clock> readings_of(const Column& column, Index col) {
  std::vector<Clock> readings;
  for (const std::string& format : date_formats_of(column)) {
    if (!format.empty()) readings.push_back({column.name, col, format});  // A time of day comes round again.
  }
  if (column.has_words() || !is_named_like_time(column)) return readings;
  for (const auto& [format, scale] : {std::pair{"%Y%m%d", 1e4}, {"%Y%m", 1e2}}) {
    const Clock digits{column.name, col, format};
    const auto is_date = [&, scale = scale](Index row) {
      const double year = column.number(row) / scale;
      return year > 1800 && year < 2200 && !std::isnan(digits.time_in(column, row));
    };
    if (std::ranges::all_of(Interval{0, column.rows()}.numbers(), is_date)) return {digits};
  }
  return {{column.name, col}};
}

/// How many steps its times span for each row, or nothing if they do not tell the rows apart. That is large
/// for a date whose day was taken for its month.
std::optional<double> set_spacing(Clock& clock, const Column& column, const std::vector<RowList>& sequences) {
  if (clock.date_format) clock.unit = unit_of(times_of(clock, column));
  const std::vector<double> times = times_of(clock, column), gaps = gaps_of(times, sequences, true),
                            as_given = gaps_of(times, sequences, false);
  // An hour comes twice when summer time ends, so a few equal times are allowed.
  if (std::ssize(gaps) < (clock.date_format ? 2 : fewest_steps) ||
      share_that(gaps, [](double gap) { return gap > 0; }) < 0.9)
    return std::nullopt;
  clock.step = common_step(gaps);
  const auto [least, most] = std::ranges::minmax(as_given);
  // Numbers that are neither in order nor evenly spaced are a measurement, such as a reaction time.
  if (!clock.date_format && clock.step == 0 && least < 0 && most > 0) return std::nullopt;
  if (clock.step == 0) return INFINITY;
  double span = 0;
  for (const double gap : gaps) span += gap / clock.step;
  return span / static_cast<double>(gaps.size());
}

}  // namespace

double Clock::time_in(const Column& column, Index row) const {
  if (!date_format) return column.number(row);
  const double days = parse_date(column.text(row), *date_format).value_or(NAN);
  if (unit == Unit::plain || std::isnan(days)) return days;
  if (unit == Unit::weekdays)
    return 5 * std::floor((days - first_monday) / 7) + std::min(day_of_week(days), 4.0);
  const std::chrono::year_month_day date = date_of(days);
  return 12.0 * static_cast<int>(date.year()) + static_cast<unsigned>(date.month());
}

std::string Clock::text_after(const Column& column, Index row, Index steps) const {
  const double time = time_in(column, row) + step * static_cast<double>(steps);
  if (!date_format) return fmt::format("{:.13g}", time);
  double days = time;
  if (unit == Unit::weekdays) days = first_monday + std::round(time) + 2 * std::floor(std::round(time) / 5);
  if (unit == Unit::months) {
    const double last = parse_date(column.text(row), *date_format).value();
    const auto later = date_of(last) + std::chrono::months(std::lround(step * static_cast<double>(steps)));
    days =
        days_of(ends_month(last) || !later.ok() ? later.year() / later.month() / std::chrono::last : later);
  }
  const Index milliseconds = std::llround(days * 864e5), per_day = 86'400'000,
              within = (milliseconds % per_day + per_day) % per_day;
  const std::chrono::year_month_day date = date_of(static_cast<double>(milliseconds - within) / 864e5);
  std::string text =
      fmt::format("{:04}-{:02}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()));
  if (unit == Unit::months && date_format->find("%d") == std::string::npos) return text;
  text += fmt::format("-{:02}", static_cast<unsigned>(date.day()));
  if (within == 0 && step >= 1) return text;
  text += fmt::format(" {:02}:{:02}:{:02}", within / 3'600'000, within / 60'000 % 60, within / 1000 % 60);
  return step * 86400 < 0.99 ? text + fmt::format(".{:03}", within % 1000) : text;
}

std::vector<double> Clock::calendar_periods() const {
  if (!date_format || step == 0) return {};
  constexpr double year = 365.2425;
  std::vector<double> periods = unit == Unit::months     ? std::vector<double>{12}
                                : unit == Unit::weekdays ? std::vector<double>{5, year * 5 / 7}
                                                         : std::vector<double>{1, 7, year};
  for (double& period : periods) period = std::round(period / step * 1000) / 1000;
  std::erase_if(periods, [](double period) { return period < 2; });
  return periods;
}

std::optional<Clock> find_clock(const TableData& table, const std::vector<Index>& cols,
                                const std::vector<RowList>& sequences, bool wants_steps) {
  std::optional<Clock> best;
  std::pair<bool, double> best_rank;
  for (const Index col : cols) {
    for (Clock& clock : readings_of(table.columns[col], col)) {
      const std::optional<double> span = set_spacing(clock, table.columns[col], sequences);
      const std::pair rank(!clock.date_format, span.value_or(0));
      if (!span || (best && rank >= best_rank)) continue;
      best = std::move(clock);
      best_rank = rank;
    }
  }
  if (best && !wants_steps) best->step = 0;
  return best;
}

bool counts_time(const Column& column, const std::vector<RowList>& sequences) {
  const std::vector<double> gaps = gaps_of(column.numbers, sequences, false);
  return std::ssize(gaps) >= fewest_steps && std::ranges::min(gaps) > 0 &&
         (is_named_like_time(column) ||
          std::ranges::all_of(column.numbers, [](double x) { return x == std::floor(x); }));
}

}  // namespace hf
