// Each thread takes a slice of the batch through time, a few cases at once, and never waits for another. With
// few cases and large weights, the time would go to fetching those at every step. The threads then share each
// step's product.

#include "cpu/kernels/panel_blocks.hpp"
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

/// Each thread has its own panels, and takes them forwards and backwards in turn, so that it begins with
/// those that are still in its cache.
template <class T>
void share_product(const Threads& threads, const PanelProduct<T>& product, bool backwards) {
  const Index cols = product.out.cols, panels = ceil_div(cols, panel_width<T>);
  const Index cost_of_panel = product.left.rows * product.left.cols * panel_width<T> / products_per_cost;
  threads.split(threads.parts_for(panels, cost_of_panel), panels, [&](int /*part*/, Range own) {
    for (Index k = 0; k < own.size(); ++k) {
      const Index first = (backwards ? own.last - 1 - k : own.first + k) * panel_width<T>;
      multiply(product[{{0, product.out.rows}, {first, std::min(first + panel_width<T>, cols)}}]);
    }
  });
}

/// `multiply_weights(left, out)` makes a step's product.
template <class T, class Multiply>
void scan_cases(const op::Scan& op, const Advance<T>& advance, Range cases, Multiply multiply_weights) {
  const op::Timeline time = op.timeline();
  const Tensor state = op.cells.state.slice_rows(cases.first, cases.size());
  const Index stride = op.cells.product_cols();
  std::vector<T> scratch(cases.size() * stride);
  const Tensor products{scratch.data(), state.dtype, cases.size(), stride, stride};

  if (!time.backwards) multiply_weights(state, products);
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
    multiply_weights(fed, turn + 1 < op.steps ? op::Out(products) : op::add_to(state));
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
    if (cases <= threads.count() * tile_rows / 2 &&
        op.weights.size() * Index{sizeof(T)} > most_block_bytes()) {
      bool backwards = false;
      return scan_cases(op, advance, {0, cases}, [&](const Tensor& left, const op::Out& out) {
        share_product(threads, weights.product(left, out), backwards = !backwards);
      });
    }
    threads.split(threads.parts_for(cases, op.steps * ceil_div(op.weights.size(), products_per_cost)), cases,
                  [&](int /*part*/, Range slice) {
                    const Index groups = ceil_div(slice.size(), tile_rows);
                    for (Index group = 0; group < groups; ++group) {
                      scan_cases(
                          op, advance,
                          {slice.first + slice.size() * group / groups,
                           slice.first + slice.size() * (group + 1) / groups},
                          [&](const Tensor& left, const op::Out& out) { weights.multiply(left, out); });
                    }
                  });
  });
}

}  // namespace hf::cpu
