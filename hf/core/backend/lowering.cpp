#include "hf/core/backend/lowering.hpp"

#include <algorithm>
#include <stdexcept>

#include "hf/core/backend/buffer.hpp"

namespace hf {
namespace {

/// The two linear sweeps. Neighbouring layers keep their derivatives in opposite halves of the workspace.
class LinearSweeps {
 public:
  LinearSweeps(Backend& backend, const op::Mlp& net, const Tensor& workspace)
      : backend_(backend),
        net_(net),
        half_(workspace_for_lowering(net) / 2),
        own_workspace_(workspace && workspace.cols >= 2 * half_ ? Buffer()
                                                                : Buffer(backend, net.dtype(), 1, 2 * half_)),
        workspace_(own_workspace_ ? own_workspace_ : workspace) {}

  Tensor at_outputs() const { return derivatives(net_.layers.size() - 1); }

  // dy = f' * (x dW' + dx W' + db)
  void tangent(const Tensor& direction) const {
    for (std::size_t k = 0; k < net_.layers.size(); ++k) {
      const op::MlpLayer& layer = net_.layers[k];
      const Tensor dy = derivatives(k);
      backend_.run(apply_weights(net_.inputs_of(k), layer.weights(direction), dy));
      if (k > 0)
        backend_.run(apply_weights(derivatives(k - 1), layer.weights(net_.parameters), op::add_to(dy)));
      backend_.run(op::AddBias{dy, layer.bias(direction)});
      apply_slopes(k);
    }
  }

  // deltas *= f';  dW = deltas' x;  the layer below gets deltas W
  void adjoint(double factor, const op::Out& result) const {
    for (std::size_t k = net_.layers.size(); k-- > 0;) {
      const op::MlpLayer& layer = net_.layers[k];
      const Tensor deltas = derivatives(k);
      apply_slopes(k);
      backend_.run(
          sum_outer_products(deltas, net_.inputs_of(k), factor, {layer.weights(result), result.accumulate}));
      backend_.run(op::ColumnSum{deltas, {layer.bias(result), result.accumulate}, factor});
      if (k > 0) backend_.run(op::MatMul{deltas, layer.weights(net_.parameters), derivatives(k - 1)});
    }
  }

 private:
  Tensor derivatives(std::size_t k) const {
    const Index width = net_.layers[k].width;
    return workspace_.carve(k % 2 == 0 ? 0 : half_, net_.rows(), width, padded_stride(width, net_.dtype()));
  }

  void apply_slopes(std::size_t k) const {
    const auto [activation, values] = net_.slopes_of(k);
    if (net_.layers[k].has_slopes()) backend_.run(op::ApplySlopes{activation, values, derivatives(k)});
  }

  Backend& backend_;
  const op::Mlp& net_;
  Index half_;
  Buffer own_workspace_;
  Tensor workspace_;
};

/// A buffer in f32 for an f16 tensor, and none for any other.
Buffer widened(Backend& backend, const Tensor& tensor) {
  return tensor.dtype == DType::f16 ? Buffer(backend, DType::f32, tensor.rows, tensor.cols) : Buffer();
}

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

void steps(Backend& backend, const op::KroneckerSolve& op) {
  const Tensor joined = op.scratch.top(op.left.rows),
               half_way = op.scratch.slice_rows(joined.rows, joined.rows);
  const Tensor weights = joined.top(op.weights.rows).slice_cols(0, op.weights.cols),
               bias = joined.top(op.weights.rows).slice_cols(op.weights.cols, 1);
  backend.run(op::Fill{joined, 0});
  backend.run(op::Copy{op.weights, weights});
  if (op.bias) backend.run(op::Copy{op.bias, bias, true});
  backend.run(op::MatMul{op.left, joined, half_way});
  backend.run(op::MatMul{op.left, half_way, joined, true});
  backend.run(op::MatMul{joined, op.right, half_way, false, true});
  backend.run(op::MatMul{half_way, op.right, joined});
  backend.run(op::Copy{weights, op.new_weights});
  if (op.bias) backend.run(op::Copy{bias, op.new_bias, true});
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

void apply_curvature(Backend& backend, const op::LossCurvature& curvature, const Tensor& tangents) {
  if (curvature.diagonal) backend.run(op::Multiply{tangents, curvature.diagonal, tangents});
  if (curvature.probabilities)
    backend.run(op::SoftmaxCurvature{curvature.probabilities, curvature.weights, tangents});
}

Index workspace_for_lowering(const op::Mlp& net) {
  const Index widest = std::ranges::max(net.layers, {}, &op::MlpLayer::width).width;
  return 2 * round_up(net.rows() * padded_stride(widest, net.dtype()), 4);
}

void steps(Backend& backend, const op::MlpForward& op) {
  const op::Mlp& net = op.net;
  const Buffer inputs = widened(backend, net.inputs), outputs = widened(backend, net.outputs.back());
  if (inputs) backend.run(op::Copy{net.inputs, inputs});
  for (std::size_t k = 0; k < net.layers.size(); ++k) {
    const op::MlpLayer& layer = net.layers[k];
    const Tensor& x = k == 0 && inputs ? inputs : net.inputs_of(k);
    const Tensor& y = k + 1 == net.layers.size() && outputs ? outputs : net.outputs[k];
    backend.run(apply_weights(x, layer.weights(net.parameters), y));
    if (layer.stores_slopes()) {
      backend.run(op::AddBias{y, layer.bias(net.parameters)});
      backend.run(op::ActivateAny{layer.activation, {}, y, y, net.stored_slopes(k)});
    } else {
      backend.run(op::Activate{layer.activation, y, layer.bias(net.parameters), y, net.stored_slopes(k)});
    }
  }
  if (outputs) backend.run(op::Copy{outputs, net.outputs.back()});
}

void steps(Backend& backend, const op::MlpGradient& op) {
  const LinearSweeps sweeps(backend, op.net, op.workspace);
  backend.run(op::Copy{op.deltas, sweeps.at_outputs()});
  sweeps.adjoint(op.factor, op.result);
}

void steps(Backend& backend, const op::MlpProduct& op) {
  const LinearSweeps sweeps(backend, op.net, op.workspace);
  sweeps.tangent(op.direction);
  apply_curvature(backend, op.curvature, sweeps.at_outputs());
  sweeps.adjoint(op.factor, op.result);
}

bool is_composite(const Op& op) {
  return std::visit([](const auto& operation) { return needs_steps(operation); }, op);
}

Index workspace_for_lowering(const Op& op) {
  return std::visit(
      [](const auto& operation) -> Index {
        if constexpr (requires { operation.workspace; }) return workspace_for_lowering(operation.net);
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
