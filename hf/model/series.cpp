#include "hf/model/series.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "hf/api/dataset.hpp"
#include "hf/core/base/require.hpp"
#include "hf/net/network_state.hpp"

namespace hf {
namespace {

/// The rows of all sequences of each length, one sequence after another, so that they run side by side.
std::map<Index, RowList> by_length(const std::vector<RowList>& sequences) {
  std::map<Index, RowList> groups;
  for (const RowList& rows : sequences) std::ranges::copy(rows, std::back_inserter(groups[std::ssize(rows)]));
  return groups;
}

/// Column `k * horizon + ahead - 1` gets column k of the row that many steps later.
Matrix future_of(const Matrix& values, const std::vector<RowList>& sequences, Index horizon) {
  Matrix future(values.rows(), values.cols() * horizon);
  for (const RowList& rows : sequences) {
    for (Index step = 0; step < std::ssize(rows); ++step) {
      for (Index col = 0; col < future.cols(); ++col) {
        const Index later = step + 1 + col % horizon;
        future(rows[step], col) = later < std::ssize(rows) ? values(rows[later], col / horizon) : NAN;
      }
    }
  }
  return future;
}

/// A missing value becomes the last known one.
Matrix carried_forward(Matrix values, const std::vector<RowList>& sequences) {
  for (const RowList& rows : sequences) {
    for (std::size_t step = 1; step < rows.size(); ++step) {
      for (Index col = 0; col < values.cols(); ++col) {
        if (std::isnan(values(rows[step], col))) values(rows[step], col) = values(rows[step - 1], col);
      }
    }
  }
  return values;
}

Matrix side_by_side(const Matrix& left, const Matrix& right) {
  Matrix both(left.rows(), left.cols() + right.cols());
  for (Index row = 0; row < both.rows(); ++row) {
    for (Index col = 0; col < both.cols(); ++col)
      both(row, col) = col < left.cols() ? left(row, col) : right(row, col - left.cols());
  }
  return both;
}

}  // namespace

Cell cell_of(const ModelOptions& options) {
  return options.cell.value_or(options.sequence || options.horizon != 0 ? Cell::gru : Cell::none);
}

bool is_recurrent(const Network& network) {
  return std::ranges::any_of(network.architecture().layers,
                             [](const Layer& layer) { return layer.cell != Cell::none; });
}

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

void arrange_in_time(const Preprocessing& preprocessing, Encoded& data) {
  if (preprocessing.horizon > 0) {
    data.inputs = side_by_side(data.inputs, carried_forward(data.targets, data.sequences));
    data.targets = future_of(data.targets, data.sequences, preprocessing.horizon);
    data.raw_targets = future_of(data.raw_targets, data.sequences, preprocessing.horizon);
  }
  for (const RowList& rows : data.sequences) {
    for (Index step = 0; step < std::min(preprocessing.warm_up, std::ssize(rows)); ++step) {
      std::fill_n(data.targets.data() + rows[step] * data.targets.cols(), data.targets.cols(), NAN);
    }
  }
}

Matrix predict_rows(const Network& network, const Encoded& data) {
  if (!is_recurrent(network)) return network.predict(data.inputs);
  Matrix all(data.inputs.rows(), network.architecture().layers.back().width);
  for (const auto& [steps, rows] : by_length(data.sequences)) {
    Matrix state = network.initial_state(std::ssize(rows) / steps);
    const Matrix outputs = network.advance(data.select(rows).inputs, state);
    for (Index k = 0; k < outputs.rows(); ++k)
      std::copy_n(outputs.data() + k * all.cols(), all.cols(), &all(rows[k], 0));
  }
  return all;
}

double mean_row_loss(const Network& network, const Encoded& data) {
  if (!is_recurrent(network))
    return mean_output_loss(
        network, {data.inputs, data.targets,
                  data.training_weights.cols() > 0 ? ConstView(data.training_weights) : ConstView()});
  double total = 0;
  for (const auto& [steps, rows] : by_length(data.sequences)) {
    const Encoded group = data.select(rows);
    if (group.rows_with_a_target().empty()) continue;
    const Index cases = std::ssize(rows) / steps;
    total += static_cast<double>(cases) *
             mean_output_loss(network, {.inputs = group.inputs,
                                        .targets = group.targets,
                                        .steps = steps,
                                        .initial_states = network.initial_state(cases)});
  }
  return total / static_cast<double>(data.rows_with_a_target().size());
}

}  // namespace hf
