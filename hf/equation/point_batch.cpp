#include "hf/equation/point_batch.hpp"

#include <algorithm>

#include "hf/core/backend/transfer.hpp"
#include "hf/net/graph/rules.hpp"

namespace hf {
namespace {

template <class Row>
Buffer uploaded_table(Backend& backend, std::vector<Row> rows) {
  constexpr Index cols = sizeof(Row) / sizeof(std::int32_t);
  Buffer table(backend, DType::i32, std::ssize(rows), cols);
  backend.upload({rows.data(), DType::i32, table.rows, cols, cols}, table);
  return table;
}

}  // namespace

Program::Program(const Expressions& expressions, Expression root, const FieldNet& net)
    : expressions_(&expressions) {
  using Kind = Expressions::Node::Kind;
  const std::vector<Expression> parts = expressions.parts_of({&root, 1}, true);
  std::set<Partial> partials;
  for (const Expression part : parts) {
    if (expressions[part].is_known) knowns_.push_back(part);
    if (expressions[part].kind == Kind::field) partials.insert(expressions.partial_of(expressions[part]));
  }
  jet_ = Jet(partials);

  std::map<Expression, int> results;
  for (int known = 0; const Expression part : parts) {
    const Expressions::Node& node = expressions[part];
    if (node.is_known) {
      results[part] = emit({tape::Code::known, known++, 0});
    } else if (node.kind == Kind::unknown) {
      results[part] = emit_scaled({tape::Code::unknown, node.a, 0}, net.unknowns[node.a]);
    } else if (node.kind == Kind::field) {
      const int row = jet_.row_of(expressions.partial_of(node));
      results[part] = emit_scaled({tape::Code::jet, row, node.a},
                                  {row == 0 ? net.fields[node.a].offset : 0, net.fields[node.a].scale});
    } else {
      results[part] = emit({node.code, results[node.a], results[node.b]});
    }
  }
}

int Program::emit(tape::Instruction instruction) {
  instructions_.push_back(instruction);
  return static_cast<int>(instructions_.size()) - 1;
}

int Program::emit_scaled(tape::Instruction fetch, Scaling scaling) {
  const auto combine = [&](tape::Code code, int result, double constant) {
    const auto found = std::ranges::find(constants_, constant);
    const int known =
        emit({tape::Code::known, static_cast<int>(std::ssize(knowns_) + (found - constants_.begin())), 0});
    if (found == constants_.end()) constants_.push_back(constant);
    return emit({code, result, known});
  };
  const int scaled = combine(tape::Code::multiply, emit(fetch), scaling.scale);
  return scaling.offset == 0 ? scaled : combine(tape::Code::add, scaled, scaling.offset);
}

Matrix Program::knowns_at(const Matrix& points) const {
  const Matrix values = expressions_->evaluate(knowns_, points);
  Matrix all(points.rows(), known_count());
  for (Index row = 0; row < all.rows(); ++row)
    std::ranges::copy(constants_,
                      std::copy_n(values.data() + row * values.cols(), values.cols(), &all(row, 0)));
  return all;
}

// The coefficients are the residual's slopes where all fields are at their offsets, so training does not
// change them.
Matrix Program::weights_for(const Matrix& knowns, const FieldNet& net) const {
  constexpr double ordinary_ratio = 3;
  const Index fields = std::ssize(net.fields), unknowns = std::ssize(net.unknowns);
  const Matrix zeros(jet_.size(), std::max(fields, unknowns));
  Matrix slopes(jet_.size(), fields), unused(1, 1 + unknowns), scratch(2 * std::ssize(instructions_), 1);
  tape::Machine<double> machine{{reinterpret_cast<const std::int32_t*>(instructions_.data()), 3},
                                {zeros.data(), zeros.cols()},
                                {},
                                {zeros.data(), 0},
                                {},
                                {unused.data(), 0},
                                {slopes.data(), fields},
                                {unused.data() + 1, 0},
                                {scratch.data(), 1},
                                static_cast<int>(instructions_.size()),
                                static_cast<int>(jet_.size()),
                                static_cast<int>(fields),
                                static_cast<int>(unknowns)};
  std::vector<double> natural, sizes(knowns.rows());
  for (const Partial& partial : jet_.rows()) natural.push_back(natural_size(partial, net.sides));
  for (Index point = 0; point < knowns.rows(); ++point) {
    machine.knowns.data = knowns.data() + point * knowns.cols();
    machine.run(0);
    for (Index k = 0; k < jet_.size() * fields; ++k)
      sizes[point] += std::abs(slopes.data()[k]) * natural[k / fields];
    if (!std::isfinite(sizes[point])) sizes[point] = 0;
  }
  std::vector<double> sorted = sizes;
  std::ranges::nth_element(sorted, sorted.begin() + knowns.rows() / 2);
  const double largest = ordinary_ratio * sorted[knowns.rows() / 2];
  Matrix weights(knowns.rows(), 1);
  std::ranges::transform(sizes, weights.begin(),
                         [&](double size) { return largest > 0 && size > largest ? largest / size : 1; });
  return weights;
}

std::vector<Program> programs_of(const System& system, const FieldNet& net) {
  std::vector<Program> programs;
  programs.reserve(system.conditions.size());
  for (const Requirement& condition : system.conditions)
    programs.emplace_back(system.expressions, condition.residual, net);
  return programs;
}

Tensor PointBatch::Part::by_point(const Tensor& all) const {
  const Index length = jet_rows() * all.stride;
  return rows_of(all).carve(0, points.count, length, length);
}

PointBatch::PointBatch(Backend& backend, const FieldNet& net, std::vector<Program> programs,
                       const std::vector<Index>& counts)
    : backend_(backend) {
  for (std::size_t k = 0; k < programs.size(); ++k) {
    const Program& program = programs[k];
    const Jet& jet = program.jet();
    parts_.push_back({program,
                      {k == 0 ? 0 : points(), counts[k]},
                      {k == 0 ? 0 : rows(), counts[k] * jet.size()},
                      uploaded_table(backend, jet.chain_rule()),
                      uploaded_table(backend, jet.product_rule(false)),
                      uploaded_table(backend, jet.product_rule(true)),
                      uploaded_table(backend, program.instructions()),
                      {backend, DType::f64, counts[k], program.known_count()},
                      {backend, DType::f64, 2 * std::ssize(program.instructions()), counts[k]}});
  }
  inputs_ = Buffer(backend, DType::f64, rows(), net.inputs() + 1);
  weights_ = Buffer(backend, DType::f64, points(), 1);
  for (const Part& part : parts_) backend.run(op::Fill{part.rows_of(ones()).at_step(0, part.jet_rows()), 1});
}

op::JetResiduals PointBatch::residuals_of(const FieldNet& net) const {
  op::JetResiduals all{rule_of(net.activation).kind, net.widths, std::ssize(net.unknowns), {}, {}, {}, {}};
  for (const Part& part : parts_)
    all.parts.push_back({part.jet_rows(), part.chain_rule, part.transposed_rule, part.instructions,
                         part.rows_of(inputs_), part.knowns});
  return all;
}

void PointBatch::load(const FieldNet& net, const std::vector<Matrix>& points) const {
  Matrix inputs(inputs_.rows, inputs_.cols);
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    const Part& part = parts_[k];
    for (Index point = 0, row = part.rows.first; point < part.points.count; ++point) {
      for (const Partial& partial : part.program.jet().rows())
        net.write_inputs(points[k].data() + point * points[k].cols(), partial, &inputs(row++, 0));
    }
    const Matrix knowns = part.program.knowns_at(points[k]);
    copy_in(backend_, knowns, part.knowns);
    copy_in(backend_, part.program.weights_for(knowns, net), part.points_of(weights_));
  }
  copy_in(backend_, inputs, inputs_);
}

}  // namespace hf
