#include "hf/model/series/forecast.hpp"

#include <algorithm>
#include <cmath>

#include "hf/model/series/series.hpp"

namespace hf {

ErrorBars forecast_error_bars(const Network& network, const Network& scored,
                              const std::optional<Encoded>& validation) {
  // Half of a normal distribution lies within this many deviations.
  constexpr double normal_median = 0.6744897501960817;
  const Index outputs = network.architecture().layers.back().width;
  ErrorBars bars{digest_of(network), {}, std::vector(outputs, Calibration{1, 0, 0, {normal_median}})};
  if (!validation) return bars;
  const Matrix answers = outputs_of(scored, *validation);
  for (Index col = 0; col < outputs; ++col) {
    double without = 0, with = 0;
    for (Index row = 0; row < answers.rows(); ++row) {
      const double target = validation->targets(row, col);
      if (std::isnan(target)) continue;
      without += target * target;
      with += std::pow(target - answers(row, col), 2);
    }
    if (std::isfinite(with / without)) bars.targets[col].variance = with / without;
  }
  return bars;
}

Bounds forecast_bounds(const Preprocessing& preprocessing, const ErrorBars& bars, const Encoded& data,
                       const Matrix& outputs, double share) {
  const auto shifted = [&](double sign, double held) {
    Matrix moved = outputs;
    for (Index col = 0; col < moved.cols(); ++col) {
      const double distance = std::sqrt(bars.targets[col].variance) * bars.targets[col].half_width(held);
      for (Index row = 0; row < moved.rows(); ++row) moved(row, col) += sign * distance;
    }
    return predictions_from(preprocessing, data, std::move(moved));
  };
  constexpr double within_one_deviation = 0.6826894921370859;
  Bounds bounds{shifted(-1, share), shifted(1, share), shifted(1, within_one_deviation)};
  const Matrix below = shifted(-1, within_one_deviation);
  std::ranges::transform(bounds.deviations, below, bounds.deviations.begin(),
                         [](double high, double low) { return (high - low) / 2; });
  return bounds;
}

TableData future_table(const Model& model, const TableData& table, const Encoded& data,
                       const TableData& answers) {
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  const ColumnRoles roles = match_columns(table, preprocessing, Targets::needed);
  const Index horizon = preprocessing.horizon;
  TableData future{.source = answers.source, .has_header = true};
  const auto add_column = [&](const std::string& name, const auto& add_cell) {
    Column& column = future.columns.emplace_back(Column::named(name, std::ssize(future.columns)));
    for (const RowList& rows : data.sequences) {
      for (Index ahead = 1; ahead <= horizon; ++ahead) add_cell(column, rows.back(), ahead);
    }
  };
  if (const std::optional<Index> col = roles.sequence) {
    const Column& names = table.columns[*col];
    add_column(names.name, [&](Column& column, Index last, Index) {
      names.is_word(last) ? column.add_word(names.text(last)) : column.add_cell(names.text(last));
    });
  }
  if (const std::optional<Clock>& clock = roles.clock; clock && clock->step > 0) {
    add_column(clock->name, [&](Column& column, Index last, Index ahead) {
      column.add_cell(clock->text_after(table.columns[clock->index], last, ahead));
    });
  } else {
    add_column("ahead", [](Column& column, Index, Index ahead) {
      column.numbers.push_back(static_cast<double>(ahead));
    });
  }
  // The answers have a column for each target and step, and then each one's error bars side by side.
  const Index outputs = std::ssize(preprocessing.targets) * horizon,
              bars = std::ssize(answers.columns) / outputs - 1;
  for (Index first = 0; const Variable& target : preprocessing.targets) {
    for (Index bar = -1; bar < bars; ++bar) {
      const auto source = [&](Index ahead) -> const Column& {
        const Index output = first + ahead - 1;
        return answers.columns[bar < 0 ? output : outputs + output * bars + bar];
      };
      const std::string& name = source(1).name;
      add_column(target.name + (bar < 0 ? "" : name.substr(name.rfind('.'))),
                 [&](Column& column, Index last, Index ahead) {
                   column.numbers.push_back(source(ahead).numbers[last]);
                 });
    }
    first += horizon;
  }
  return future;
}

}  // namespace hf
