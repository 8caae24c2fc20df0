#include "gpu/kernels.hpp"

namespace hf::gpu {

bool can_fuse(const Context& context, const op::Scan& op) {
  return op.cells.out.size() == 0 || fits_in_blocks(context, op) || fits_in_grid(context, op);
}

void run(Context& context, const op::Scan& op) {
  if (op.cells.out.size() == 0) return;
  fits_in_blocks(context, op) ? run_in_blocks(context, op) : run_over_grid(context, op);
}

}  // namespace hf::gpu
