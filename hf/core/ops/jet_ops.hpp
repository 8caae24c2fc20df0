#pragma once

// A jet is a point's value together with some of its derivatives by the net's inputs, as adjacent rows with
// the value first. Tables of i32 say how its rows combine (hf/equation/jet.hpp). Backends trust their
// entries. No output accumulates, or overlaps an input.

#include <tuple>
#include <vector>

#include "hf/core/ops/operand.hpp"
#include "hf/core/ops/tape.hpp"

namespace hf::op {

inline constexpr int highest_jet_order = 4;

/// A row of a table for Faa di Bruno's formula. It adds to a row of f(z) the term
///
///     coefficient * (the derivative of f of that order) * (the product of that many rows of z).
struct ChainTerm {
  static constexpr Index cols = 3 + highest_jet_order;

  std::int32_t row, coefficient, order;
  std::int32_t factors[highest_jet_order];  // NOLINT(modernize-avoid-c-arrays): kernels read it
};

/// A row of a table for Leibniz's rule. It adds coefficient * a[row_of_a] * b[row_of_b] to a row of a b.
struct ProductTerm {
  static constexpr Index cols = 4;

  std::int32_t row, coefficient, row_of_a, row_of_b;
};

/// out = the jets of f(sums), and the optional slopes = those of f'(sums). The terms are in the order of
/// their rows, and each row has one or more.
struct JetActivate {
  ActivationKind kind = ActivationKind::linear;
  Index jet_rows = 1;
  In terms, sums;
  Out out;
  Out slopes{};

  static constexpr Signature signature{"jet_activate", {"terms", "sums", "out", "slopes"}};
  auto operands() { return std::tie(terms, sums, out, slopes); }
};

/// out = the jets of a b, or with another table the transpose of that map from b. The terms are as above.
struct JetMultiply {
  Index jet_rows = 1;
  In terms, a, b;
  Out out;

  static constexpr Signature signature{"jet_multiply", {"terms", "a", "b", "out"}};
  auto operands() { return std::tie(terms, a, b, out); }
};

/// residuals[i] = weights[i] * the last result of the tape::Instructions at point i. The optional slopes are
/// its derivatives by the point's jet and by the unknowns. The unknowns and the weights are optional too.
struct RunTape {
  Index jet_rows = 1;
  In instructions, jets, knowns, unknowns, weights;
  Out residuals, jet_slopes, unknown_slopes;
  Scratch scratch;  ///< With two rows for each instruction, and a column for each point.

  template <class T>
  tape::Machine<T> machine() const {
    const auto in = [](const Tensor& tensor) {
      return tape::Cells<const T>{tensor.row<T>(0), tensor.stride};
    };
    const auto out = [](const Tensor& tensor) { return tape::Cells<T>{tensor.row<T>(0), tensor.stride}; };
    return {{instructions.row<std::int32_t>(0), instructions.stride},
            in(jets),
            in(knowns),
            in(unknowns),
            in(weights),
            out(residuals),
            out(jet_slopes),
            out(unknown_slopes),
            out(scratch),
            static_cast<int>(instructions.rows),
            static_cast<int>(jet_rows),
            static_cast<int>(jets.cols),
            static_cast<int>(unknowns.cols)};
  }

  static constexpr Signature signature{"run_tape",
                                       {"instructions", "jets", "knowns", "unknowns", "weights", "residuals",
                                        "jet_slopes", "unknown_slopes", "scratch"}};
  auto operands() {
    return std::tie(instructions, jets, knowns, unknowns, weights, residuals, jet_slopes, unknown_slopes,
                    scratch);
  }
};

/// The points of one tape. The last column of their inputs is 1 in each value and 0 in each derivative.
struct JetPart {
  Index jet_rows = 1;
  In chain_terms;    ///< As in JetActivate.
  In adjoint_terms;  ///< As in a transposed JetMultiply.
  In instructions, inputs, knowns;

  Index points() const { return knowns.rows; }
};

/// A composite: the jets of each part go through a chain of dense layers, of which the last is linear, and
/// then through their tape. The residuals, and the rows of their optional Jacobian by the parameters, have
/// the parts' points in turn. The parameters are each layer's weights, with the bias at the end of each row,
/// then the unknowns, and then any padding. The weights of the points are optional.
struct JetResiduals {
  ActivationKind kind = ActivationKind::linear;
  std::vector<Index> widths;  ///< From the inputs, without their last column, to the outputs.
  Index unknowns = 0;
  std::vector<JetPart> parts;
  In parameters, weights;
  Out residuals;
  Out jacobian{};
  Scratch scratch{};  ///< One row of `scratch_for` elements.

  Index layers() const { return std::ssize(widths) - 1; }
  /// Where a layer's weights begin, or after the last layer the unknowns.
  Index first_of(Index layer) const {
    return layer == 0 ? 0 : first_of(layer - 1) + widths[layer] * (widths[layer - 1] + 1);
  }

  static constexpr Signature signature{"jet_residuals",
                                       {"parameters", "weights", "residuals", "jacobian", "scratch"}};
  auto operands() { return std::tie(parameters, weights, residuals, jacobian, scratch); }
};

}  // namespace hf::op
