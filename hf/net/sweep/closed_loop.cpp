#include "hf/net/sweep/closed_loop.hpp"

#include "hf/net/layer/host_rows.hpp"

namespace hf {

void ClosedLoop::take_state() const { backend.run(op::Copy{previous(), state()}); }

void ClosedLoop::forward() const {
  const Index states = next().cols, outputs = controls().cols;
  for (const Interval block : host_blocks(next().rows, states * (states + outputs))) {
    Matrix inputs = read_block(backend, at.of(own.plant_inputs), block);
    Matrix chosen = read_block(backend, controls(), block), after(block.count, states);
    MatrixStack by_state(block.count, states, states, "the plant's by_state");
    MatrixStack by_controls(block.count, states, outputs, "the plant's by_controls");
    for (Index row = 0; row < block.count; ++row) {
      const std::span<const double> all = row_of(inputs, row);
      trace.inputs.plant->advance({at.number, all.first(states), all.subspan(states), row_of(chosen, row),
                                   row_of(after, row), by_state.blank(), by_controls.blank()});
      by_state.keep_as(row);
      by_controls.keep_as(row);
    }
    write_block(backend, after, next(), block);
    write_block(backend, by_state.all(), at.of_stack(trace.by_state), block);
    write_block(backend, by_controls.all(), at.of_stack(trace.by_controls), block);
  }
}

void ClosedLoop::tangent() const {
  backend.run(op::JacobianProduct{at.of_stack(trace.by_state), state(), next()});
  backend.run(op::JacobianProduct{at.of_stack(trace.by_controls), controls(), op::add_to(next())});
}

void ClosedLoop::adjoint(WrittenNodes& written) const {
  backend.run(op::JacobianProduct{at.of_stack(trace.by_state), next(), state(), true});
  written.mark(input_node);
  backend.run(op::JacobianProduct{at.of_stack(trace.by_controls), next(),
                                  written.write(std::ssize(own.layers) - 1, controls()), true});
}

void ClosedLoop::return_state() const { backend.run(op::Copy{state(), op::add_to(previous())}); }

}  // namespace hf
