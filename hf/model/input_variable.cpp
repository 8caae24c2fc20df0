#include "hf/model/input_variable.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>

#include <fmt/format.h>

#include "hf/core/base/random.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/base/tensor.hpp"
#include "hf/table/column_kind.hpp"
#include "hf/table/dates.hpp"

namespace hf {
namespace {

using Kind = Feature::Kind;

double quantile_of(std::vector<double> values, double share) {
  const auto place = values.begin() + static_cast<Index>(share * static_cast<double>(values.size()));
  std::ranges::nth_element(values, place);
  return *place;
}

ColumnFacts facts_of(std::span<const double> values) {
  ColumnFacts facts;
  facts.add(values);
  return facts;
}

std::vector<double> transformed(const Feature& feature, std::vector<double> values) {
  for (double& value : values) value = feature.of(value);
  return values;
}

/// 0.3 and 0.1 + 0.2 differ by rounding alone, and so does a number that has once been through f32. No
/// measurement has ten digits, but whole numbers such as a clock's may.
bool is_constant(const ColumnFacts& facts) {
  constexpr double rounding = 1e-10;
  const double size = std::max(std::abs(facts.low), std::abs(facts.high)), range = facts.high - facts.low;
  if (facts.low == std::floor(facts.low) && facts.high == std::floor(facts.high)) return range == 0;
  return range <= rounding * size ||
         (size < largest_finite(DType::f32) &&
          (static_cast<float>(facts.low) == facts.high || static_cast<float>(facts.high) == facts.low));
}

void set_scale(Variable& variable, const ColumnFacts& facts) {
  variable.mean = is_constant(facts) ? facts.low : facts.mean;
  variable.scale = is_constant(facts) ? 0 : facts.deviation;
  variable.low = facts.low;
  variable.high = facts.high;
}

/// A column that nearly always has one value has a tiny deviation, by which its other values would become
/// huge. So the scale is the deviation of as many rows as differ from the median.
double widened(double deviation, double range, const std::vector<double>& sample) {
  if (deviation == 0 || sample.empty()) return deviation;
  const auto usual = static_cast<double>(std::ranges::count(sample, quantile_of(sample, 0.5)) - 1);
  return std::min(deviation / std::sqrt(1 - usual / static_cast<double>(sample.size())), range);
}

/// Adds a logarithm's smooth stand-in, which also takes 0 and negative numbers, if that differs much from the
/// numbers themselves.
void compress_any_tail(Variable& variable, const std::vector<double>& sample) {
  constexpr std::size_t fewest_values = 20;
  constexpr double most_correlation = 0.9;
  std::vector<double> others = sample;
  std::erase(others, 0);
  if (variable.scale == 0 || others.size() < fewest_values) return;
  std::vector<double> sizes = others;
  for (double& size : sizes) size = std::abs(size);
  Feature feature{Kind::asinh, quantile_of(sizes, 0.05)};

  const std::vector<double> compressed = transformed(feature, others);
  const ColumnFacts before = facts_of(others), after = facts_of(compressed);
  double correlation = 0;
  for (std::size_t k = 0; k < others.size(); ++k)
    correlation +=
        (others[k] - before.mean) / before.deviation * (compressed[k] - after.mean) / after.deviation;
  if (!(correlation < most_correlation * static_cast<double>(others.size()))) return;

  if (variable.low > 0) feature.constant = variable.low / 4;  // That makes it the logarithm itself.
  const ColumnFacts facts = facts_of(transformed(feature, sample));
  if (!std::isfinite(facts.deviation)) return;
  feature.mean = facts.mean;
  feature.scale = widened(facts.deviation, facts.high - facts.low, sample);
  variable.features.push_back(feature);
  variable.is_clipped = true;
}

/// A cycle is only learned from data that covers it.
void add_calendar(Variable& variable, const std::vector<double>& sample) {
  constexpr double year = 365.2425;
  const auto add = [&](Feature feature) {
    const ColumnFacts facts = facts_of(transformed(feature, sample));
    feature.mean = facts.mean;
    if (facts.deviation > 1e-6) variable.features.push_back(feature);
  };
  const double span = variable.high - variable.low;
  for (const double period : {1.0, 1.0 / 2, 1.0 / 3, year, year / 2}) {
    if (span < 0.9 * (period > 1 ? year : 1)) continue;
    for (const Kind kind : {Kind::sine, Kind::cosine}) add({kind, period});
  }
  for (int day = 0; day < 7 && span >= 7; ++day) add({Kind::weekday, static_cast<double>(day)});
}

void mark_any_gaps(Variable& variable, Index present, Index rows) {
  if (present < rows)
    variable.features.push_back(
        {Kind::missing, 0, 1 - static_cast<double>(present) / static_cast<double>(rows)});
}

}  // namespace

ColumnSurvey::ColumnSurvey(const TableData& table, const ColumnRoles& roles, Encoding encoding,
                           std::vector<std::string>& notes)
    : table_(table), roles_(roles), encoding_(encoding), notes_(notes) {
  constexpr Index most_rows = 8192;
  rows_ = Random(0, Random::Use::probes).choose(std::min(table.rows(), most_rows), table.rows());
}

std::vector<double> ColumnSurvey::sample(Index col) const {
  const Matrix numbers = table_.numbers_in(rows_, {&col, 1});
  return {numbers.begin(), numbers.end()};
}

Variable ColumnSurvey::input(Index col) {
  const Column& column = table_.columns[col];
  const bool is_asked = std::ranges::count(roles_.categorical, col) > 0;
  const std::vector<std::string> formats = is_asked ? std::vector<std::string>() : date_formats_of(column);
  if (is_asked || (column.has_words() && formats.empty())) {
    if (!is_asked) require_deliberate_text(table_, col);
    return categories(col);
  }
  if (formats.empty()) require_numbers(table_, col);
  auto [variable, values, present] = formats.empty() ? numbers(col, column) : dates(col, formats.front());
  if (encoding_ == Encoding::plain) return variable;
  if (variable.date_format) {
    add_calendar(variable, values);
  } else {
    variable.scale = widened(variable.scale, variable.high - variable.low, values);
    if (encoding_ == Encoding::with_tails) compress_any_tail(variable, values);
  }
  mark_any_gaps(variable, present, table_.rows());
  return variable;
}

// The median distance from the median, times 1.4826, is a normal distribution's deviation.
Variable ColumnSurvey::numeric_target(Index col, bool is_robust) {
  require_numbers(table_, col);
  auto [variable, values, present] = numbers(col, table_.columns[col]);
  if (!is_robust || values.empty()) return variable;
  const double middle = quantile_of(values, 0.5);
  for (double& value : values) value = std::abs(value - middle);
  if (const double scale = 1.4826 * quantile_of(values, 0.5); scale > 0 && scale < variable.scale) {
    variable.mean = middle;
    variable.scale = scale;
  }
  return variable;
}

ColumnSurvey::Numbers ColumnSurvey::numbers(Index col, const Column& cells) {
  constexpr int most_searches = 3;
  Numbers found{{table_.columns[col].name, col}, sample(col)};
  for (std::size_t k = 0; !cells.mapped && k < rows_.size(); ++k) found.sample[k] = cells.numbers[rows_[k]];
  std::vector<double>& codes = found.variable.missing_codes;
  const auto is_missing = [&](double x) { return std::isnan(found.variable.unless_code(x)); };
  std::erase_if(found.sample, is_missing);
  for (int search = 0; search < most_searches && std::ranges::count(roles_.literal, col) == 0; ++search) {
    const WildValues wild = wild_values(cells, found.sample, codes);
    if (wild.values.empty() || !drops(col, cells, wild, codes)) break;
    codes.insert(codes.end(), wild.values.begin(), wild.values.end());
    std::erase_if(found.sample, is_missing);
  }
  const ColumnFacts facts = facts_without(cells, codes);
  set_scale(found.variable, facts);
  found.present = facts.present;
  return found;
}

// A far target that the inputs explain is a rare event, which is just what a model should learn. So may a
// spike in a series be.
bool ColumnSurvey::drops(Index col, const Column& cells, const WildValues& wild,
                         const std::vector<double>& known) {
  const bool is_target = std::ranges::count(roles_.targets, col) > 0;
  if (is_target && !wild.are_codes && are_explained(table_, col, wild.values, roles_.inputs, rows_))
    return false;
  std::vector<double> all = known;
  all.insert(all.end(), wild.values.begin(), wild.values.end());
  const ColumnFacts rest = facts_without(cells, all);
  const Index count = facts_without(cells, known).present - rest.present,
              row = cells.find([&](double x) { return std::ranges::count(wild.values, x) > 0; }).value();
  const Column& column = table_.columns[col];
  std::string note =
      fmt::format("{}: {} is far from the other values", table_.locate(row, col), excerpt(column.text(row)));
  if (!column.has_words()) note += fmt::format(", which lie from {:g} to {:g}", rest.low, rest.high);
  const bool is_dropped = wild.are_codes || encoding_ != Encoding::plain;
  if (is_dropped) {
    notes_.push_back(fmt::format("{}, so {} taken as missing, unless you ask (`literal = \"{}\"`)", note,
                                 count == 1 ? "it is" : fmt::format("{} such cells are", count),
                                 as_argument(table_, col)));
  } else if (count == 1) {
    notes_.push_back(note + "; is it a slip?");
  }
  return is_dropped;
}

ColumnSurvey::Numbers ColumnSurvey::dates(Index col, const std::string& format) {
  const Column& column = table_.columns[col];
  Column days;
  for (Index row = 0; row < table_.rows(); ++row)
    days.numbers.push_back(parse_date(column.words[row], format).value_or(NAN));
  Numbers found = numbers(col, days);
  found.variable.date_format = format;
  return found;
}

// Each category costs an input, so of very many, only the commonest get one unless the user has asked.
Variable ColumnSurvey::categories(Index col) const {
  constexpr std::size_t most_asked = 10'000, most_unasked = 1000;
  const Column& column = table_.columns[col];
  Variable variable{.name = column.name, .index = col, .classes = classes_in(table_, col, roles_)};
  if (std::ranges::count(roles_.categorical, col) == 0 && variable.classes.size() > most_unasked) {
    const std::vector<double> shares = shares_of(column, variable.classes).first;
    std::vector<Index> order = Interval{0, std::ssize(shares)}.numbers();
    std::ranges::stable_sort(order, std::greater(), [&](Index k) { return shares[k]; });
    const std::vector<std::string> all = std::exchange(variable.classes, {});
    for (const Index k : std::span(order).first(most_unasked)) variable.classes.push_back(all[k]);
    variable.omits_rare_categories = true;
    notes_.push_back(
        fmt::format("{}: of its {} categories, all but the {} commonest count as missing, unless you ask "
                    "(`categorical = \"{}\"`)",
                    table_.locate(col), all.size(), most_unasked, as_argument(table_, col)));
  }
  require(variable.classes.size() <= most_asked,
          "{} has {}{} categories, but the limit is {}; group them, or leave it out", table_.locate(col),
          column.mapped ? "at least " : "", variable.classes.size(), most_asked);
  Index present = 0;
  std::tie(variable.shares, present) = shares_of(column, variable.classes);
  if (encoding_ != Encoding::plain) mark_any_gaps(variable, present, table_.rows());
  return variable;
}

std::vector<std::string> classes_in(const TableData& table, Index col, const ColumnRoles& roles) {
  const Column& column = table.columns[col];
  std::vector<std::string> classes = classes_of(column, std::ranges::count(roles.verbatim, col) > 0);
  if (std::ranges::count(roles.categorical, col) > 0 || column.has_words() ||
      column.find([](double x) { return !std::isnan(x) && x != std::floor(x); }))
    return classes;
  for (std::string& name : classes) {
    if (name.find('.') != std::string::npos) name = ClassIndex::loosely_folded(name);
  }
  classes.erase(std::ranges::unique(classes, {}, ClassIndex::loosely_folded).begin(), classes.end());
  return classes;
}

std::pair<std::vector<double>, Index> shares_of(const Column& column,
                                                const std::vector<std::string>& classes) {
  const ClassIndex positions(classes);
  std::vector<double> shares(classes.size());
  Index present = 0;
  column.scan([&](Index row, std::span<const double> numbers) {
    for (const double number : numbers) {
      const std::optional<Index> position = positions.find(column, row++, number);
      if (!position) continue;
      ++shares[*position];
      ++present;
    }
    return true;
  });
  for (double& share : shares) share /= static_cast<double>(present);
  return {std::move(shares), present};
}

std::string as_argument(const TableData& table, Index col) {
  const std::string& name = table.columns[col].name;
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return std::ranges::all_of(name, is_plain) && excerpt(name) == name ? name : std::to_string(col + 1);
}

}  // namespace hf
