#include <algorithm>

#include "tests/support/op_cases.hpp"

namespace hf::test {
namespace {

op::LossCurvature random_curvature(Operands& o, OutputCurvature kind, Index rows, Index cols) {
  if (kind == OutputCurvature::identity) return {};
  if (kind == OutputCurvature::diagonal) return {.diagonal = o.real(rows, cols, 0, 2)};
  return {.probabilities = o.probabilities(rows, cols, kind == OutputCurvature::softmax ? 1 : 30),
          .weights = kind == OutputCurvature::weighted_softmax ? o.real(rows, 1, 0, 2) : Tensor{}};
}

/// Each has a layer of the given width, or of one unit if that is 0.
std::vector<std::pair<std::string, MlpShape>> shapes_around(Index width) {
  width = std::max<Index>(width, 1);
  return {{"of one layer", {{width, 3}, {ActivationKind::logistic}}},
          {"with a wide middle",
           {{5, width, 9, 2}, {ActivationKind::tanh, ActivationKind::relu, ActivationKind::linear}}},
          {"with a wide end",
           {{1, 6, 1, width}, {ActivationKind::exponential, ActivationKind::linear, ActivationKind::tanh}}},
          {"with stored slopes",
           {{3, 20, width, 7, 2},
            {ActivationKind::gelu, ActivationKind::sine, ActivationKind::tanh, ActivationKind::linear}}},
          {"that ends in stored slopes",
           {{2, 5, 4, width}, {ActivationKind::softplus, ActivationKind::gaussian, ActivationKind::silu}}}};
}

}  // namespace

op::Mlp random_mlp(Operands& operands, const MlpShape& shape, Index rows) {
  op::Mlp net{{}, {}, operands.real(rows, shape.widths.front()), {}};
  for (std::size_t k = 1; k < shape.widths.size(); ++k) {
    const ActivationKind activation = shape.activations[std::min(k, shape.activations.size()) - 1];
    const Index first = net.layers.empty() ? 0 : net.layers.back().end;
    net.layers.emplace_back(shape.widths[k - 1], shape.widths[k], activation, net.inputs.dtype, first);
    net.outputs.push_back(
        operands.real(rows, shape.widths[k], activation == ActivationKind::logistic ? 0 : -1));
    net.slopes.push_back(net.layers.back().stores_slopes() ? operands.real(rows, shape.widths[k]) : Tensor{});
  }
  net.parameters = operands.parameters(net.layers);
  return net;
}

op::MlpGradient random_gradient(Operands& operands, const MlpShape& shape, Index rows) {
  const op::Mlp net = random_mlp(operands, shape, rows);
  op::MlpGradient gradient{net, operands.real(rows, shape.widths.back()), operands.parameters_out(net.layers),
                           0.25};
  gradient.workspace = operands.workspace_for(gradient);
  return gradient;
}

op::MlpProduct random_product(Operands& operands, const MlpShape& shape, Index rows,
                              OutputCurvature curvature) {
  const op::Mlp net = random_mlp(operands, shape, rows);
  op::MlpProduct product{net, random_curvature(operands, curvature, rows, shape.widths.back()),
                         operands.parameters(net.layers), operands.parameters_out(net.layers), 0.25};
  product.workspace = operands.workspace_for(product);
  operands.backend().prepare(product);
  return product;
}

void add_mlp_cases(std::vector<OpCase>& cases) {
  for (std::size_t which = 0; which < shapes_around(1).size(); ++which) {
    const std::string name = shapes_around(1)[which].first;
    const auto shape = [=](Index width) { return shapes_around(width)[which].second; };
    cases.push_back({"mlp_forward " + name, [=](Operands& o, Index r, Index c) {
                       op::Mlp net = random_mlp(o, shape(c), r);
                       if (r % 3 == 0) net.slopes.front() = o.real(r, net.layers.front().width);
                       if (r % 3 == 2) net.slopes.clear();
                       return op::MlpForward{net, r % 2 == 1};
                     }});
    cases.push_back({"mlp_gradient " + name,
                     [=](Operands& o, Index r, Index c) { return random_gradient(o, shape(c), r); }});
    cases.push_back({"mlp_product " + name, [=](Operands& o, Index r, Index c) {
                       return random_product(o, shape(c), r,
                                             static_cast<OutputCurvature>((which + r + c / 2) % 4));
                     }});
  }
}

}  // namespace hf::test
