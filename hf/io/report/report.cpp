#include "hf/api/report.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include <fmt/core.h>

#include "hf/api/error.hpp"
#include "hf/core/base/tensor.hpp"
#include "hf/io/file/output_file.hpp"
#include "hf/io/report/chart.hpp"
#include "hf/io/report/field_charts.hpp"
#include "hf/io/report/series_charts.hpp"
#include "hf/model/encoder.hpp"
#include "hf/model/measure.hpp"
#include "hf/model/series/series.hpp"

namespace hf {
namespace {

constexpr std::string_view report_style = R"(
:root { color-scheme: light dark; --faint: #8883; --first: #2a6fc9; --second: #d9730d }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 980px; margin: 24px auto; padding: 0 16px }
h1 { font-size: 22px; margin: 0 0 8px } pre { margin: 0 0 12px; white-space: pre-wrap; font-size: 13px }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 400px), 1fr)); gap: 16px 32px; margin-top: 20px }
figure { margin: 0; overflow-x: auto } figcaption { font-weight: 600 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: 2px 10px; text-align: right; border-bottom: 1px solid var(--faint) }
figure td, figure th { padding: 2px 6px; font-size: 13px } .wide { grid-column: 1 / -1 }
text { font-size: 11px; fill: currentColor; opacity: .7 } path { fill: none; stroke-linecap: round; stroke-linejoin: round }
.c0 { --colour: var(--first) } .c1 { --colour: var(--second) } .c2 { --colour: #888 } .wide .line { stroke-width: 1.3 }
.line { stroke: var(--colour); stroke-width: 2 } .dots { stroke: var(--colour); stroke-width: 4; opacity: .6 }
.grid { stroke: var(--faint) } .mark { stroke: #888; stroke-dasharray: 4 4 }
.key { font-weight: 400; margin-left: 12px; border-bottom: 3px solid var(--colour) }
)";

std::string page_head(std::string_view kind, const std::string& subject, const Model& model,
                      const Summary& summary) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>hfopt: {0}</title><style>{1}</style></head>
<body><h1>{7} {0}</h1>
<pre>{2}run:      {3} updates, {4} curvature products, {5:.2f} s; stop: {6}</pre>
)",
                     escaped(subject), report_style, escaped(model.describe()), summary.updates,
                     summary.products, summary.seconds, to_string(summary.stop), kind);
}

std::string metrics_row(std::string_view name, const Metrics& metrics) {
  return fmt::format("<tr><th>{}<td>{}<td>{:.5g}<td>{}\n", escaped(name), metrics.rows, metrics.loss,
                     metrics.accuracy ? fmt::format("{:.2f}%", 100 * *metrics.accuracy)
                                      : fmt::format("{:.5g}", metrics.rmse.value_or(0)));
}

std::string history_charts(const Summary& summary) {
  using Kind = Chart::Kind;
  Chart losses{"Loss", "update", Kind::logarithmic_lines, {{"training"}, {"validation"}}};
  Chart damping{"Damping", "update", Kind::logarithmic_lines, {{"damping"}, {"weight decay"}}};
  Chart steps{"CG steps", "update", Kind::lines, {{"steps"}}};
  const Update* last = summary.history.data();
  for (const Update& update : summary.history) {
    const auto x = static_cast<double>(update.number);
    for (Chart* chart : {&losses, &damping, &steps}) {
      if (update.stage != last->stage)
        chart->marks.push_back({x - 0.5, update.stage == Stage::trial ? "other nets" : "all rows"});
      if (update.stage == last->stage && update.member == last->member) break;
      for (Chart::Curve& curve : chart->curves) curve.points.push_back({x, NAN});
    }
    last = &update;
    losses.curves[0].points.push_back({x, update.loss});
    losses.curves[1].points.push_back({x, update.validation_loss.value_or(NAN)});
    damping.curves[0].points.push_back({x, update.damping});
    damping.curves[1].points.push_back({x, update.weight_decay});
    if (update.cg_steps > 0) steps.curves[0].points.push_back({x, static_cast<double>(update.cg_steps)});
  }
  if (std::ranges::any_of(summary.history, [](const Update& update) { return update.loss < 0; }))
    losses.kind = Kind::lines;
  if (!summary.validation_loss) losses.curves.pop_back();
  return losses.html() + damping.html() + steps.html();
}

std::string scatter_chart(const Variable& answer, const Column& predicted, const Encoded& data,
                          Index target) {
  constexpr Index most_dots = 3000;
  Chart chart{"Predicted " + excerpt(answer.name), "actual", Chart::Kind::dots_beside_diagonal, {{"rows"}}};
  const Index rows = data.targets.rows();
  for (Index row = 0; row < rows; row += ceil_div(rows, most_dots)) {
    if (!std::isnan(data.targets(row, target)))
      chart.curves[0].points.push_back({data.raw_targets(row, target), predicted.numbers[row]});
  }
  return chart.html();
}

/// Of the commonest classes, if there are many.
std::string confusion_matrix(const Variable& answer, const Column& predicted, const Encoded& data,
                             Index target) {
  constexpr std::size_t most_classes = 30;
  const ClassIndex positions(answer.classes);
  std::map<std::pair<Index, Index>, Index> counts;
  std::vector<Index> totals(answer.classes.size()), shown(answer.classes.size());
  for (Index row = 0; row < data.targets.rows(); ++row) {
    if (std::isnan(data.targets(row, target))) continue;
    const auto actual = static_cast<Index>(data.targets(row, target));
    ++counts[{actual, positions.find(predicted, row, predicted.number(row)).value_or(-1)}];
    ++totals[actual];
  }
  std::iota(shown.begin(), shown.end(), 0);
  std::ranges::stable_sort(shown, std::greater(), [&](Index position) { return totals[position]; });
  shown.resize(std::min(shown.size(), most_classes));
  std::ranges::sort(shown);

  const auto heading = [&](Index position) { return "<th>" + escaped(excerpt(answer.classes[position])); };
  std::string html = fmt::format(
      R"(<figure{}><figcaption>Confusion matrix of {}{}</figcaption><table><tr><th>actual &darr; predicted &rarr;)",
      shown.size() > 10 ? R"( class="wide")" : "", escaped(excerpt(answer.name)),
      shown.size() < totals.size() ? fmt::format(", its {} commonest classes", shown.size()) : "");
  for (const Index col : shown) html += heading(col);
  for (const Index row : shown) {
    html += "\n<tr>" + heading(row);
    for (const Index col : shown) {
      const Index count = counts[{row, col}];
      html += fmt::format(
          R"html(<td style="background: rgb({} / {:.2f})">{})html", row == col ? "42 111 201" : "217 115 13",
          count == 0 ? 0 : 0.12 + 0.4 * static_cast<double>(count) / static_cast<double>(totals[row]), count);
    }
  }
  return html + "</table></figure>\n";
}

/// All rows or, of a large table, evenly spaced ones.
Encoded rows_to_show(const Model& model, const TableData& table) {
  constexpr Index most_numbers = Index{1} << 23;
  if (is_recurrent(model.network())) return encode_series(model, table, Targets::needed, Notices::none);
  const Encoder encoder(model, table, Targets::needed, Notices::none);
  const Index width = encoder.input_cols() + model.network().architecture().layers.back().width;
  const Index spacing = ceil_div(table.rows(), std::clamp<Index>(most_numbers / width, 1000, 100'000));
  RowList rows;
  for (Index row = 0; row < table.rows(); row += spacing) rows.push_back(row);
  return encoder.encode(rows);
}

}  // namespace

void save_report(const Model& model, const Fit& fit, const Table& table, const std::filesystem::path& path) {
  constexpr Index most_targets = 9;
  const TableData& cells = TableData::of(table);
  const std::string source = printable(std::filesystem::path(cells.source).filename().string());
  const Encoded data = rows_to_show(model, cells);
  const TableData predictions = decode(model, predict_rows(model, data));
  const std::vector<Variable> answers = ModelAccess::preprocessing(model).answers();
  const Summary& summary = fit.summary;

  std::string page =
      page_head("A model of", excerpt(answers.front().name) + (answers.size() > 1 ? " and more" : ""), model,
                summary) +
      fmt::format("<table><tr><th><th>rows<th>loss<th>{}\n", fit.train.accuracy ? "accuracy" : "RMSE");
  page += metrics_row("training", fit.train);
  if (fit.validation)
    page += metrics_row(fit.is_refitted ? "validation, while held out" : "validation", *fit.validation);
  page += metrics_row(source + (data.inputs.rows() < cells.rows()
                                    ? fmt::format(", with {} rows shown below", data.inputs.rows())
                                    : ", shown below"),
                      measure(model, cells, Notices::none));
  page += "</table>\n<main>\n";
  if (is_recurrent(model.network()) && fit.train.rmse) page += series_charts(model, cells, data, predictions);
  page += history_charts(summary);
  for (Index k = 0; k < std::min(std::ssize(answers), most_targets); ++k)
    page += (answers[k].classes.empty() ? scatter_chart : confusion_matrix)(answers[k],
                                                                            predictions.columns[k], data, k);
  write_file(path, page + "</main></body></html>\n");
}

void save_report(const Solution& solution, const Equations& equations, const std::filesystem::path& path) {
  std::string page =
      page_head(solution.is_solved ? "A solution for" : "Not solved:", short_list(equations.fields),
                solution.model, solution.summary) +
      "<table><tr><th>condition<th>place<th>residual<th>relative<th>met\n";
  for (const ConditionResidual& condition : solution.conditions)
    page += fmt::format("<tr><td>{}<td>{}<td>{:.2g}<td>{:.2g}<td>{}\n",
                        escaped(printable(condition.equation)), escaped(printable(condition.place)),
                        condition.rms, condition.relative, condition.is_met ? "yes" : "no");
  write_file(path, page + "</table>\n<main>\n" + field_charts(solution.model, equations) +
                       history_charts(solution.summary) + "</main></body></html>\n");
}

std::filesystem::path check_can_save_report(const std::filesystem::path& path) {
  return require_replaceable(path, "a report of hfopt", [](std::string_view start) {
    return start.starts_with("<!DOCTYPE html>") && start.find("<title>hfopt: ") != std::string_view::npos;
  });
}

}  // namespace hf
