#include "tests/support/op_cases.hpp"

namespace hf::test {
namespace {

op::MlpForward forward(Operands& o, Index rows, Index width, bool half_inputs, bool half_outputs) {
  op::Mlp net = random_mlp(o, {{5, width + 1, 9}, {ActivationKind::tanh, ActivationKind::linear}}, rows);
  if (half_inputs) net.inputs = o.compact(rows, 5);
  if (half_outputs) net.outputs.back() = o.compact(rows, 9);
  return {net, rows % 2 == 1};
}

}  // namespace

void add_half_cases(std::vector<OpCase>& cases) {
  cases.insert(
      cases.end(),
      {
          {"copy from f16",
           [](Operands& o, Index r, Index c) {
             return op::Copy{o.compact(r, c), o.out(r, c)};
           }},
          {"copy to f16 with overflow",
           [](Operands& o, Index r, Index c) {
             return op::Copy{o.real(r, c, -7e4, 7e4), o.out(r, c, DType::f16).slice_rows(0, r)};
           }},
          {"copy to f16 transposed, with underflow",
           [](Operands& o, Index r, Index c) {
             return op::Copy{o.real(c, r, -1e-4, 1e-4), o.out(r, c, DType::f16), true};
           }},
          {"softmax f16",
           [](Operands& o, Index r, Index c) {
             return op::Softmax{o.compact(r, c, -9, 9), o.compact(1, c), o.compact_out(r, c)};
           }},
          {"softmax_loss f16",
           [](Operands& o, Index r, Index c) {
             return op::SoftmaxLoss{o.compact(r, c, -9, 9), o.compact(1, c),
                                    o.integers(r, c, true), o.out(r, 1),
                                    o.compact_out(r, c),    o.out(r, 1, DType::i32)};
           }},
          {"softmax_gradient f16",
           [](Operands& o, Index r, Index c) {
             return op::SoftmaxGradient{o.compact(r, c, 0, 1), o.integers(r, c, true), o.real(r, 1),
                                        o.compact_out(r, c), 0.1};
           }},
          {"mlp_forward from f16",
           [](Operands& o, Index r, Index c) { return forward(o, r, c, true, false); }},
          {"mlp_forward to f16", [](Operands& o, Index r, Index c) { return forward(o, r, c, false, true); }},
          {"mlp_forward f16", [](Operands& o, Index r, Index c) { return forward(o, r, c, true, true); }},
      });
}

}  // namespace hf::test
