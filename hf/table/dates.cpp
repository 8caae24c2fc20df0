#include "hf/table/dates.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstring>
#include <ctime>

namespace hf {
namespace {

constexpr const char* iso_format = "%Y-%m-%d";

/// As a fraction of the day.
std::optional<double> parse_time(const char* text) {
  for (const char* format : {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M", "%H%M%S"}) {
    std::tm time{};
    const char* rest = strptime(text, format, &time);
    if (rest == nullptr ||
        std::string_view(rest).find_first_not_of("0123456789.:+- UTCZ") != std::string_view::npos)
      continue;
    double fraction = 0;
    if (*rest == '.') std::from_chars(rest, rest + std::strlen(rest), fraction);
    return (time.tm_hour * 3600 + time.tm_min * 60 + time.tm_sec + fraction) / 86400;
  }
  return std::nullopt;
}

std::optional<double> parse_in(const std::string& text, const char* format) {
  using namespace std::chrono;
  // A time that stands alone has a colon after its hour. Without one, the year 1995 would pass for 19:9:5.
  if (*format == 0) return text.find(':') <= 2 ? parse_time(text.c_str()) : std::nullopt;
  std::tm parts{};
  parts.tm_mday = 1;
  const char* rest = strptime(text.c_str(), format, &parts);
  if (rest == nullptr) return std::nullopt;
  // strptime knows no quarters, so their numbers are read as months.
  if (std::strchr(format, 'Q') != nullptr) parts.tm_mon *= 3;
  const year_month_day date(year(parts.tm_year + 1900), month(parts.tm_mon + 1), day(parts.tm_mday));
  // %Y also takes a year of two digits.
  if (!date.ok() || date.year() < year(1000)) return std::nullopt;
  const std::optional<double> time = *rest == 0                     ? 0
                                     : *rest == 'T' || *rest == ' ' ? parse_time(rest + 1)
                                                                    : std::nullopt;
  return time ? std::optional(static_cast<double>(sys_days(date).time_since_epoch().count()) + *time)
              : std::nullopt;
}

}  // namespace

std::optional<double> parse_date(std::string_view text, const std::string& format) {
  const std::string whole(text);
  const std::optional<double> days = parse_in(whole, format.c_str());
  return days || format.empty() ? days : parse_in(whole, iso_format);
}

bool is_named_like_time(const Column& column) {
  constexpr std::array<std::string_view, 14> words{"t",      "time",   "timestamp", "date",  "datetime",
                                                   "year",   "month",  "week",      "day",   "hour",
                                                   "minute", "second", "step",      "period"};
  const std::string name = case_folded(column.name);
  return std::ranges::count(words, name.substr(0, name.find_first_not_of("abcdefghijklmnopqrstuvwxyz"))) > 0;
}

std::vector<std::string> date_formats_of(const Column& column) {
  constexpr std::array formats{iso_format, "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d",    "%d.%m.%Y",  "%d.%m.%y",
                               "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y",  "%d-%m-%Y",  "%m-%d-%Y",
                               "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d. %b %Y", "%b %d, %Y", "%b %d %Y",
                               "%Y-%m",    "%Y/%m",    "%m/%Y",    "%b %Y",     "%b-%Y",     "%Y Q%m",
                               "%Y-Q%m",   "Q%m %Y",   ""};
  std::vector<std::string> found;
  if (!column.has_words() || column.facts().present > 0) return found;
  // A few other words, such as "unknown" or 0000-00-00, stand for a missing date.
  Index fewest_misfits = std::min<Index>(column.words.distinct() / 10, 3);
  for (const char* format : formats) {
    Index misfits = 0;
    for (Index k = 0; k < column.words.distinct() && misfits <= fewest_misfits; ++k)
      misfits += parse_in(std::string(column.words.distinct(k)), format) ? 0 : 1;
    if (misfits < fewest_misfits) found.clear();
    if (misfits <= fewest_misfits) found.emplace_back(format);
    fewest_misfits = std::min(fewest_misfits, misfits);
  }
  return found;
}

}  // namespace hf
