#include "gpu/runtime/launchers.hpp"
#include "gpu/scan/cells.cuh"

namespace hf::gpu {
namespace {

/// `units` only gives the shape: a row for each case and a column for each unit.
template <class Rule, class T = typename Rule::T>
__global__ void cell_step(Rule rule, const __grid_constant__ CellGrids<T> cells, Grid<T> products,
                          Grid<T> units, Index step) {
  for_each_pack(units, [&](Place at) {
    UnitPack<Rule> pack(cells, at.row, at.row, static_cast<int>(at.col));
    pack.load_state();
    pack.load();
    if (products)
      pack.add_products(
          [&](int i) { return load_pack<T, false>(&products(at.row, i * cells.width + at.col), at.count); });
    pack.advance(rule, step);
    pack.store_and_move_on();
    pack.store_state();
  });
}

}  // namespace

void run(Context& context, const op::CellStep& op) {
  const Tensor units = op.cells.state.slice_cols(0, op.cells.width());
  with_rule(op.cells, [&]<class Rule>(Rule rule) {
    using T = typename Rule::T;
    launch(context, over_packs<T>(units), cell_step<Rule>, rule, op.cells, op.products, units, op.step);
  });
}

}  // namespace hf::gpu
