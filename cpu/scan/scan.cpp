// Each thread takes a slice of the batch through time, a few cases at once, and never waits for another.

#include "cpu/kernels/panels.hpp"
#include "cpu/routines.hpp"
#include "cpu/scan/cells.hpp"

namespace hf::cpu {
namespace {

/// The processor's own prefetcher does not follow so many short bursts.
void prefetch(const op::Cells& cells, Index row) {
  constexpr Index line = 64, most_bytes = 2048;
  for (const Tensor* rows : std::initializer_list<const Tensor*>{&cells.in, &cells.slopes, &cells.out}) {
    const auto* first = static_cast<const char*>(rows->slice_rows(row, 1).data);
    for (Index byte = 0; byte < std::min(rows->cols * element_size(rows->dtype), most_bytes); byte += line)
      __builtin_prefetch(first + byte);
  }
}

template <class T>
void scan_cases(const op::Scan& op, const Panels<T>& weights, const Advance<T>& advance, Range cases) {
  const op::Timeline time = op.timeline();
  const Tensor state = op.cells.state.slice_rows(cases.first, cases.size());
  const Index stride = op.cells.product_cols();
  std::vector<T> scratch(cases.size() * stride);
  const Tensor products{scratch.data(), state.dtype, cases.size(), stride, stride};

  if (!time.backwards) weights.multiply(state, products);
  for (Index turn = 0; turn < op.steps; ++turn) {
    const Index step = time.step_at(turn);
    const bool forgets = time.forgets_at(turn);
    for (Index k = 0; k < cases.size(); ++k) {
      if (turn + 1 < op.steps) prefetch(op.cells, (cases.first + k) * op.steps + time.step_at(turn + 1));
      if (forgets) std::fill_n(state.row<T>(k), state.cols, 0);
      advance(cases.first + k, (cases.first + k) * op.steps + step, step,
              forgets ? nullptr : products.row<T>(k));
    }
    if (turn + 1 == op.steps && !time.backwards) return;
    const Tensor fed = op.cells.out.at_step(step, op.steps).slice_rows(cases.first, cases.size());
    weights.multiply(fed, turn + 1 < op.steps ? op::Out(products) : op::add_to(state));
  }
}

}  // namespace

void run(const Threads& threads, const op::Scan& op) {
  if (op.cells.out.size() == 0) return;
  with_real(op.weights.dtype, [&]<class T>() {
    Panels<T> weights(op.cells.fed_cols(), op.cells.product_cols());
    weights.fill(threads, op.weights, op.transposes());
    const Advance<T> advance = advance_for<T>(op.cells);
    const Index cases = op.cells.cases();
    threads.split(threads.parts_for(cases, op.steps * ceil_div(op.weights.size(), products_per_cost)), cases,
                  [&](int /*part*/, Range slice) {
                    const Index groups = ceil_div(slice.size(), tile_rows);
                    for (Index group = 0; group < groups; ++group) {
                      scan_cases(op, weights, advance,
                                 {slice.first + slice.size() * group / groups,
                                  slice.first + slice.size() * (group + 1) / groups});
                    }
                  });
  });
}

}  // namespace hf::cpu
