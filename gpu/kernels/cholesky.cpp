#include <fmt/core.h>

#include "gpu/runtime/blas.hpp"
#include "gpu/runtime/launchers.hpp"
#include "gpu/runtime/solver.hpp"
#include "hf/api/error.hpp"

namespace hf::gpu {

void check(cusolverStatus_t status, std::string_view doing) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  discard(cudaPeekAtLastError());
  throw DeviceError(fmt::format("{} failed with cuSOLVER's status {}", doing, static_cast<int>(status)));
}

// Both libraries are column-major, so they see L as the upper triangle U = L', and solve U X = I.
void run(Context& context, const op::InverseCholesky& op) {
  if (op.out.size() == 0) return;
  if (fits_in_block(context, op)) return run_in_block(context, op);
  constexpr cublasFillMode_t upper = CUBLAS_FILL_MODE_UPPER;
  const auto order = static_cast<int>(op.in.rows);
  const auto stride = static_cast<int>(padded_stride(order, DType::f64));
  int work = 0;
  check(cusolverDnDpotrf_bufferSize(context.solver(), upper, order, op.out.row<double>(0), stride, &work),
        "cusolverDnDpotrf_bufferSize");

  // The factor, its inverse, a row for the status, and then the workspace.
  const Index status_row = Index{2} * order;
  const Tensor scratch = context.scratch(DType::f64, status_row + 1 + ceil_div(work, stride), order);
  const Tensor factor = scratch.top(order), root = scratch.slice_rows(order, order);
  auto* status = static_cast<int*>(scratch.slice_rows(status_row, 1).data);
  const double one = 1;
  begin_cholesky(context, op, factor, root);
  check(cusolverDnDpotrf(context.solver(), upper, order, factor.row<double>(0), stride,
                         scratch.row<double>(status_row + 1), work, status),
        "cusolverDnDpotrf");
  check(cublasDtrsm_64(context.blas(), CUBLAS_SIDE_LEFT, upper, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, order,
                       order, &one, factor.row<double>(0), stride, root.row<double>(0), stride),
        "cublasDtrsm");
  end_cholesky(context, op.out, factor, root, status);
}

}  // namespace hf::gpu
