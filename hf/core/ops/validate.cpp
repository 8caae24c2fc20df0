// What each operation requires of its operands. Backends rely on it, and users see its messages.

#include <algorithm>

#include "hf/core/base/require.hpp"
#include "hf/core/ops/higher_derivatives.hpp"
#include "hf/core/ops/op.hpp"

namespace hf {
namespace {

class Rules {
 public:
  explicit Rules(const Op& op) : op_(op) {}

  void operator()(const op::Fill& o) const { real(o.out, "out"); }

  void operator()(const op::RandomSigns& o) const { real(o.out, "out"); }

  void operator()(const op::Copy& o) const {
    const DType dtype = is_floating(o.in.dtype) && is_floating(o.out.dtype) ? o.out.dtype : o.in.dtype;
    shape(o.out, "out", dtype, o.transpose ? o.in.cols : o.in.rows, o.transpose ? o.in.rows : o.in.cols);
    if (o.transpose) apart(o.out, o.in);
  }

  void operator()(const op::Gather& o) const {
    labels_for(o.indices, "indices", o.out);
    holds(o.in.dtype != DType::f16, "it does not take f16");
    shape(o.out, "out", o.in.dtype, o.indices.rows, o.in.cols);
    apart(o.out, o.in);
  }

  void operator()(const op::Scale& o) const {
    like(o.out, "out", o.in);
    if (o.scalar) scalars(o.scalar, "scalar");
  }

  void operator()(const op::Multiply& o) const {
    like(o.b, "b", o.a);
    like(o.out, "out", o.a);
    same_or_apart(o.out, o.b);
  }

  void operator()(const op::AddBias& o) const {
    row_for(o.bias, "bias", o.matrix);
    if (o.slopes) like(o.slopes, "slopes", o.matrix);
  }

  void operator()(const op::Power& o) const { like(o.out, "out", o.in); }

  void operator()(const op::MatMul& o) const {
    real(o.a, "a");
    const Index rows = o.transpose_a ? o.a.cols : o.a.rows;
    const Index cols = o.transpose_b ? o.b.rows : o.b.cols;
    shape(o.b, "b", o.a.dtype, o.transpose_b ? cols : o.depth(), o.transpose_b ? o.depth() : cols);
    shape(o.out, "out", o.a.dtype, rows, cols);
    apart(o.out, o.a);
    apart(o.out, o.b);
  }

  void operator()(const op::JacobianProduct& o) const {
    real(o.vectors, "vectors");
    shape(o.out, "out", o.vectors.dtype, o.vectors.rows, o.out.cols);
    shape(o.jacobians, "jacobians", o.vectors.dtype, o.vectors.rows * o.jacobian_rows(),
          o.transpose ? o.out.cols : o.vectors.cols);
    apart(o.out, o.jacobians);
  }

  void operator()(const op::InverseCholesky& o) const {
    square(o.in, "in", o.in.dtype);
    like(o.out, "out", o.in);
    holds(!o.out.accumulate, "its output cannot accumulate");
  }

  void operator()(const op::KroneckerSolve& o) const {
    const DType dtype = o.weights.dtype;
    square(o.left, "left", dtype);
    square(o.right, "right", dtype);
    holds(o.weights.rows <= o.left.rows && o.weights.cols + (o.bias ? 1 : 0) <= o.right.rows,
          "its matrix must fit between the squares");
    like(o.new_weights, "new_weights", o.weights);
    apart(o.new_weights, o.weights);
    if (o.bias || o.new_bias) {
      shape(o.bias, "bias", dtype, 1, o.weights.rows);
      like(o.new_bias, "new_bias", o.bias);
      apart(o.new_bias, o.bias);
    }
    shape(o.scratch, "scratch", dtype, 2 * o.left.rows, o.right.rows);
  }

  void operator()(const op::CaseGradients& o) const {
    real(o.deltas, "deltas");
    shape(o.out, "out", o.deltas.dtype, o.out.rows, o.out.cols);
    if (o.inputs) shape(o.inputs, "inputs", o.deltas.dtype, o.deltas.rows, o.inputs.cols);
    if (o.out.size() == 0) return;
    holds(o.deltas.size() > 0 && o.steps() * o.out.rows == o.deltas.rows, "each case must have as many rows");
    holds(o.stride() * o.deltas.cols == o.out.cols && o.stride() >= o.inputs.cols,
          "each row of its output must hold a matrix");
    apart(o.out, o.deltas);
    apart(o.out, o.inputs);
  }

  void operator()(const op::ColumnSum& o) const { row_for(o.out, "out", o.in); }
  void operator()(const op::Dot& o) const { reduction(o.a, o.b, o.out); }
  void operator()(const op::Distance& o) const { reduction(o.a, o.b, o.out); }

  void operator()(const op::Activate& o) const {
    slope_in_output(o.kind);
    like(o.out, "out", o.in);
    if (o.bias) row_for(o.bias, "bias", o.in);
    if (o.slopes) like(o.slopes, "slopes", o.in);
    apart(o.slopes, o.out);
  }

  void operator()(const op::ActivateAny& o) const {
    like(o.out, "out", o.in);
    if (o.slopes) like(o.slopes, "slopes", o.in);
    if (o.second_derivatives) like(o.second_derivatives, "second_derivatives", o.in);
    apart(o.slopes, o.out);
    apart(o.second_derivatives, o.out);
    apart(o.second_derivatives, o.slopes);
  }

  void operator()(const op::ApplySlopes& o) const {
    slope_in_output(o.kind);
    like(o.values, "values", o.outputs);
  }

  void operator()(const op::PointwiseLoss& o) const {
    loss_on_targets(o.outputs, o.targets, o.weights, o.losses, o.gradient);
    if (o.curvature) like(o.curvature, "curvature", o.outputs);
    if (o.scales) like(o.scales, "scales", o.outputs);
    apart(o.curvature, o.gradient);
  }

  void operator()(const op::Softmax& o) const {
    stored_like(o.out, "out", o.logits);
    if (o.bias) shape(o.bias, "bias", o.logits.dtype, 1, o.logits.cols);
  }

  void operator()(const op::SoftmaxLoss& o) const {
    labels_for(o.labels, "labels", o.logits);
    column_for(o.losses, "losses", o.logits);
    if (o.bias) shape(o.bias, "bias", o.logits.dtype, 1, o.logits.cols);
    if (o.probabilities) stored_like(o.probabilities, "probabilities", o.logits);
    if (o.predictions) labels_for(o.predictions, "predictions", o.logits);
    apart(o.predictions, o.labels);
  }

  void operator()(const op::SoftmaxGradient& o) const {
    stored_like(o.out, "out", o.probabilities);
    labels_for(o.labels, "labels", o.probabilities);
    if (o.weights) column_for(o.weights, "weights", o.probabilities);
  }

  void operator()(const op::DistributionLoss& o) const {
    loss_on_targets(o.logits, o.targets, o.weights, o.losses, o.gradient);
  }

  void operator()(const op::SoftmaxCurvature& o) const {
    like(o.tangents, "tangents", o.probabilities);
    if (o.weights) column_for(o.weights, "weights", o.probabilities);
  }

  void operator()(const op::CellStep& o) const {
    cells(o.cells, 1);
    if (o.products) products_for(o.products, o.cells);
  }

  void operator()(const op::Scan& o) const {
    const Index gates = shape_of(o.cells.cell).gates, width = o.cells.width();
    holds(o.steps >= 1, "there must be a step");
    holds(o.truncation == 0 || (o.truncation > 0 && o.cells.sweep != Sweep::forward),
          "only derivatives are truncated");
    holds(!o.transpose || gates == 1, "only the weights of one gate can be transposed");
    cells(o.cells, o.steps);
    shape(o.weights, "weights", o.cells.out.dtype, gates * width, width);
    if (o.products) products_for(o.products, o.cells);
    apart(o.cells.out, o.weights);
    apart(o.cells.state, o.weights);
  }

  void operator()(const op::MlpForward& o) const { mlp(o.net, Ends::may_be_f16); }

  void operator()(const op::MlpGradient& o) const {
    linear_sweep(o.net, o.result);
    like_outputs(o.deltas, "deltas", o.net);
  }

  void operator()(const op::MlpProduct& o) const {
    const auto& [diagonal, probabilities, weights] = o.curvature;
    linear_sweep(o.net, o.result);
    vector_for(o.direction, "direction", o.net);
    apart(o.result, o.direction);
    holds(probabilities ? !diagonal : !weights, "its curvature must be of one kind");
    if (diagonal) like_outputs(diagonal, "diagonal", o.net);
    if (probabilities) like_outputs(probabilities, "probabilities", o.net);
    if (weights) column_for(weights, "weights", probabilities);
  }

  void operator()(const op::JetActivate& o) const {
    holds(formula::has_higher_derivatives(o.kind), "its activation must be smooth");
    shape(o.terms, "terms", DType::i32, o.terms.rows, op::ChainTerm::cols);
    jets_from(o.sums, o.jet_rows, o.out, "out");
    if (o.slopes) jets_from(o.sums, o.jet_rows, o.slopes, "slopes");
  }

  void operator()(const op::JetMultiply& o) const {
    shape(o.terms, "terms", DType::i32, o.terms.rows, op::ProductTerm::cols);
    jets_from(o.a, o.jet_rows, o.out, "out");
    jets_from(o.b, o.jet_rows, o.out, "out");
  }

  void operator()(const op::RunTape& o) const {
    const DType dtype = o.jets.dtype;
    const Index points = o.residuals.rows;
    real(o.jets, "jets");
    shape(o.instructions, "instructions", DType::i32, std::max<Index>(o.instructions.rows, 1), 3);
    shape(o.jets, "jets", dtype, points * o.jet_rows, o.jets.cols);
    shape(o.knowns, "knowns", dtype, points, o.knowns.cols);
    shape(o.residuals, "residuals", dtype, points, 1);
    shape(o.scratch, "scratch", dtype, 2 * o.instructions.rows, points);
    if (o.unknowns) shape(o.unknowns, "unknowns", dtype, 1, o.unknowns.cols);
    if (o.weights) shape(o.weights, "weights", dtype, points, 1);
    if (o.jet_slopes) jets_from(o.jets, o.jet_rows, o.jet_slopes, "jet_slopes");
    if (o.jet_slopes && o.unknowns) shape(o.unknown_slopes, "unknown_slopes", dtype, points, o.unknowns.cols);
    holds(!o.residuals.accumulate && !o.unknown_slopes.accumulate, "its outputs cannot accumulate");
  }

  void operator()(const op::JetResiduals& o) const {
    const DType dtype = o.parameters.dtype;
    real(o.parameters, "parameters");
    holds(formula::has_higher_derivatives(o.kind), "its activation must be smooth");
    holds(o.layers() > 0 && std::ranges::min(o.widths) > 0, "it must have layers, and they units");
    shape(o.parameters, "parameters", dtype, 1,
          std::max(o.parameters.cols, o.first_of(o.layers()) + o.unknowns));
    Index points = 0;
    for (const op::JetPart& part : o.parts) {
      shape(part.chain_terms, "chain_terms", DType::i32, part.chain_terms.rows, op::ChainTerm::cols);
      shape(part.adjoint_terms, "adjoint_terms", DType::i32, part.adjoint_terms.rows, op::ProductTerm::cols);
      shape(part.instructions, "instructions", DType::i32, std::max<Index>(part.instructions.rows, 1), 3);
      shape(part.inputs, "inputs", dtype, part.points() * part.jet_rows, o.widths.front() + 1);
      shape(part.knowns, "knowns", dtype, part.points(), part.knowns.cols);
      points += part.points();
    }
    shape(o.residuals, "residuals", dtype, points, 1);
    shape(o.scratch, "scratch", dtype, 1, o.scratch.cols);
    if (o.weights) shape(o.weights, "weights", dtype, points, 1);
    if (o.jacobian) shape(o.jacobian, "jacobian", dtype, points, o.parameters.cols);
    holds(!o.residuals.accumulate && !o.jacobian.accumulate, "its outputs cannot accumulate");
  }

  void operator()(const op::CgShift& o) const {
    row_for(o.ap, "ap", o.p);
    like(o.ap, "ap", o.p);
    if (o.mask) like(o.mask, "mask", o.p);
    scalars(o.shift, "shift");
    scalars(o.p_dot_ap, "p_dot_ap");
  }

  void operator()(const op::CgAdvance& o) const {
    for (const Tensor& vector : std::initializer_list<Tensor>{o.p, o.ap, o.b, o.x, o.r}) {
      row_for(vector, "every vector", o.x);
    }
    scalars(o.alpha, "alpha");
    scalars(o.sums, "sums", 3);
  }

  void operator()(const op::CgTurn& o) const {
    like(o.z, "z", o.p);
    scalars(o.beta, "beta");
  }

  void operator()(const op::CgSnapshot& o) const {
    row_for(o.x, "x", o.snapshots);
    scalars(o.slot, "slot");
  }

  void operator()(const op::CgOrthogonalize& o) const {
    row_for(o.r, "r", o.earlier);
    row_for(o.z, "z", o.earlier);
    scalars(o.count, "count");
    holds(o.earlier.rows <= op::CgOrthogonalize::most_rows, "it keeps too many rows");
  }

  void operator()(const op::CgControl& o) const {
    scalars(o.scalars, "scalars", cg::scalar_count);
    scalars(o.history, "history", o.limits.max_steps + 1);
  }

  void operator()(const op::CgStep& o) const {
    for (const Tensor& vector : std::initializer_list<Tensor>{o.b, o.x, o.r, o.p, o.ap}) {
      row_for(vector, "every vector", o.snapshots);
    }
    if (o.mask) like(o.mask, "mask", o.x);
    if (o.z) like(o.z, "z", o.x);
    holds(static_cast<bool>(o.z) == !o.advances(), "z belongs to the part after the preconditioner");
    (*this)(op::CgControl{cg::Phase::begin, o.limits, o.scalars, o.history});
  }

 private:
  /// A net's inputs and its last layer's outputs.
  enum class Ends { like_parameters, may_be_f16 };

  void mlp(const op::Mlp& net, Ends ends) const {
    const auto type_of_end = [&](const Tensor& tensor) {
      return ends == Ends::may_be_f16 && arithmetic_of(tensor.dtype) == net.dtype() ? tensor.dtype
                                                                                    : net.dtype();
    };
    holds(!net.layers.empty() && net.outputs.size() == net.layers.size(), "each layer must have outputs");
    holds(net.slopes.empty() || net.slopes.size() == net.layers.size(), "its slopes must match its layers");
    real(net.parameters, "parameters");
    shape(net.inputs, "inputs", type_of_end(net.inputs), net.rows(), net.layers.front().inputs);
    Index end = 0;
    for (std::size_t k = 0; k < net.layers.size(); ++k) {
      const op::MlpLayer& layer = net.layers[k];
      holds(
          layer.first == end && layer.inputs == net.inputs_of(k).cols && layer.inputs > 0 && layer.width > 0,
          "its layers must form a chain");
      const DType dtype = k + 1 == net.layers.size() ? type_of_end(net.outputs[k]) : net.dtype();
      shape(net.outputs[k], "every layer's outputs", dtype, net.rows(), layer.width);
      holds(layer.activation != ActivationKind::soft_lif, "its activations can have no constants");
      if (net.stored_slopes(k)) shape(net.slopes[k], "slopes", net.dtype(), net.rows(), layer.width);
      end = layer.end;
    }
    shape(net.parameters, "parameters", net.dtype(), 1, end);
  }

  void linear_sweep(const op::Mlp& net, const Tensor& result) const {
    mlp(net, Ends::like_parameters);
    for (std::size_t k = 0; k < net.layers.size(); ++k)
      holds(net.stored_slopes(k) || !net.layers[k].stores_slopes(), "a layer lacks its stored slopes");
    vector_for(result, "result", net);
    apart(result, net.parameters);
  }

  /// A backend chooses its path, and what it keeps in the workspace, by the parameters alone.
  void vector_for(const Tensor& vector, std::string_view name, const op::Mlp& net) const {
    row_for(vector, name, net.parameters);
    holds(is_aligned(vector) || !is_aligned(net.parameters),
          "its vectors must be aligned if its parameters are");
  }

  void like_outputs(const Tensor& tensor, std::string_view name, const op::Mlp& net) const {
    shape(tensor, name, net.dtype(), net.rows(), net.layers.back().width);
  }

  void shape(const Tensor& tensor, std::string_view name, DType dtype, Index rows, Index cols) const {
    if (tensor && tensor.dtype == dtype && tensor.rows == rows && tensor.cols == cols) return;
    reject("{}: {} must be {}[{}x{}]", describe(op_), name, to_string(dtype), rows, cols);
  }

  void real(const Tensor& tensor, std::string_view name) const {
    if (!tensor || !is_real(tensor.dtype)) reject("{}: {} must be f32 or f64", describe(op_), name);
  }

  void square(const Tensor& tensor, std::string_view name, DType dtype) const {
    shape(tensor, name, dtype, tensor.rows, tensor.rows);
    real(tensor, name);
  }

  void like(const Tensor& tensor, std::string_view name, const Tensor& matrix) const {
    stored_like(tensor, name, matrix);
    real(tensor, name);
  }

  /// As `like`, but both may be f16.
  void stored_like(const Tensor& tensor, std::string_view name, const Tensor& matrix) const {
    shape(tensor, name, matrix.dtype, matrix.rows, matrix.cols);
    if (tensor.dtype != DType::f16) real(tensor, name);
    same_or_apart(tensor, matrix);
  }

  void row_for(const Tensor& tensor, std::string_view name, const Tensor& matrix) const {
    shape(tensor, name, matrix.dtype, 1, matrix.cols);
    real(tensor, name);
  }

  void column_for(const Tensor& tensor, std::string_view name, const Tensor& matrix) const {
    shape(tensor, name, arithmetic_of(matrix.dtype), matrix.rows, 1);
    real(tensor, name);
  }

  void labels_for(const Tensor& tensor, std::string_view name, const Tensor& matrix) const {
    shape(tensor, name, DType::i32, matrix.rows, 1);
  }

  void scalars(const Tensor& tensor, std::string_view name, Index count = 1) const {
    shape(tensor, name, DType::f64, 1, count);
  }

  void reduction(const Tensor& a, const Tensor& b, const Tensor& out) const {
    real(a, "a");
    if (b) shape(b, "b", a.dtype, a.rows, a.cols);
    real(out, "out");
    shape(out, "out", out.dtype, 1, 1);
  }

  void loss_on_targets(const Tensor& outputs, const Tensor& targets, const Tensor& weights,
                       const Tensor& losses, const Tensor& gradient) const {
    real(outputs, "outputs");
    shape(targets, "targets", outputs.dtype, outputs.rows, outputs.cols);
    column_for(losses, "losses", outputs);
    if (weights) column_for(weights, "weights", outputs);
    if (gradient) like(gradient, "gradient", outputs);
    same_or_apart(gradient, targets);
  }

  void cells(const op::Cells& c, Index steps) const {
    const CellShape unit = shape_of(c.cell);
    const bool forward = c.sweep == Sweep::forward, adjoint = c.sweep == Sweep::adjoint;
    const auto rows_of = [&](const Tensor& tensor, std::string_view name, Index numbers) {
      shape(tensor, name, c.state.dtype, c.cases() * steps, numbers * c.width());
    };
    real(c.state, "state");
    slope_in_output(c.activation);
    holds(c.cell != Cell::none && c.state.cols % unit.states == 0, "the state does not fit the cell");
    holds(!c.out.accumulate && !c.new_slopes.accumulate, "its outputs cannot accumulate");
    holds(forward ? !c.slopes : !c.new_slopes && !c.lengths, "an operand belongs to another sweep");
    rows_of(c.out, "out", adjoint ? unit.sums : 1);
    if (c.in) rows_of(c.in, "in", adjoint ? 1 : unit.sums);
    if (!forward) rows_of(c.slopes, "slopes", unit.slopes);
    if (c.new_slopes) rows_of(c.new_slopes, "new_slopes", unit.slopes);
    if (c.rates || (forward && c.cell == Cell::leaky)) shape(c.rates, "rates", c.state.dtype, 1, c.width());
    if (c.lengths) labels_for(c.lengths, "lengths", c.state);
    apart(c.out, c.in);
    apart(c.out, c.state);
  }

  void products_for(const Tensor& products, const op::Cells& c) const {
    shape(products, "products", c.state.dtype, c.cases(), c.product_cols());
  }

  void jets_from(const Tensor& in, Index jet_rows, const op::Out& out, std::string_view name) const {
    like(out, name, in);
    apart(out, in);
    holds(jet_rows > 0 && in.rows % jet_rows == 0, "its rows must be whole jets");
    holds(!out.accumulate, "its outputs cannot accumulate");
  }

  void slope_in_output(ActivationKind kind) const {
    holds(has_slope_in_output(kind), "its activation must have its slope in its output");
  }

  void holds(bool condition, std::string_view otherwise) const {
    if (!condition) reject("{}: {}", describe(op_), otherwise);
  }

  void apart(const Tensor& a, const Tensor& b) const {
    if (overlap(a, b)) reject("{}: an output overlaps another operand", describe(op_));
  }

  void same_or_apart(const Tensor& a, const Tensor& b) const {
    if (a.data != b.data || (a.rows > 1 && a.stride != b.stride)) apart(a, b);
  }

  const Op& op_;
};

}  // namespace

void validate(const Op& op) { std::visit(Rules(op), op); }

}  // namespace hf
