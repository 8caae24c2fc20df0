#include "hf/core/lowering.hpp"

#include <stdexcept>

#include "hf/core/buffer.hpp"
#include "hf/core/mlp_lowering.hpp"

namespace hf {
namespace {

/// Runs `op` without its bias, on a copy of `op.*input` to which the bias has been added.
template <class Operation>
void add_bias_first(Backend& backend, Operation op, op::In Operation::*input) {
  const Buffer biased = Buffer::like(backend, op.*input);
  backend.run(op::Copy{op.*input, biased});
  backend.run(op::AddBias{biased, op.bias});
  op.*input = biased;
  op.bias = {};
  backend.run(op);
}

void steps(Backend& backend, const op::Activate& op) { add_bias_first(backend, op, &op::Activate::in); }
void steps(Backend& backend, const op::Softmax& op) { add_bias_first(backend, op, &op::Softmax::logits); }

void steps(Backend& backend, const op::SoftmaxLoss& op) {
  add_bias_first(backend, op, &op::SoftmaxLoss::logits);
}

void steps(Backend& backend, const op::AddBias& op) {
  backend.run(op::AddBias{op.matrix, op.bias});
  backend.run(op::Multiply{op.matrix, op.slopes, op.matrix});
}

void steps(Backend& backend, const op::Scan& op) {
  const op::Cells& cells = op.cells;
  const op::Timeline time = op.timeline();
  const Buffer own =
      op.products ? Buffer() : Buffer(backend, cells.out.dtype, cells.cases(), cells.product_cols());
  const Tensor products = op.products ? Tensor(op.products) : Tensor(own);
  const Tensor h = cells.state.slice_cols(0, cells.width());
  Tensor fed = time.backwards ? Tensor{} : h;
  for (Index turn = 0; turn < op.steps; ++turn) {
    if (time.forgets_at(turn)) {
      backend.run(op::Fill{cells.state, 0});
      fed = {};
    }
    if (fed) backend.run(op::MatMul{fed, op.weights, products, false, op.transposes()});
    const Index step = time.step_at(turn);
    backend.run(op::CellStep{cells.at_step(step, op.steps), fed ? products : Tensor{}, step});
    fed = cells.out.at_step(step, op.steps).slice_cols(0, cells.fed_cols());
  }
  if (time.backwards) backend.run(op::MatMul{fed, op.weights, op::add_to(h), false, op.transposes()});
}

void steps(Backend& backend, const op::CgShift& op) {
  backend.run(op::Scale{op.p, op::add_to(op.ap), 1, op.shift});
  if (op.mask) backend.run(op::Multiply{op.ap, op.mask, op.ap});
  backend.run(op::Dot{op.p, op.ap, op.p_dot_ap});
}

void steps(Backend& backend, const op::CgAdvance& op) {
  const auto sum = [&](Index which) { return op::Out(op.sums.slice_cols(which, 1), op.sums.accumulate); };
  backend.run(op::Scale{op.p, op::add_to(op.x), 1, op.alpha});
  backend.run(op::Scale{op.ap, op::add_to(op.r), -1, op.alpha});
  backend.run(op::Dot{op.r, op.r, sum(0)});
  backend.run(op::Dot{op.x, op.b, sum(1)});
  backend.run(op::Dot{op.x, op.r, sum(2)});
}

void steps(Backend& backend, const op::CgTurn& op) {
  backend.run(op::Scale{op.p, op.p, 1, op.beta});
  backend.run(op::Scale{op.z, op::add_to(op.p)});
}

void steps(Backend& backend, const op::CgStep& op) {
  using cg::Scalars;
  const auto scalar = [&](double Scalars::*field) { return op::cg_scalar(op.scalars, field); };
  const auto control = [&](cg::Phase phase) {
    backend.run(op::CgControl{phase, op.limits, op.scalars, op.history});
  };
  if (op.advances()) {
    // alpha = r'z / p'Ap;  x += alpha p;  r -= alpha Ap
    backend.run(op::CgShift{op.p, scalar(&Scalars::shift), op.mask, op.ap, scalar(&Scalars::p_dot_ap)});
    control(cg::Phase::choose_step_length);
    backend.run(op::CgAdvance{scalar(&Scalars::alpha), op.p, op.ap, op.b, op.x, op.r,
                              op::cg_scalar(op.scalars, &Scalars::r_dot_r, 3)});
  }
  if (!op.turns()) return;
  if (op.z) {
    if (op.mask) backend.run(op::Multiply{op.z, op.mask, op.z});
    backend.run(op::Dot{op.r, op.z, scalar(&Scalars::r_dot_z)});
  }
  // beta = r'z / its previous value;  p = z + beta p
  control(cg::Phase::finish_step);
  backend.run(op::CgTurn{scalar(&Scalars::beta), op.z ? op.z : op.r, op.p});
  if (op.snapshots.rows > 0) backend.run(op::CgSnapshot{scalar(&Scalars::snapshot_slot), op.x, op.snapshots});
}

template <class Operation>
constexpr bool has_steps = requires(Backend& backend, const Operation& op) {
  steps(backend, op);
};

// Some operations are composites only with an optional operand, and primitives without it.
bool needs_steps(const op::AddBias& op) { return static_cast<bool>(op.slopes); }
bool needs_steps(const op::Activate& op) { return static_cast<bool>(op.bias); }
bool needs_steps(const op::Softmax& op) { return static_cast<bool>(op.bias); }
bool needs_steps(const op::SoftmaxLoss& op) { return static_cast<bool>(op.bias); }

template <class Operation>
bool needs_steps(const Operation& /*op*/) {
  return has_steps<Operation>;
}

}  // namespace

bool is_composite(const Op& op) {
  return std::visit([](const auto& operation) { return needs_steps(operation); }, op);
}

Index room_for_lowering(const Op& op) {
  return std::visit(
      [](const auto& operation) -> Index {
        if constexpr (requires { operation.room; }) return room_for_lowering(operation.net);
        return 0;
      },
      op);
}

void lower(Backend& backend, const Op& op) {
  if (!is_composite(op)) throw std::logic_error(describe(op) + " is a primitive and has no lowering");
  std::visit(
      [&]<class Operation>(const Operation& operation) {
        if constexpr (has_steps<Operation>) steps(backend, operation);
      },
      op);
}

}  // namespace hf
