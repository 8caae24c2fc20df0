#pragma once

#include <compare>
#include <map>
#include <span>
#include <vector>

#include "hf/api/matrix.hpp"
#include "hf/core/ops/tape.hpp"

namespace hf {

/// A derivative by those variables in turn, or the sum of the second derivatives by each. They are in rising
/// order. Without any, it is the value.
struct Partial {
  std::vector<int> variables{};
  bool is_laplacian = false;

  auto operator<=>(const Partial&) const = default;
};

/// The position of an expression's last node in its Expressions.
using Expression = int;

/// The expressions of one problem, which share their common parts. A node's operands come before it, so no
/// work on them needs recursion. Every method throws InputError once they have grown too large.
class Expressions {
 public:
  struct Node {
    enum class Kind {
      number,
      column,   ///< Column a of a point. The variables come first.
      unknown,  ///< The unknown constant a.
      field,    ///< Of the field a, the partial b.
      operation,
    };

    Kind kind;
    int a = 0, b = 0;
    tape::Code code = tape::Code::add;
    double number = 0;
    bool is_known = true;  ///< Whether it depends on no field and no unknown.
  };

  explicit Expressions(int variables = 0) : variables_(variables) {}

  Expression number(double value);
  Expression column(int index) { return intern({Node::Kind::column, index}); }
  Expression unknown(int index) {
    return intern({.kind = Node::Kind::unknown, .a = index, .is_known = false});
  }
  /// Throws InputError if the order is too high.
  Expression field(int index, const Partial& partial);
  Expression apply(tape::Code code, Expression a, Expression b);
  Expression apply(tape::Code code, Expression a) { return apply(code, a, a); }

  /// Both throw InputError for an expression with a table's column or a jump in it.
  Expression derivative(Expression of, int variable);
  Expression laplacian(Expression of, const std::vector<int>& variables);

  const Node& operator[](Expression expression) const { return nodes_[expression]; }
  const Partial& partial_of(const Node& field) const { return partials_[field.b]; }
  /// The nodes that those are made of, in rising order. With `stops_at_known`, a known one is not taken
  /// apart.
  std::vector<Expression> parts_of(std::span<const Expression> roots, bool stops_at_known = false) const;
  /// A column for each of those known expressions.
  Matrix evaluate(std::span<const Expression> roots, const Matrix& points) const;

 private:
  Expression intern(const Node& node);
  void count_work(Index nodes);
  bool is_number(Expression expression, double value) const;
  Expression whole_power(Expression base, int exponent);
  Expression derivative_of_leaf(const Node& leaf, int variable);
  /// The derivatives of an operation by its two operands.
  std::pair<Expression, Expression> local_slopes(Expression operation);

  int variables_;
  std::vector<Node> nodes_;
  std::vector<Partial> partials_;
  std::map<Partial, int> partial_positions_;
  std::map<std::tuple<Node::Kind, int, int, tape::Code, std::uint64_t>, Expression> positions_;
  Index work_ = 0;
};

}  // namespace hf
