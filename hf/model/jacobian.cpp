// Model::jacobian: the chain rule from a table's cells, through the net, to the answers.

#include "hf/core/base/machine.hpp"
#include "hf/core/base/tensor.hpp"
#include "hf/model/series/series.hpp"
#include "hf/model/signature.hpp"

namespace hf {
namespace {

/// A model's Jacobians, which it puts together from those of its net.
class ChainRule {
 public:
  ChainRule(const Model& model, const TableData& table)
      : preprocessing_(ModelAccess::preprocessing(model)),
        outputs_(model_outputs(preprocessing_, model.network().architecture().loss)),
        net_outputs_(model.network().architecture().layers.back().width) {
    const Index rows = table.rows() * std::ssize(outputs_), cols = std::ssize(preprocessing_.inputs);
    require_host_memory(static_cast<double>(rows) * static_cast<double>(cols) * sizeof(double),
                        "the Jacobian on " + table.source, "ask for fewer rows at a time");
    result = Matrix(rows, cols);
  }

  /// Writes the matrix of the table's row `row` from matrix `k` of the net's stack, and that row's slopes.
  void write(Index row, const Matrix& of_net, Index k, const double* slopes) {
    for (Index at = row * std::ssize(outputs_); const ModelOutput& output : outputs_) {
      for (Index input = 0, col = 0; input < result.cols(); ++input) {
        for (const Index end = col + preprocessing_.inputs[input].input_width(); col < end; ++col)
          result(at, input) += output.factor * of_net(k * net_outputs_ + output.source, col) * slopes[col];
      }
      ++at;
    }
  }

  Matrix result;

 private:
  const Preprocessing& preprocessing_;
  std::vector<ModelOutput> outputs_;
  Index net_outputs_;
};

// A block's Jacobians are as many times larger than its inputs as the net has outputs.
Matrix jacobian_of_rows(const Model& model, const TableData& table) {
  const Encoder encoder(model, table, Targets::unneeded);
  const Index size = encoder.input_cols() * model.network().architecture().layers.back().width;
  constexpr Index numbers_in_block = Index{1} << 21;
  ChainRule chain(model, table);
  for (const Interval block : cut({0, table.rows()}, ceil_div(numbers_in_block, size))) {
    const RowList rows = block.numbers();
    const Matrix of_net = model.network().jacobian(encoder.encode(rows).inputs),
                 slopes = encoder.slopes(rows);
    for (Index k = 0; k < block.count; ++k)
      chain.write(rows[k], of_net, k, slopes.data() + k * slopes.cols());
  }
  return std::move(chain.result);
}

/// Turns the net's Jacobians along a sequence into those of the standardised targets by the encoded inputs.
void allow_for_time(const Preprocessing& preprocessing, const Encoded& data, const RowList& rows,
                    Matrix& of_net) {
  const Index outputs = of_net.rows() / std::ssize(rows);
  // Before the start, a delayed input is taken to have been the first step's.
  for (Index col = preprocessing.encoded_inputs(); const Delay& delay : preprocessing.delays) {
    for (Index row = 0; row < outputs; ++row) of_net(row, delay.input) += of_net(row, col);
    ++col;
  }
  // A running sum ignores the net at its start, and wherever the warm-up gives its level.
  for (const Integrator& sum : preprocessing.integrators) {
    for (Index step = 0; step < std::ssize(rows); ++step) {
      const bool is_given =
          step == 0 || (step < preprocessing.warm_up && !std::isnan(data.anchors(rows[step], sum.target)));
      for (Index col = 0; col < of_net.cols(); ++col)
        of_net(step * outputs + sum.target, col) *= is_given ? 0 : sum.scale;
    }
  }
}

Matrix jacobian_of_series(const Model& model, const TableData& table) {
  const Encoded data = encode_series(model, table, Targets::unneeded);
  const Matrix slopes =
      Encoder(model, table, Targets::unneeded, Notices::none).slopes(Interval{0, table.rows()}.numbers());
  ChainRule chain(model, table);
  for (const RowList& rows : data.sequences) {
    if (rows.empty()) continue;
    Matrix of_net = model.network().jacobian(select_rows(data.inputs, rows));
    allow_for_time(ModelAccess::preprocessing(model), data, rows, of_net);
    for (Index step = 0; step < std::ssize(rows); ++step) {
      if (rows[step] < table.rows())
        chain.write(rows[step], of_net, step, slopes.data() + rows[step] * slopes.cols());
    }
  }
  return std::move(chain.result);
}

}  // namespace

Matrix Model::jacobian(const Table& table) const {
  require(preprocessing_->horizon == 0,
          "a forecast has no Jacobian by its inputs, since it builds on the past of its own targets");
  return (is_recurrent(network_) ? jacobian_of_series : jacobian_of_rows)(*this, TableData::of(table));
}

}  // namespace hf
