#include "hf/io/report/series_charts.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "hf/core/base/tensor.hpp"
#include "hf/io/report/chart.hpp"
#include "hf/table/dates.hpp"

namespace hf {
namespace {

/// The place of each step on the axis, and what that counts.
struct TimeAxis {
  std::string name = "step";
  double first = 0, step = 1;

  double at(Index steps) const { return first + step * static_cast<double>(steps); }
};

TimeAxis axis_for(const TableData& table, const std::optional<Clock>& clock, const RowList& rows) {
  if (!clock || clock->step == 0 || rows.size() < 2) return {};
  const Column& column = table.columns[clock->index];
  if (!clock->date_format) return {excerpt(clock->name), column.number(rows.front()), clock->step};
  constexpr double year = 365.2425;
  const auto days = [&](Index row) { return parse_date(column.text(row), *clock->date_format).value(); };
  const double span = days(rows.back()) - days(rows.front()),
               step = span / static_cast<double>(rows.size() - 1);
  if (span > 3 * year) return {"year", 1970 + days(rows.front()) / year, step / year};
  return {"days since " + excerpt(column.text(rows.front())), 0, step};
}

/// The last steps, in full, and the errors of the whole run.
std::string free_run_charts(const Variable& target, Index col, const RowList& rows, const TimeAxis& time,
                            const Encoded& data, const Column& predicted) {
  constexpr Index most_steps = 500, most_errors = 3000;
  Chart run{"Free run of " + excerpt(target.name),
            time.name,
            Chart::Kind::series,
            {{"measured"}, {"model"}, {"mean"}}};
  Chart errors{"Its error", time.name, Chart::Kind::series, {{"error"}}};
  const Index steps = std::ssize(rows);
  for (Index step = 0; step < steps; ++step) {
    const double x = time.at(step), actual = data.raw_targets(rows[step], col),
                 model = predicted.numbers[rows[step]];
    if (step % ceil_div(steps, most_errors) == 0) errors.curves[0].points.push_back({x, model - actual});
    if (step < steps - most_steps) continue;
    for (std::size_t k = 0; const double y : {actual, model, target.mean})
      run.curves[k++].points.push_back({x, y});
  }
  return run.html() + errors.html();
}

/// The last forecasts that do not overlap, of which the very last looks beyond the table.
std::string forecast_chart(const Preprocessing& preprocessing, Index target, const RowList& rows,
                           const TimeAxis& time, const Encoded& data, const TableData& predictions) {
  const Index horizon = preprocessing.horizon, last = std::ssize(rows) - 1, first_col = target * horizon,
              first = std::max<Index>(last - std::max<Index>(200, 4 * horizon), 0);
  Chart chart{"Forecasts of " + excerpt(preprocessing.targets[target].name),
              time.name,
              Chart::Kind::series,
              {{"actual"}, {"model"}, {"naive"}},
              {{time.at(last), "end"}}};
  for (Index step = first; step < last; ++step)
    chart.curves[0].points.push_back({time.at(step + 1), data.raw_targets(rows[step], first_col)});
  const Index earliest = std::min(std::max(first, preprocessing.warm_up), last);
  for (Index origin = earliest + (last - earliest) % horizon; origin <= last; origin += horizon) {
    for (Index k = 0; k < horizon; ++k) {
      const double x = time.at(origin + 1 + k);
      chart.curves[1].points.push_back({x, predictions.columns[first_col + k].numbers[rows[origin]]});
      chart.curves[2].points.push_back({x, data.trivial_answers(rows[origin], first_col + k)});
    }
  }
  return chart.html();
}

}  // namespace

std::string series_charts(const Model& model, const TableData& table, const Encoded& data,
                          const TableData& predictions) {
  constexpr Index most_targets = 4;
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  const RowList& rows = *std::ranges::max_element(data.sequences, {}, &RowList::size);
  const TimeAxis time = axis_for(table, match_columns(table, preprocessing, Targets::needed).clock, rows);
  std::string html;
  for (Index k = 0; k < std::min(std::ssize(preprocessing.targets), most_targets); ++k) {
    html += preprocessing.horizon > 0
                ? forecast_chart(preprocessing, k, rows, time, data, predictions)
                : free_run_charts(preprocessing.targets[k], k, rows, time, data, predictions.columns[k]);
  }
  return html;
}

}  // namespace hf
