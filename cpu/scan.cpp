// Each thread takes a slice of the batch through time, a few cases at once, and never waits for another.

#include "cpu/cells.hpp"
#include "cpu/kernels.hpp"
#include "cpu/panels.hpp"

namespace hf::cpu {
namespace {

template <class T>
void scan_cases(const op::Scan& op, const Panels<T>& weights, const Advance<T>& advance, Range cases) {
  const op::Timeline time = op.timeline();
  const Tensor state = op.cells.state.slice_rows(cases.first, cases.size());
  const Index stride = weights.padded_cols();
  std::vector<T> products(cases.size() * stride);

  if (!time.backwards) weights.multiply(state, products.data());
  for (Index turn = 0; turn < op.steps; ++turn) {
    const Index step = time.step_at(turn);
    const bool forgets = time.forgets_at(turn);
    for (Index k = 0; k < cases.size(); ++k) {
      if (forgets) std::fill_n(state.row<T>(k), state.cols, 0);
      advance(cases.first + k, (cases.first + k) * op.steps + step, step,
              forgets ? nullptr : &products[k * stride]);
    }
    if (turn + 1 == op.steps && !time.backwards) return;
    weights.multiply(op.cells.out.at_step(step, op.steps).slice_rows(cases.first, cases.size()),
                     products.data());
  }
  for (Index k = 0; k < cases.size(); ++k) {
    for (Index j = 0; j < op.cells.width(); ++j) state.row<T>(k)[j] += products[k * stride + j];
  }
}

}  // namespace

void run(const Threads& threads, const op::Scan& op) {
  if (op.cells.out.size() == 0) return;
  with_real(op.weights.dtype, [&]<class T>() {
    const Panels<T> weights(threads, op.weights, op.transposes());
    const Advance<T> advance = advance_for<T>(op.cells);
    const Index cases = op.cells.cases();
    threads.split(threads.parts_for(cases, op.steps * ceil_div(op.weights.size(), 8)), cases,
                  [&](int /*part*/, Range slice) {
                    const Index groups = ceil_div(slice.size(), Panels<T>::most_rows);
                    for (Index group = 0; group < groups; ++group) {
                      scan_cases(op, weights, advance,
                                 {slice.first + slice.size() * group / groups,
                                  slice.first + slice.size() * (group + 1) / groups});
                    }
                  });
  });
}

}  // namespace hf::cpu
