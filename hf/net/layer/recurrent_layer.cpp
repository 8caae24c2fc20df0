#include "hf/core/backend/lowering.hpp"
#include "hf/core/ops/cells.hpp"
#include "hf/net/layer/activation_step.hpp"
#include "hf/net/layer/net_layer.hpp"

namespace hf {
namespace {

/// A layer of Elman, leaky, GRU or LSTM cells. Its matrix has a row for each sum of each unit, and the
/// columns
///
///     [ recurrent weights | padding | input weights | input bias | recurrent bias ]
///
/// so that one product with x = [ previous outputs | 0 | inputs | 1 | 1 ] gives the derivatives at all four.
/// The unit parameters are the learned initial state, if there is one.
///
/// Only the product with the previous outputs depends on the step before. So Connections takes all steps at
/// once, and each sweep here is one op::Scan.
class RecurrentLayer final : public NetLayer {
 public:
  explicit RecurrentLayer(const LayerPlace& place)
      : NetLayer(place), cell_(place.layer.cell), gates_(shape_of(cell_).gates * width) {
    const Index sums = shape_of(cell_).sums * width, state = shape_of(cell_).states * width;
    storage = {sums, round_up(width, alignment()), 2, place.layer.learns_initial_state ? state : 0};
    buffers = {sums, state, gates_, shape_of(cell_).slopes * width, 1};
    // A GRU's candidate has two sums, one without the inputs and one without the previous outputs.
    if (cell_ == Cell::gru) {
      storage.holes = {{2 * width, width, storage.input_col, inputs + 1},
                       {3 * width, width, 0, width},
                       {3 * width, width, matrix_cols() - 1, 1}};
    }
    const std::vector<double>& times = place.layer.time_constants;
    for (Index unit = 0; unit < width && cell_ == Cell::leaky; ++unit)
      constants.push_back(1 / times[times.size() == 1 ? 0 : unit]);
    list_tensors();
  }

  void forward(const LayerPass& pass) const override {
    if (pass.at.number == 0) write_initial_state(pass, pass.own.state);
    op::Scan scan = scan_of(pass, Sweep::forward);
    scan.cells.new_slopes = pass.at.of(pass.trace.slopes);
    scan.cells.rates = pass.trace.constants;
    scan.cells.lengths = pass.inputs.lengths;
    activation.has_slope_in_output() ? pass.backend.run(scan) : activate_step_by_step(pass, scan);
    if (pass.at.number + 1 == pass.at.count && pass.trace.slopes) keep_previous_outputs(pass);
  }

  void tangent(const LayerPass& pass, const Tensor& direction) const override {
    if (pass.at.number == 0) write_learned_state(pass, direction, pass.own.state);
    pass.backend.run(scan_of(pass, Sweep::tangent));
  }

  void adjoint(const LayerPass& pass) const override {
    pass.backend.run(scan_of(pass, Sweep::adjoint));
    // A state that comes with the data takes the place of the learned one, which then has no effect.
    if (pass.at.number == 0 && learns_initial_state() && pass.inputs.states)
      pass.backend.run(op::Fill{pass.own.state, 0});
  }

  Tensor unit_derivatives(const LayerPass& pass) const override { return pass.own.state; }

 private:
  bool learns_initial_state() const { return storage.unit_parameters > 0; }

  void list_tensors() {
    using Kind = FlatTensor::Kind;
    const auto without_holes = [&](Index first_col, Index cols) -> std::vector<Block> {
      if (cell_ != Cell::gru) return {{0, gates_, first_col, cols}};
      return {{0, 2 * width, first_col, cols}, {3 * width, width, first_col, cols}};
    };
    // An open forget gate lets the first gradients reach back in time.
    const Interval forget_gates{width, cell_ == Cell::lstm && learns_bias ? width : 0};
    const Index bias_col = storage.input_col + inputs;
    add_tensor({"weight_ih", Kind::weights, {gates_, inputs}, without_holes(storage.input_col, inputs)});
    add_tensor({"weight_hh", Kind::recurrent_weights, {gates_, width}, {{0, gates_, 0, width}}});
    add_tensor({"bias_ih", Kind::bias, {gates_}, without_holes(bias_col, 1), forget_gates});
    add_tensor({"bias_hh", Kind::bias, {gates_}, {{0, gates_, bias_col + 1, 1}}});
    if (learns_initial_state()) add_tensor({"initial_state", Kind::initial_state, {buffers.state}});
  }

  op::Scan scan_of(const LayerPass& pass, Sweep sweep) const {
    const auto& [outputs, sums, state, scratch] = pass.own;
    const ActivationKind kind = activation.has_slope_in_output() ? activation.kind : ActivationKind::linear;
    op::Cells cells{sweep, cell_, kind, pass.at.of(sums), pass.at.of(outputs), state};
    if (sweep != Sweep::forward) cells.slopes = pass.at.of(pass.trace.slopes);
    if (sweep == Sweep::adjoint) std::swap<Tensor>(cells.in, cells.out);
    return {cells, Block{0, gates_, 0, width}.of(matrix(pass.parameters)), pass.inputs.steps / pass.at.count,
            sweep == Sweep::forward ? 0 : pass.truncation, scratch.slice_cols(0, cells.product_cols())};
  }

  // A linear cell on the activation's outputs gives the same state, and slopes that lack only the factor f'.
  // So the linear sweeps, which are most of the work, are still one scan each.
  void activate_step_by_step(const LayerPass& pass, const op::Scan& scan) const {
    const Tensor slopes = pass.trace.slopes ? Tensor(scan.products) : Tensor{};
    for (Index step = 0; step < scan.steps; ++step) {
      const op::Cells cells = scan.cells.at_step(step, scan.steps);
      pass.backend.run(apply_weights(cells.state, scan.weights, op::add_to(cells.in)));
      ActivationStep{pass.backend, activation, cells.in, slopes}.forward({});
      pass.backend.run(op::CellStep{cells, {}, step});
      const Tensor of_sums = cells.new_slopes.slice_cols(0, width);
      if (slopes) pass.backend.run(op::Multiply{of_sums, slopes, of_sums});
    }
  }

  // Each row of x gets the outputs of the row before, and then each case's first row its initial state
  // instead.
  void keep_previous_outputs(const LayerPass& pass) const {
    const Tensor previous = pass.trace.inputs.slice_cols(0, width);
    pass.backend.run(
        op::Copy{pass.own.outputs.top(previous.rows - 1), previous.slice_rows(1, previous.rows - 1)});
    write_initial_state(pass, previous.at_step(0, pass.inputs.steps));
  }

  // The target may be narrower than the state.
  void write_learned_state(const LayerPass& pass, const Tensor& vector, const Tensor& target) const {
    pass.backend.run(op::Fill{target, 0});
    if (learns_initial_state() && !pass.inputs.states)
      pass.backend.run(op::AddBias{target, unit_parameters(vector).slice_cols(0, target.cols)});
  }

  void write_initial_state(const LayerPass& pass, const Tensor& target) const {
    const Tensor given = pass.inputs.states.slice_cols(state_first, target.cols);
    if (!given) return write_learned_state(pass, pass.parameters, target);
    if (given.data != target.data) pass.backend.run(op::Copy{given, target});
  }

  Cell cell_;
  Index gates_;
};

}  // namespace

std::unique_ptr<NetLayer> make_recurrent_layer(const LayerPlace& place) {
  return std::make_unique<RecurrentLayer>(place);
}

}  // namespace hf
