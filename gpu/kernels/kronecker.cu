#include "gpu/kernels/kronecker.cuh"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

template <class T>
__global__ void __launch_bounds__(kronecker_threads) kronecker_solve(KroneckerOperands<T> operands) {
  solve_row_pack(operands, blockIdx.x);
}

}  // namespace

// The kernel counts in 32 bits.
bool can_fuse(const Context& /*context*/, const op::KroneckerSolve& op) {
  constexpr Index largest_stride = INT32_MAX / largest_kronecker_order;
  return op.weights.size() + op.bias.size() > 0 &&
         std::max(op.left.rows, op.right.rows) <= largest_kronecker_order &&
         std::max({op.left.stride, op.right.stride, op.weights.stride, op.new_weights.stride}) <
             largest_stride;
}

void run(Context& context, const op::KroneckerSolve& op) {
  with_real(op.left.dtype, [&]<class T>() {
    const KroneckerOperands<T> operands(op);
    launch(context, {{static_cast<unsigned>(operands.row_packs())}, {kronecker_threads}}, kronecker_solve<T>,
           operands);
  });
}

}  // namespace hf::gpu
