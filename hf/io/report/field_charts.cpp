#include "hf/io/report/field_charts.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/equation/assessment.hpp"
#include "hf/io/report/chart.hpp"
#include "hf/model/equations/solution.hpp"

namespace hf {
namespace {

/// The centres of a grid's cells, with the first variable running fastest.
Matrix grid_over(const System& system, Index side) {
  const Index drawn = std::min<Index>(system.dimensions(), 2);
  Matrix points(drawn == 1 ? side : side * side, system.dimensions());
  for (Index row = 0; row < points.rows(); ++row) {
    for (Index k = 0; k < points.cols(); ++k) {
      const Index cell = k == 0 ? row % side : row / side;
      const double place = k < drawn ? static_cast<double>(2 * cell + 1) / static_cast<double>(side) - 1 : 0;
      points(row, k) = system.sides[k].centre + system.sides[k].half_width * place;
    }
  }
  return points;
}

}  // namespace

std::string field_charts(const Model& model, const Equations& equations) {
  constexpr std::size_t most_charts = 12;
  const System system(equations);
  FieldNet net = field_net_of(model);
  require(net.sides.size() == system.sides.size() && net.fields.size() == system.fields.size() &&
              net.unknowns.size() == system.unknowns.size(),
          "the model is not a solution of these equations");
  const Index side = system.dimensions() == 1 ? 400 : 96;
  const Matrix points = grid_over(system, side);
  const std::vector<std::string>& variables = system.names.variables;

  std::vector<std::string> charts;
  const auto add_chart = [&](const std::string& title, Expression expression, Expression region) {
    if (charts.size() == most_charts) return;
    std::vector<double> values = values_at(BackendAccess::backend(model.network().backend()), net,
                                           system.expressions, expression, points);
    const Matrix counts = system.expressions.evaluate({&region, 1}, points);
    for (Index row = 0; row < points.rows(); ++row) values[row] = counts(row, 0) > 0 ? values[row] : NAN;
    if (system.dimensions() == 1) {
      Chart chart{title, variables[0], Chart::Kind::function, {{title}}};
      for (Index row = 0; row < side; ++row) chart.curves[0].points.push_back({points(row, 0), values[row]});
      return charts.push_back(chart.html());
    }
    const auto range_of = [&](int k) {
      return HeatMap::Range{variables[k], system.sides[k].centre - system.sides[k].half_width,
                            system.sides[k].centre + system.sides[k].half_width};
    };
    charts.push_back(
        HeatMap{title + (system.dimensions() > 2 ? ", with the other variables in the middle" : ""),
                range_of(0), range_of(1), side, values}
            .html());
  };
  for (const std::string& field : system.fields)
    add_chart(excerpt(field), system.names.meanings.at(field), system.inside);
  for (const Requirement& condition : system.conditions) {
    if (condition.faces.empty() && !condition.has_table())
      add_chart("Residual of " + excerpt(condition.equation), condition.residual, condition.region);
  }
  std::string html;
  for (const std::string& chart : charts) html += chart;
  return html;
}

}  // namespace hf
