#include "hf/equation/assessment.hpp"

#include <numeric>

#include "hf/core/backend/transfer.hpp"
#include "hf/equation/jet_sweeps.hpp"
#include "hf/equation/points.hpp"

namespace hf {
namespace {

Index numbers_in_chunk(const FieldNet& net) { return std::max(Index{1} << 19, 16 * net.size()); }

/// Calls `visit(sweeps, batch, how many of their points count)` after the forward sweep of each chunk. The
/// last chunk is filled up with earlier points. With slopes, the residuals have the weights of their points.
template <class Visit>
void sweep_in_chunks(Backend& backend, const FieldNet& net, const Program& program, const Matrix& points,
                     JetSweeps::Slopes slopes, Visit visit) {
  if (points.rows() == 0) return;
  const Index units = std::accumulate(net.widths.begin(), net.widths.end(), Index{0});
  const Index of_point = 2 * (program.jet().size() * units + std::ssize(program.instructions()));
  const Index most = std::max<Index>(numbers_in_chunk(net) / of_point, 1);
  const Index size = ceil_div(points.rows(), ceil_div(points.rows(), most));
  const PointBatch batch(backend, net, {program}, {size});
  const Buffer parameters(backend, DType::f64, 1, net.size());
  copy_in(backend, as_row(ConstView(net.parameters)), parameters);
  JetSweeps sweeps(backend, net, batch, slopes,
                   slopes == JetSweeps::Slopes::none ? Tensor{} : batch.weights());
  for (const Interval chunk : cut({0, points.rows()}, size)) {
    batch.load(net, {stacked(rows_of(points, chunk), rows_of(points, {0, size - chunk.count}))});
    sweeps.forward(parameters);
    visit(sweeps, batch, chunk.count);
  }
}

}  // namespace

double bytes_to_assess(const FieldNet& net) {
  return static_cast<double>(2 * numbers_in_chunk(net) * Index{sizeof(double)});
}

std::vector<double> values_at(Backend& backend, const FieldNet& net, const Expressions& expressions,
                              Expression expression, const Matrix& points) {
  std::vector<double> values;
  sweep_in_chunks(backend, net, Program(expressions, expression, net), points, JetSweeps::Slopes::none,
                  [&](const JetSweeps& sweeps, const PointBatch& /*batch*/, Index count) {
                    const Matrix chunk = to_matrix(backend, sweeps.residuals().top(count));
                    values.insert(values.end(), chunk.begin(), chunk.end());
                  });
  return values;
}

double Misfit::relative() const {
  double size = 0;
  for (const double term : terms) size = std::hypot(size, term);
  return weighted_residual == 0                    ? 0
         : std::isfinite(weighted_residual / size) ? weighted_residual / size
                                                   : INFINITY;
}

Misfit misfit_at(Backend& backend, const FieldNet& net, const Expressions& expressions, Expression residual,
                 const Matrix& points) {
  const Program program(expressions, residual, net);
  const Jet& jet = program.jet();
  const auto count = static_cast<double>(points.rows());
  // The sums of squares are kept as their roots, which no unit makes overflow.
  Misfit misfit{0, 0, std::vector<double>(net.fields.size())};
  Matrix sizes(jet.size(), std::ssize(net.fields)), slopes = sizes;
  const auto add = [&](const Matrix& all, Index rows, Matrix& roots) {
    const Index each = roots.rows() * roots.cols();
    for (Index k = 0; k < each; ++k) {
      double largest = 0, sum = 0;
      for (Index row = 0; row < rows; ++row)
        largest = std::max(std::abs(all.data()[row * each + k]), largest);
      for (Index row = 0; row < rows && largest != 0; ++row)
        sum += std::pow(all.data()[row * each + k] / largest, 2);
      roots.data()[k] = std::hypot(roots.data()[k], largest * std::sqrt(sum / count));
    }
  };
  Matrix rms(1, 1), weighted_rms(1, 1);
  sweep_in_chunks(backend, net, program, points, JetSweeps::Slopes::by_outputs,
                  [&](const JetSweeps& sweeps, const PointBatch& batch, Index rows) {
                    Matrix residuals = to_matrix(backend, sweeps.residuals());
                    add(residuals, rows, weighted_rms);
                    std::ranges::transform(residuals, to_matrix(backend, batch.weights()), residuals.begin(),
                                           std::divides());
                    add(residuals, rows, rms);
                    add(to_matrix(backend, sweeps.outputs()), rows, sizes);
                    add(to_matrix(backend, sweeps.output_slopes()), rows, slopes);
                  });
  misfit.residual = rms(0, 0);
  misfit.weighted_residual = weighted_rms(0, 0);
  for (Index row = 0; row < jet.size(); ++row) {
    for (Index field = 0; field < sizes.cols(); ++field) {
      const double size = std::max(sizes(row, field), natural_size(jet.rows()[row], net.sides));
      misfit.terms[field] = std::hypot(misfit.terms[field], slopes(row, field) * size);
    }
  }
  return misfit;
}

}  // namespace hf
