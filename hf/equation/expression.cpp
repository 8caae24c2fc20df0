#include "hf/equation/expression.hpp"

#include <algorithm>
#include <bit>
#include <numbers>
#include <set>

#include "hf/core/base/require.hpp"
#include "hf/core/ops/jet_ops.hpp"

namespace hf {

using tape::Code;

void Expressions::count_work(Index nodes) {
  constexpr Index most_work = 1'000'000;
  work_ += nodes;
  require(work_ <= most_work, "the expressions are too large, once their derivatives are written out");
}

Expression Expressions::intern(const Node& node) {
  count_work(1);
  const auto [found, is_new] = positions_.try_emplace(
      {node.kind, node.a, node.b, node.code, std::bit_cast<std::uint64_t>(node.number)}, std::ssize(nodes_));
  if (is_new) nodes_.push_back(node);
  return found->second;
}

Expression Expressions::number(double value) { return intern({.kind = Node::Kind::number, .number = value}); }

Expression Expressions::field(int index, const Partial& partial) {
  require(partial.is_laplacian || std::ssize(partial.variables) <= op::highest_jet_order,
          "derivatives go up to the order {}", op::highest_jet_order);
  const auto [found, is_new] = partial_positions_.try_emplace(partial, std::ssize(partials_));
  if (is_new) partials_.push_back(partial);
  return intern({.kind = Node::Kind::field, .a = index, .b = found->second, .is_known = false});
}

bool Expressions::is_number(Expression expression, double value) const {
  return nodes_[expression].kind == Node::Kind::number && nodes_[expression].number == value;
}

// Derivatives are full of zeros and ones, which must not keep a field's higher derivatives in a jet.
Expression Expressions::apply(Code code, Expression a, Expression b) {
  constexpr double largest_whole_power = 16;
  const Node left = nodes_[a], right = nodes_[b];
  if (left.kind == Node::Kind::number && right.kind == Node::Kind::number)
    return number(tape::apply(code, left.number, right.number).value);
  const bool adds = code == Code::add || code == Code::subtract,
             scales = code == Code::multiply || code == Code::divide;
  if ((adds && is_number(b, 0)) || (scales && (is_number(b, 1) || is_number(a, 0)))) return a;
  if ((code == Code::add && is_number(a, 0)) ||
      (code == Code::multiply && (is_number(a, 1) || is_number(b, 0))))
    return b;
  if (code == Code::power && right.kind == Node::Kind::number && right.number == std::floor(right.number) &&
      std::abs(right.number) <= largest_whole_power)
    return whole_power(a, static_cast<int>(right.number));
  return intern({Node::Kind::operation, a, b, code, 0, left.is_known && right.is_known});
}

Expression Expressions::whole_power(Expression base, int exponent) {
  Expression power = number(1);
  for (int k = 0; k < std::abs(exponent); ++k) power = apply(Code::multiply, power, base);
  return exponent < 0 ? apply(Code::divide, number(1), power) : power;
}

std::vector<Expression> Expressions::parts_of(std::span<const Expression> roots, bool stops_at_known) const {
  std::set<Expression> waiting(roots.begin(), roots.end());
  std::vector<Expression> parts;
  while (!waiting.empty()) {
    const Node& node = nodes_[parts.emplace_back(waiting.extract(std::prev(waiting.end())).value())];
    if (node.kind == Node::Kind::operation && !(stops_at_known && node.is_known))
      waiting.insert({node.a, node.b});
  }
  std::ranges::reverse(parts);
  return parts;
}

Matrix Expressions::evaluate(std::span<const Expression> roots, const Matrix& points) const {
  const std::vector<Expression> parts = parts_of(roots);
  const auto place_of = [&](Expression part) {
    return static_cast<int>(std::ranges::lower_bound(parts, part) - parts.begin());
  };
  std::vector<Node> steps;
  for (const Expression part : parts) {
    Node& step = steps.emplace_back(nodes_[part]);
    if (step.kind == Node::Kind::operation) step.a = place_of(step.a), step.b = place_of(step.b);
  }
  Matrix values(points.rows(), std::ssize(roots));
  std::vector<double> results(steps.size());
  for (Index row = 0; row < points.rows(); ++row) {
    for (std::size_t k = 0; const Node& step : steps) {
      results[k++] = step.kind == Node::Kind::number ? step.number
                     : step.kind == Node::Kind::column
                         ? points(row, step.a)
                         : tape::apply(step.code, results[step.a], results[step.b]).value;
    }
    for (Index col = 0; col < values.cols(); ++col) values(row, col) = results[place_of(roots[col])];
  }
  return values;
}

Expression Expressions::derivative_of_leaf(const Node& leaf, int variable) {
  if (leaf.kind == Node::Kind::column) {
    require(leaf.a < variables_, "a table's column has no derivative");
    return number(leaf.a == variable ? 1 : 0);
  }
  if (leaf.kind != Node::Kind::field) return number(0);
  const auto by_one_more = [&](std::vector<int> variables) {
    variables.insert(std::ranges::upper_bound(variables, variable), variable);
    return field(leaf.a, {variables});
  };
  const Partial partial = partial_of(leaf);
  if (!partial.is_laplacian) return by_one_more(partial.variables);
  Expression sum = number(0);
  for (const int each : partial.variables) sum = apply(Code::add, sum, by_one_more({each, each}));
  return sum;
}

std::pair<Expression, Expression> Expressions::local_slopes(Expression operation) {
  const Node node = nodes_[operation];
  const Expression y = operation, a = node.a, b = node.b, zero = number(0), one = number(1);
  const auto plus = [&](Expression p, Expression q) { return apply(Code::add, p, q); };
  const auto minus = [&](Expression p, Expression q) { return apply(Code::subtract, p, q); };
  const auto times = [&](Expression p, Expression q) { return apply(Code::multiply, p, q); };
  const auto over = [&](Expression p, Expression q) { return apply(Code::divide, p, q); };
  const auto either = [&](Expression takes_a) { return std::pair(takes_a, minus(one, takes_a)); };
  switch (node.code) {
    case Code::add: return {one, one};
    case Code::subtract: return {one, number(-1)};
    case Code::multiply: return {b, a};
    case Code::divide: return {over(one, b), minus(zero, over(y, b))};
    case Code::power: return {times(b, apply(Code::power, a, minus(b, one))), times(y, apply(Code::log, a))};
    case Code::atan2: {
      const Expression square = plus(times(a, a), times(b, b));
      return {over(b, square), minus(zero, over(a, square))};
    }
    case Code::min: return either(apply(Code::less, a, b));
    case Code::max: return either(apply(Code::less, b, a));
    case Code::sin: return {apply(Code::cos, a), zero};
    case Code::cos: return {minus(zero, apply(Code::sin, a)), zero};
    case Code::tan: return {plus(one, times(y, y)), zero};
    case Code::asin:
    case Code::acos:
      return {over(number(node.code == Code::asin ? 1 : -1), apply(Code::sqrt, minus(one, times(a, a)))),
              zero};
    case Code::atan: return {over(one, plus(one, times(a, a))), zero};
    case Code::sinh: return {apply(Code::cosh, a), zero};
    case Code::cosh: return {apply(Code::sinh, a), zero};
    case Code::tanh: return {minus(one, times(y, y)), zero};
    case Code::exp: return {y, zero};
    case Code::log: return {over(one, a), zero};
    case Code::sqrt: return {over(number(0.5), y), zero};
    case Code::abs: return {minus(one, times(number(2), apply(Code::less, a, zero))), zero};
    case Code::erf:
      return {times(number(2 * std::numbers::inv_sqrtpi), apply(Code::exp, minus(zero, times(a, a)))), zero};
    default: return {zero, zero};
  }
}

Expression Expressions::derivative(Expression of, int variable) {
  std::map<Expression, Expression> derivatives;
  for (const Expression part : parts_of({&of, 1})) {
    const Node node = nodes_[part];
    if (node.kind != Node::Kind::operation) {
      derivatives[part] = derivative_of_leaf(node, variable);
      continue;
    }
    if (is_number(derivatives[node.a], 0) && is_number(derivatives[node.b], 0)) {
      derivatives[part] = derivatives[node.a];
      continue;
    }
    require(node.code != Code::less,
            "a jump has no derivative; smooth it with tanh, or give each side a field of its own");
    const auto [by_a, by_b] = local_slopes(part);
    const Expression through_a = apply(Code::multiply, derivatives[node.a], by_a);
    derivatives[part] = apply(Code::add, through_a, apply(Code::multiply, derivatives[node.b], by_b));
  }
  return derivatives[of];
}

// A field's own Laplacian is one row of its jet, however many variables there are.
Expression Expressions::laplacian(Expression of, const std::vector<int>& variables) {
  const Node node = nodes_[of];
  if (node.kind == Node::Kind::field && partial_of(node).variables.empty() && variables.size() > 1)
    return field(node.a, {variables, true});
  Expression sum = number(0);
  for (const int variable : variables)
    sum = apply(Code::add, sum, derivative(derivative(of, variable), variable));
  return sum;
}

}  // namespace hf
