#include "tests/support/op_cases.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace hf::test {
namespace {

using Cases = std::vector<OpCase>;

void add_elementwise(Cases& cases) {
  cases.insert(
      cases.end(),
      {
          {"fill",
           [](Operands& o, Index r, Index c) {
             return op::Fill{o.out(r, c), 0.3};
           }},
          {"random_signs",
           [](Operands& o, Index r, Index c) {
             return op::RandomSigns{o.out(r, c), 7};
           }},
          {"copy",
           [](Operands& o, Index r, Index c) {
             return op::Copy{o.real(r, c), o.out(r, c)};
           }},
          {"copy converted",
           [](Operands& o, Index r, Index c) {
             return op::Copy{o.foreign(r, c), o.out(r, c)};
           }},
          {"copy transposed",
           [](Operands& o, Index r, Index c) {
             return op::Copy{o.real(c, r), o.out(r, c), true};
           }},
          {"copy labels",
           [](Operands& o, Index r, Index c) {
             return op::Copy{o.integers(r, c, true), o.out(r, 1, DType::i32)};
           }},
          {"gather",
           [](Operands& o, Index r, Index c) {
             return op::Gather{o.real(r + 2, c), o.integers(r, r + 2, false), o.out(r, c)};
           }},
          {"gather labels",
           [](Operands& o, Index r, Index c) {
             return op::Gather{o.integers(9, c, true), o.integers(r, 9, false), o.out(r, 1, DType::i32)};
           }},
          {"scale",
           [](Operands& o, Index r, Index c) {
             return op::Scale{o.real(r, c), o.out(r, c), -0.7, o.scalars({1.9})};
           }},
          {"multiply",
           [](Operands& o, Index r, Index c) {
             return op::Multiply{o.real(r, c), o.real(r, c), o.out(r, c)};
           }},
          {"add_bias",
           [](Operands& o, Index r, Index c) {
             return op::AddBias{o.real(r, c), o.real(1, c)};
           }},
          {"add_bias with slopes",
           [](Operands& o, Index r, Index c) {
             return op::AddBias{o.real(r, c), o.real(1, c), o.real(r, c)};
           }},
          {"power",
           [](Operands& o, Index r, Index c) {
             return op::Power{o.real(r, c, 0, 5), o.out(r, c), 0.01, -0.75};
           }},
      });
}

/// The sum is as long as the output is wide.
OpCase matmul(const std::string& name, bool transpose_a, bool transpose_b, bool deep) {
  return {name, [=](Operands& o, Index r, Index c) {
            // A deep product sums over the rows instead, as a weight gradient does.
            const Index m = deep ? std::min<Index>(c, 50) : r, k = deep ? r : c;
            return op::MatMul{transpose_a ? o.real(k, m) : o.real(m, k),
                              transpose_b ? o.real(c, k) : o.real(k, c),
                              o.out(m, c),
                              transpose_a,
                              transpose_b,
                              deep ? -0.5 : 1};
          }};
}

/// The Jacobians are cols x cols, or have three rows.
OpCase jacobian(const std::string& name, bool transpose, bool square, bool in_place) {
  return {name, [=](Operands& o, Index r, Index c) {
            const Index m = square ? c : 3, from = transpose ? m : c, to = transpose ? c : m;
            if (!in_place)
              return op::JacobianProduct{o.real(r * m, c), o.real(r, from), o.out(r, to), transpose};
            // One block of memory, with rows of another length going out than coming in.
            const Tensor shared = o.real(1, r * std::max(from, to));
            return op::JacobianProduct{o.real(r * m, c), shared.carve(0, r, from, from),
                                       shared.carve(0, r, to, to), transpose};
          }};
}

/// Of a Gram matrix of order min(rows, largest), which is singular when there are fewer columns.
OpCase inverse_cholesky(Index largest) {
  return {"inverse_cholesky up to " + std::to_string(largest), [=](Operands& o, Index rows, Index cols) {
            const Index order = std::min(rows, largest);
            const Tensor gram = o.out(order, order);
            const Buffer terms(o.backend(), gram.dtype, order, cols);
            o.backend().run(op::RandomSigns{terms});
            o.backend().run(op::MatMul{terms, terms, gram, false, true});
            return op::InverseCholesky{gram, gram, 0.5};
          }};
}

OpCase kronecker_solve(Index largest, bool has_bias) {
  return {"kronecker_solve up to " + std::to_string(largest), [=](Operands& o, Index r, Index c) {
            const Index rows = std::min(r, largest), cols = std::min(c, largest);
            const Index left = round_up(rows, 4), right = round_up(cols + (has_bias ? 1 : 0), 4);
            return op::KroneckerSolve{o.real(left, left),     o.real(right, right),
                                      o.real(rows, cols),     has_bias ? o.real(1, rows) : Tensor{},
                                      o.out(rows, cols),      has_bias ? o.out(1, rows) : op::Out{},
                                      o.real(2 * left, right)};
          }};
}

OpCase case_gradients(Index steps, bool has_inputs) {
  return {"case_gradients of " + std::to_string(steps) + " steps", [=](Operands& o, Index r, Index c) {
            const Index units = 1 + r % 5;
            return op::CaseGradients{o.real(r * steps, units), has_inputs ? o.real(r * steps, c) : Tensor{},
                                     o.out(r, units * (has_inputs ? round_up(c, 4) : 1))};
          }};
}

OpCase gram_matrix(bool of_columns) {
  return {"matmul of a matrix with itself", [=](Operands& o, Index r, Index c) {
            const Index order = std::min<Index>(r, 420);
            const Tensor a = of_columns ? o.real(c, order) : o.real(order, c);
            return op::MatMul{a, a, o.out(order, order), of_columns, !of_columns, 0.5};
          }};
}

void add_products(Cases& cases) {
  cases.insert(cases.end(), {inverse_cholesky(150), inverse_cholesky(250), kronecker_solve(140, true),
                             kronecker_solve(260, false), case_gradients(1, true), case_gradients(3, true),
                             case_gradients(2, false), gram_matrix(true), gram_matrix(false)});
  for (const bool first : {false, true}) {
    for (const bool second : {false, true}) {
      const std::string transposes{first ? 'T' : 'N', second ? 'T' : 'N'};
      cases.push_back(matmul("matmul " + transposes, first, second, false));
      cases.push_back(matmul("matmul deep " + transposes, first, second, true));
      const std::string name =
          std::string("jacobian_product") + (first ? " transposed" : "") + (second ? " in place" : "");
      cases.push_back(jacobian(name, first, true, second));
      cases.push_back(jacobian(name + " 3 rows", first, false, second));
    }
  }
}

void add_reductions(Cases& cases) {
  cases.insert(cases.end(), {
                                {"column_sum",
                                 [](Operands& o, Index r, Index c) {
                                   return op::ColumnSum{o.real(r, c), o.out(1, c), 0.25};
                                 }},
                                {"dot",
                                 [](Operands& o, Index r, Index c) {
                                   return op::Dot{o.real(r, c), o.real(r, c), o.out(1, 1, DType::f64)};
                                 }},
                                {"sum",
                                 [](Operands& o, Index r, Index c) {
                                   return op::Dot{o.real(r, c), {}, o.out(1, 1)};
                                 }},
                                {"distance",
                                 [](Operands& o, Index r, Index c) {
                                   return op::Distance{o.real(r, c), o.real(r, c), o.out(1, 1, DType::f64)};
                                 }},
                                {"norm",
                                 [](Operands& o, Index r, Index c) {
                                   return op::Distance{o.real(r, c), {}, o.out(1, 1)};
                                 }},
                            });
}

void add_activations(Cases& cases) {
  for (const auto& activation : {std::pair{"linear", ActivationKind::linear},
                                 {"tanh", ActivationKind::tanh},
                                 {"logistic", ActivationKind::logistic},
                                 {"relu", ActivationKind::relu},
                                 {"exponential", ActivationKind::exponential}}) {
    cases.push_back({std::string("activate ") + activation.first,
                     [kind = activation.second](Operands& o, Index r, Index c) {
                       return op::Activate{kind, o.real(r, c, -6, 6), o.real(1, c), o.out(r, c), o.out(r, c)};
                     }});
    cases.push_back({std::string("apply_slopes ") + activation.first,
                     [kind = activation.second](Operands& o, Index r, Index c) {
                       return op::ApplySlopes{kind, o.real(r, c), o.real(r, c)};
                     }});
  }
  cases.push_back({"activate in place", [](Operands& o, Index r, Index c) {
                     const Tensor both = o.real(r, c);
                     return op::Activate{ActivationKind::tanh, both, {}, both};
                   }});
  cases.push_back({"activate_any in place", [](Operands& o, Index r, Index c) {
                     const Tensor both = o.real(r, c, -30, 30);
                     return op::ActivateAny{
                         ActivationKind::soft_lif, {.sigma = 0.02}, both, both, o.out(r, c), o.out(r, c)};
                   }});
  for (const auto& activation : {std::pair{"tanh", ActivationKind::tanh},
                                 {"gaussian", ActivationKind::gaussian},
                                 {"softplus", ActivationKind::softplus},
                                 {"sine", ActivationKind::sine},
                                 {"silu", ActivationKind::silu},
                                 {"gelu", ActivationKind::gelu},
                                 {"soft_lif", ActivationKind::soft_lif}}) {
    cases.push_back({std::string("activate_any ") + activation.first,
                     [kind = activation.second](Operands& o, Index r, Index c) {
                       return op::ActivateAny{kind,        {},          o.real(r, c, -12, 12),
                                              o.out(r, c), o.out(r, c), o.out(r, c)};
                     }});
  }
}

void add_losses(Cases& cases) {
  using Kind = PointwiseLossRule::Kind;
  for (const auto& loss : {std::pair{"squared", PointwiseLossRule{Kind::squared}},
                           {"logistic", {Kind::logistic}},
                           {"huber", {Kind::huber, 2}},
                           {"absolute", {Kind::absolute}}}) {
    for (const bool is_scaled : {false, true}) {
      cases.push_back({std::string("pointwise_loss ") + loss.first + (is_scaled ? " scaled" : ""),
                       [is_scaled, rule = loss.second](Operands& o, Index r, Index c) {
                         return op::PointwiseLoss{rule,
                                                  o.real(r, c, -9, 9),
                                                  o.targets(r, c),
                                                  o.real(r, 1, 0, 2),
                                                  o.out(r, 1),
                                                  o.out(r, c),
                                                  o.out(r, c),
                                                  is_scaled ? o.real(r, c, 0, 2) : Tensor{}};
                       }});
    }
  }
}

void add_softmax(Cases& cases) {
  cases.insert(
      cases.end(),
      {
          {"softmax",
           [](Operands& o, Index r, Index c) {
             return op::Softmax{o.real(r, c, -9, 9), {}, o.out(r, c)};
           }},
          {"softmax with bias",
           [](Operands& o, Index r, Index c) {
             return op::Softmax{o.real(r, c, -9, 9), o.real(1, c), o.out(r, c)};
           }},
          {"softmax_loss",
           [](Operands& o, Index r, Index c) {
             return op::SoftmaxLoss{o.real(r, c, -9, 9), o.real(1, c), o.integers(r, c, true),
                                    o.out(r, 1),         o.out(r, c),  o.out(r, 1, DType::i32)};
           }},
          {"softmax_loss in place",
           [](Operands& o, Index r, Index c) {
             const Tensor both = o.real(r, c, -9, 9);
             return op::SoftmaxLoss{both,        {},   o.integers(r, c, true),
                                    o.out(r, 1), both, o.out(r, 1, DType::i32)};
           }},
          {"softmax_gradient",
           [](Operands& o, Index r, Index c) {
             return op::SoftmaxGradient{o.real(r, c, 0, 1), o.integers(r, c, true), {}, o.out(r, c), 0.1};
           }},
          {"softmax_gradient weighted",
           [](Operands& o, Index r, Index c) {
             return op::SoftmaxGradient{o.real(r, c, 0, 1), o.integers(r, c, true), o.real(r, 1),
                                        o.out(r, c)};
           }},
          {"distribution_loss",
           [](Operands& o, Index r, Index c) {
             return op::DistributionLoss{o.real(r, c, -9, 9), o.targets(r, c), o.real(r, 1, 0, 2),
                                         o.out(r, 1), o.out(r, c)};
           }},
          {"softmax_curvature",
           [](Operands& o, Index r, Index c) {
             return op::SoftmaxCurvature{o.real(r, c, 0, 2 / static_cast<double>(c + 1)), o.real(r, 1, 0, 2),
                                         o.real(r, c)};
           }},
      });
}

/// Their vectors have rows * cols elements.
void add_cg(Cases& cases) {
  cases.insert(cases.end(),
               {
                   {"cg_shift",
                    [](Operands& o, Index r, Index c) {
                      return op::CgShift{o.real(1, r * c), o.scalars({0.4}), o.real(1, r * c, 0, 1),
                                         o.real(1, r * c), o.out(1, 1, DType::f64)};
                    }},
                   {"cg_advance",
                    [](Operands& o, Index r, Index c) {
                      const auto vector = [&] { return o.real(1, r * c); };
                      return op::CgAdvance{
                          o.scalars({0.6}),       vector(), vector(), vector(), vector(), vector(),
                          o.out(1, 3, DType::f64)};
                    }},
                   {"cg_turn",
                    [](Operands& o, Index r, Index c) {
                      return op::CgTurn{o.scalars({0.8}), o.real(1, r * c), o.real(1, r * c)};
                    }},
                   {"cg_snapshot",
                    [](Operands& o, Index r, Index c) {
                      return op::CgSnapshot{o.scalars({static_cast<double>(r % 4 - 1)}), o.real(1, r * c),
                                            o.real(2, r * c)};
                    }},
                   {"cg_orthogonalize",
                    [](Operands& o, Index r, Index c) {
                      const double small = 0.1 / static_cast<double>(r * c + 1);
                      return op::CgOrthogonalize{o.real(1, r * c, 0.5, 1), o.real(1, r * c, 0.5, 1),
                                                 o.real(3, r * c, -small, std::sqrt(small)),
                                                 o.scalars({static_cast<double>((r + c / 2) % 4)})};
                    }},
                   {"cg_control",
                    [](Operands& o, Index r, Index c) {
                      std::vector<double> scalars(cg::scalar_count, 1);
                      scalars[3] = 0.25;
                      return op::CgControl{static_cast<cg::Phase>((r + c / 2) % 4),
                                           {.max_steps = 3},
                                           o.scalars(scalars),
                                           o.scalars({0, -1, 0, 0})};
                    }},
               });
}

/// Step 2 of a solve, which takes a snapshot. Its vectors are positive, so that no stop test is near.
void add_cg_steps(Cases& cases) {
  using Part = op::CgStep::Part;
  for (const auto& part : {std::pair{"whole", Part::whole},
                           {"before", Part::before_preconditioner},
                           {"after", Part::after_preconditioner}}) {
    cases.push_back(
        {std::string("cg_step ") + part.first, [part = part.second](Operands& o, Index r, Index c) {
           const auto vector = [&] { return o.real(1, r * c, 0.5, 1); };
           const double r_dot_r = 0.1 * static_cast<double>(r * c) + 0.01;
           const auto fields = std::bit_cast<std::array<double, cg::scalar_count>>(
               cg::Scalars{0.4, 2.5, 0, r_dot_r, 0.3, 0.2, r_dot_r, r_dot_r, 0, 0, 1, -1, 1, 0, 1});
           return op::CgStep{part,
                             {.max_steps = 3, .is_preconditioned = part != Part::whole},
                             vector(),
                             r % 2 == 0 ? Tensor{} : vector(),
                             vector(),
                             vector(),
                             vector(),
                             vector(),
                             part == Part::after_preconditioner ? vector() : Tensor{},
                             o.real(2, r * c),
                             o.scalars({fields.begin(), fields.end()}),
                             o.scalars({0, -1, 0, 0})};
         }});
  }
}

}  // namespace

const std::vector<OpCase>& op_cases() {
  static const Cases all = [] {
    Cases cases;
    for (const auto add :
         {add_elementwise, add_products, add_reductions, add_activations, add_losses, add_softmax,
          add_recurrent_cases, add_mlp_cases, add_jet_cases, add_half_cases, add_cg, add_cg_steps})
      add(cases);
    return cases;
  }();
  return all;
}

}  // namespace hf::test
