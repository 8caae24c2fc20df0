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

}  // namespace

void add_jet_cases(std::vector<OpCase>& cases) {
  using enum ActivationKind;
  for (const ActivationKind kind :
       {linear, tanh, logistic, exponential, gaussian, softplus, sine, silu, gelu})
    cases.push_back(jet_activate(kind));
  cases.insert(cases.end(), {jet_multiply(false), jet_multiply(true), run_tape(false), run_tape(true)});
}

}  // namespace hf::test
