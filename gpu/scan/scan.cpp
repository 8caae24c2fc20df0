#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {

bool can_fuse(const Context& context, const op::Scan& op) {
  return op.cells.out.size() == 0 || fits_tensor_cores(context, op) || fits_in_blocks(context, op) ||
         fits_in_grid(context, op);
}

void run(Context& context, const op::Scan& op) {
  if (op.cells.out.size() == 0) return;
  if (fits_tensor_cores(context, op)) return run_on_tensor_cores(context, op);
  fits_in_blocks(context, op) ? run_in_blocks(context, op) : run_over_grid(context, op);
}

}  // namespace hf::gpu
