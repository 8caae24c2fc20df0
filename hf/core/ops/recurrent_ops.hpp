#pragma once

// The operations of recurrent layers. Where a unit has several numbers of a kind (cells.hpp), a row holds the
// first number of every unit, then the second of every unit, and so on. No output accumulates.

#include <tuple>

#include "hf/core/ops/cells.hpp"
#include "hf/core/ops/operand.hpp"

namespace hf::op {

/// A layer's cells, and what one sweep through them reads and writes.
struct Cells {
  Sweep sweep = Sweep::forward;
  Cell cell = Cell::elman;
  ActivationKind activation = ActivationKind::linear;  ///< Of an Elman or leaky cell.
  /// The sums without their recurrent part or, for the adjoint, the derivatives at the outputs. Optional:
  /// zeros.
  In in;
  /// The outputs or, for the adjoint, the derivatives at the sums.
  Out out;
  /// A row for each case: the state before the sweep, and afterwards the state after it.
  InOut state;
  In slopes{};  ///< For the tangent and the adjoint.
  // For the forward sweep.
  Out new_slopes{};  ///< Optional.
  In rates{};        ///< One row, for leaky cells.
  /// Optional, one for each case. From that step on its state rests, and its outputs and slopes are 0.
  In lengths{};

  Index cases() const { return state.rows; }
  Index width() const { return state.cols / shape_of(cell).states; }
  /// How many columns go into the product with the recurrent weights, and how many come out.
  Index fed_cols() const { return width() * (sweep == Sweep::adjoint ? shape_of(cell).gates : 1); }
  Index product_cols() const { return width() * (sweep == Sweep::adjoint ? 1 : shape_of(cell).gates); }

  /// One step of a sweep through that many.
  Cells at_step(Index step, Index steps) const {
    Cells one = *this;
    for (Tensor* rows : std::initializer_list<Tensor*>{&one.in, &one.out, &one.slopes, &one.new_slopes})
      *rows = rows->at_step(step, steps);
    return one;
  }

  auto operands() { return std::tie(out, state, in, slopes, new_slopes, rates, lengths); }
};

/// One step of every case, with the optional products added to the first columns of `in`.
struct CellStep {
  Cells cells;
  In products{};
  Index step = 0;  ///< For `lengths`.

  static constexpr Signature signature{
      "cell_step", {"out", "state", "in", "slopes", "new_slopes", "rates", "lengths", "products"}};
  auto operands() { return std::tuple_cat(cells.operands(), std::tie(products)); }
};

/// The order of a sweep through time. A case's steps are adjacent rows.
struct Timeline {
  Index steps = 1;
  Index truncation = 0;  ///< Above 0, no derivative passes from one stretch of this many steps to the next.
  bool backwards = false;

  HF_PORTABLE Index step_at(Index turn) const { return backwards ? steps - 1 - turn : turn; }

  /// Whether the state is lost between the turn before and this one.
  HF_PORTABLE bool forgets_at(Index turn) const {
    return truncation > 0 && turn > 0 && (backwards ? steps - turn : turn) % truncation == 0;
  }
};

/// A fused sweep. With U the weights, each step's products are h U' for the outputs h of the step before or,
/// in the adjoint, d U for the derivatives d at the sums of the step after. A composite.
struct Scan {
  Cells cells;
  In weights;
  Index steps = 1;
  Index truncation = 0;
  Scratch products{};      ///< A row for each case. Optional, but without it the lowering allocates.
  bool transpose = false;  ///< `weights` holds U'. For cells with one gate.

  Timeline timeline() const { return {steps, truncation, cells.sweep == Sweep::adjoint}; }
  /// Whether the products are with `weights` transposed.
  bool transposes() const { return (cells.sweep != Sweep::adjoint) != transpose; }

  static constexpr Signature signature{
      "scan", {"out", "state", "in", "slopes", "new_slopes", "rates", "lengths", "weights", "products"}};
  auto operands() { return std::tuple_cat(cells.operands(), std::tie(weights, products)); }
};

}  // namespace hf::op
