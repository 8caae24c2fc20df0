#include "hf/core/backend/lowering.hpp"
#include "hf/equation/jet.hpp"
#include "tests/support/op_cases.hpp"

namespace hf::test {
namespace {

/// A mixed derivative of the fourth order, and a Laplacian.
const Jet& mixed_jet() {
  static const Jet jet({{{0, 0, 1, 2}}, {{0, 1}, true}});
  return jet;
}

template <class Row>
Tensor table_in(Operands& o, const std::vector<Row>& rows) {
  return o.table(std::ssize(rows), sizeof(Row) / sizeof(std::int32_t),
                 reinterpret_cast<const std::int32_t*>(rows.data()));
}

/// Jets are many rows, so a tall case has fewer points.
Index points_for(Index rows, Index cols) { return std::min(rows, 1 + 2000 / (1 + cols)); }

op::Out plain_out(Operands& o, Index rows, Index cols) { return {o.out(rows, cols), false}; }

OpCase jet_activate(ActivationKind kind) {
  return {"jet_activate " + std::to_string(static_cast<int>(kind)), [=](Operands& o, Index r, Index c) {
            const Index rows = points_for(r, c) * mixed_jet().size();
            return op::JetActivate{kind,
                                   mixed_jet().size(),
                                   table_in(o, mixed_jet().chain_rule()),
                                   o.real(rows, c),
                                   plain_out(o, rows, c),
                                   r % 2 == 1 ? plain_out(o, rows, c) : op::Out()};
          }};
}

OpCase jet_multiply(bool transposed) {
  return {transposed ? "jet_multiply transposed" : "jet_multiply", [=](Operands& o, Index r, Index c) {
            const Index rows = points_for(r, c) * mixed_jet().size();
            return op::JetMultiply{mixed_jet().size(), table_in(o, mixed_jet().product_rule(transposed)),
                                   o.real(rows, c), o.real(rows, c), plain_out(o, rows, c)};
          }};
}

// The tape adds up every function of a known, a jet's entry and an unknown. Their ranges keep them away from
// kinks.
OpCase run_tape(bool has_slopes) {
  return {has_slopes ? "run_tape with slopes" : "run_tape", [=](Operands& o, Index r, Index c) {
            using tape::Code;
            const Index fields = 1 + c % 3;
            std::vector<tape::Instruction> tape{{Code::known, 1, 0},
                                                {Code::unknown, 1, 0},
                                                {Code::jet, 2, static_cast<int>(fields - 1)},
                                                {Code::multiply, 1, 2},
                                                {Code::jet, 0, 0}};
            for (int code = static_cast<int>(Code::add); code <= static_cast<int>(Code::erf); ++code) {
              const int sum = static_cast<int>(tape.size()) - 1;
              tape.push_back({static_cast<Code>(code), 3, code < static_cast<int>(Code::sin) ? 0 : 3});
              tape.push_back({Code::add, sum, sum + 1});
            }
            return op::RunTape{3,
                               table_in(o, tape),
                               o.real(3 * r, fields, 0.2, 0.7),
                               o.real(r, 2, 1, 2),
                               o.real(1, 2, 0.5, 1),
                               has_slopes ? o.real(r, 1) : Tensor{},
                               plain_out(o, r, 1),
                               has_slopes ? plain_out(o, 3 * r, fields) : op::Out(),
                               has_slopes ? plain_out(o, r, 2) : op::Out(),
                               Tensor(o.out(2 * std::ssize(tape), r))};
          }};
}

// The parts take turns with two jets, and are more than one launch of the GPU's kernel takes.
OpCase jet_residuals(bool has_jacobian) {
  return {
      has_jacobian ? "jet_residuals with a Jacobian" : "jet_residuals", [=](Operands& o, Index r, Index c) {
        using tape::Code;
        static const Jet values;
        op::JetResiduals op{c % 2 == 0 ? ActivationKind::tanh : ActivationKind::sine,
                            {3, 1 + c % 40, 5, 2},
                            c % 3,
                            {},
                            {},
                            {},
                            {}};
        Index points = 0;
        for (Index k = 0; k < (r % 2 == 0 ? 2 : 9); ++k) {
          const Jet& jet = k % 4 == 0 ? mixed_jet() : values;
          const Index count = k == 2 ? 0 : std::min<Index>(r, k == 1 ? 300 : 7);
          const std::vector<tape::Instruction> tape{{Code::jet, static_cast<int>(jet.size()) - 1, 1},
                                                    {Code::jet, 0, 0},
                                                    {op.unknowns > 0 ? Code::unknown : Code::known, 0, 0},
                                                    {Code::known, 1, 0},
                                                    {Code::multiply, 0, 2},
                                                    {Code::multiply, 1, 3},
                                                    {Code::sin, 5, 5},
                                                    {Code::add, 4, 6}};
          op.parts.push_back({jet.size(), table_in(o, jet.chain_rule()), table_in(o, jet.product_rule(true)),
                              table_in(o, tape), o.real(count * jet.size(), 4), o.real(count, 2)});
          points += count;
        }
        op.parameters = o.real(1, op.first_of(op.layers()) + op.unknowns + r % 2, -0.4, 0.4);
        if (c % 2 == 1) op.weights = o.real(points, 1);
        op.residuals = plain_out(o, points, 1);
        if (has_jacobian) op.jacobian = plain_out(o, points, op.parameters.cols);
        op.scratch = Tensor(o.out(1, scratch_for(op)));
        return op;
      }};
}

}  // namespace

void add_jet_cases(std::vector<OpCase>& cases) {
  using enum ActivationKind;
  for (const ActivationKind kind :
       {linear, tanh, logistic, exponential, gaussian, softplus, sine, silu, gelu})
    cases.push_back(jet_activate(kind));
  cases.insert(cases.end(), {jet_multiply(false), jet_multiply(true), run_tape(false), run_tape(true),
                             jet_residuals(false), jet_residuals(true)});
}

}  // namespace hf::test
