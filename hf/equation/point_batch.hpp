#pragma once

#include "hf/core/backend/buffer.hpp"
#include "hf/equation/field_net.hpp"
#include "hf/equation/jet.hpp"

namespace hf {

/// An expression as a tape over a net's outputs. Its parts that depend on no field and no unknown are not on
/// the tape: the host evaluates them once for each point. The expressions must outlive it.
class Program {
 public:
  /// Of the net, it uses the scalings.
  Program(const Expressions& expressions, Expression root, const FieldNet& net);

  const Jet& jet() const { return jet_; }
  const std::vector<tape::Instruction>& instructions() const { return instructions_; }
  Index known_count() const { return std::ssize(knowns_) + std::ssize(constants_); }
  Matrix knowns_at(const Matrix& points) const;
  /// A factor for each point's residual, as a column. It is 1 unless the equation's coefficients are larger
  /// there than at most points, as 1 / r^2 is near the axis. It then undoes that, so that a few points do not
  /// outweigh all others.
  Matrix weights_for(const Matrix& knowns, const FieldNet& net) const;

 private:
  int emit(tape::Instruction instruction);
  int emit_scaled(tape::Instruction fetch, Scaling scaling);

  const Expressions* expressions_;
  Jet jet_;
  std::vector<tape::Instruction> instructions_;
  std::vector<Expression> knowns_;
  std::vector<double> constants_;  ///< They follow the knowns.
};

/// The points of some programs, in backend memory. A matrix with a row for each row of each point's jet has
/// the programs' points in turn, and so does one with a row for each point.
class PointBatch {
 public:
  struct Part {
    Program program;
    Interval points, rows;
    Buffer chain_rule, product_rule, transposed_rule, instructions, knowns, scratch;

    Index jet_rows() const { return program.jet().size(); }
    Tensor rows_of(const Tensor& all) const { return all.slice_rows(rows.first, rows.count); }
    Tensor points_of(const Tensor& all) const { return all.slice_rows(points.first, points.count); }
    /// With each point's jet as one row.
    Tensor by_point(const Tensor& all) const;
  };

  /// It has that many points for each program, which `load` then gives.
  PointBatch(Backend& backend, const FieldNet& net, std::vector<Program> programs,
             const std::vector<Index>& counts);

  void load(const FieldNet& net, const std::vector<Matrix>& points) const;

  const std::vector<Part>& parts() const { return parts_; }
  Index points() const { return parts_.back().points.end(); }
  Index rows() const { return parts_.back().rows.end(); }
  const Tensor& inputs() const { return inputs_; }
  /// As Program::weights_for.
  const Tensor& weights() const { return weights_; }
  /// Their last column, which is 1 in each jet's value and 0 in its derivatives, even before they are loaded.
  Tensor ones() const { return inputs_.slice_cols(inputs_.cols - 1, 1); }
  /// Its caller fills in the parameters, the weights, the outputs and the scratch.
  op::JetResiduals residuals_of(const FieldNet& net) const;

 private:
  Backend& backend_;
  std::vector<Part> parts_;
  Buffer inputs_, weights_;
};

std::vector<Program> programs_of(const System& system, const FieldNet& net);

}  // namespace hf
