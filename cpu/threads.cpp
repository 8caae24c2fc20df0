#include "cpu/threads.hpp"

namespace hf::cpu {

// The pieces are as square as they can be, because what a piece of a product reads grows with its perimeter.
void Threads::split_matrix(Index rows, Index cols, Index col_grain, Index cost_of_element,
                           const std::function<void(Piece)>& work) const {
  const Index grains = ceil_div(cols, col_grain);
  const int parts = parts_for(rows * grains, col_grain * cost_of_element);
  if (parts == 1) return work({{0, rows}, {0, cols}});

  const auto perimeter = [&](int side_by_side) {
    return ceil_div(rows, parts / side_by_side) + ceil_div(grains, side_by_side) * col_grain;
  };
  int side_by_side = 1;
  for (int count = 2; count <= std::min<Index>(parts, grains); ++count) {
    if (parts % count == 0 && perimeter(count) < perimeter(side_by_side)) side_by_side = count;
  }
  split(parts, parts, [&](int part, Range /*parts*/) {
    work({share_of(rows, part / side_by_side, parts / side_by_side),
          share_of(cols, part % side_by_side, side_by_side, col_grain)});
  });
}

}  // namespace hf::cpu
