#include "gpu/runtime/blas.hpp"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

cublasOperation_t operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }

/// cuBLAS is column-major, so it sees each of our matrices transposed, and is asked for out' = b' a'.
template <class T>
void run_cublas(Context& context, const op::MatMul& op) {
  constexpr bool single = std::is_same_v<T, float>;
  constexpr cudaDataType type = single ? CUDA_R_32F : CUDA_R_64F;
  // NVIDIA_TF32_OVERRIDE=1 in the environment would turn the plain CUBLAS_COMPUTE_32F into TF32.
  const cublasComputeType_t single_math =
      context.math() == Math::exact ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_32F_FAST_TF32;
  const auto alpha = static_cast<T>(op.factor);
  const T beta = op.out.accumulate ? 1 : 0;
  const BlasLibrary& blas = BlasLibrary::get();
  blas.check(blas.gemm(context.blas(), operation(op.transpose_b), operation(op.transpose_a), op.out.cols,
                       op.out.rows, op.depth(), &alpha, op.b.data, type, op.b.stride, op.a.data, type,
                       op.a.stride, &beta, op.out.data, type, op.out.stride,
                       single ? single_math : CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT),
             "cublasGemmEx");
}

}  // namespace

void run(Context& context, const op::MatMul& op) {
  if (op.out.size() == 0) return;
  if (op.depth() == 0) return run(context, op::Fill{op.out, 0});
  if (context.matmul_kernel() == MatMulKernel::tiled) return run_tiled(context, op);
  if (is_small(op)) return run_small(context, op);
  with_real(op.out.dtype, [&]<class T>() { run_cublas<T>(context, op); });
}

}  // namespace hf::gpu
