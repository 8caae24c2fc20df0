#pragma once

#include "hf/table/table_data.hpp"

namespace hf {

/// The days since the start of 1970, with any time of day as a fraction. The date is in that format of
/// strptime or in ISO 8601's, and may be followed by a time. A time zone is ignored, since what people do
/// follows their own clock. With an empty format, the text is a time alone.
std::optional<double> parse_date(std::string_view text, const std::string& format);

/// Such as "Year", "t" or "time (s)".
bool is_named_like_time(const Column& column);

/// The formats that read all of a column's cells, or all but a few, each in its own way. Several mean that
/// the day cannot be told from the month.
std::vector<std::string> date_formats_of(const Column& column);

}  // namespace hf
