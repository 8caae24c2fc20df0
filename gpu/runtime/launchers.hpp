#pragma once

#include "gpu/mlp/cg_loop.hpp"
#include "gpu/mlp/mlp_block_plan.hpp"
#include "gpu/runtime/context.hpp"
#include "hf/core/backend/backend.hpp"

namespace hf::gpu {

/// Such as 80, if the current GPU runs code that was built for sm_80. It may be a newer one.
int built_architecture();

// elementwise.cu
void run(Context& context, const op::Fill& op);
void run(Context& context, const op::RandomSigns& op);
void run(Context& context, const op::Copy& op);
void run(Context& context, const op::Gather& op);
void run(Context& context, const op::Scale& op);
void run(Context& context, const op::Multiply& op);
void run(Context& context, const op::AddBias& op);
void run(Context& context, const op::Power& op);
// matmul.cpp, which calls cuBLAS, matmul_small.cu or matmul_tiled.cu
void run(Context& context, const op::MatMul& op);
bool is_small(const op::MatMul& op);
void run_small(Context& context, const op::MatMul& op);
void run_tiled(Context& context, const op::MatMul& op);
// jets.cu
void run(Context& context, const op::JetActivate& op);
void run(Context& context, const op::JetMultiply& op);
void run(Context& context, const op::RunTape& op);
// jet_residuals.cu
bool can_fuse(const Context& context, const op::JetResiduals& op);
void run(Context& context, const op::JetResiduals& op);
// jacobian.cu
void run(Context& context, const op::JacobianProduct& op);
void run(Context& context, const op::CaseGradients& op);
// cholesky.cu
void run(Context& context, const op::InverseCholesky& op);
// kronecker.cu
bool can_fuse(const Context& context, const op::KroneckerSolve& op);
void run(Context& context, const op::KroneckerSolve& op);
// reduce.cu
void run(Context& context, const op::ColumnSum& op);
void run(Context& context, const op::Dot& op);
void run(Context& context, const op::Distance& op);
// activation.cu
void run(Context& context, const op::Activate& op);
void run(Context& context, const op::ActivateAny& op);
void run(Context& context, const op::ApplySlopes& op);
// loss.cu
void run(Context& context, const op::PointwiseLoss& op);
// softmax.cu
void run(Context& context, const op::Softmax& op);
void run(Context& context, const op::SoftmaxLoss& op);
void run(Context& context, const op::SoftmaxGradient& op);
void run(Context& context, const op::DistributionLoss& op);
void run(Context& context, const op::SoftmaxCurvature& op);
// cells.cu
void run(Context& context, const op::CellStep& op);
// scan.cpp, which chooses among scan_tensor.cu, scan_block.cu and scan_grid.cu
bool can_fuse(const Context& context, const op::Scan& op);
void run(Context& context, const op::Scan& op);
bool fits_tensor_cores(const Context& context, const op::Scan& op);
void run_on_tensor_cores(Context& context, const op::Scan& op);
bool fits_in_blocks(const Context& context, const op::Scan& op);
void run_in_blocks(Context& context, const op::Scan& op);
bool fits_in_grid(const Context& context, const op::Scan& op);
void run_over_grid(Context& context, const op::Scan& op);
// mlp.cpp, which chooses between mlp_layered.cpp and the two mlp_block kernels
bool can_fuse(const Context& context, const op::MlpForward& op);
bool can_fuse(const Context& context, const op::MlpGradient& op);
bool can_fuse(const Context& context, const op::MlpProduct& op);
Index workspace_for(const Context& context, const op::MlpGradient& op);
Index workspace_for(const Context& context, const op::MlpProduct& op);
SweepNeeds needs_of_sweeps(const Limits& limits, const std::vector<op::MlpLayer>& layers, DType dtype);
void prepare(Context& context, const op::MlpProduct& op);
/// A loop with that body as one kernel, if there is one for it.
Loop fuse_loop(Context& context, const Tensor& condition, const std::vector<Op>& body);
void run(Context& context, const op::MlpForward& op);
void run(Context& context, const op::MlpGradient& op);
void run(Context& context, const op::MlpProduct& op);
void run_in_blocks(Context& context, const op::MlpForward& op, const BlockPlan& plan);
void run_in_blocks(Context& context, const op::MlpGradient& op, const BlockPlan& plan);
void run_in_blocks(Context& context, const op::MlpProduct& op, const BlockPlan& plan,
                   const CgLoop* loop = nullptr);
// cg.cu
bool can_fuse(const Context& context, const op::CgStep& op);
void run(Context& context, const op::CgStep& op);
void run(Context& context, const op::CgShift& op);
void run(Context& context, const op::CgAdvance& op);
void run(Context& context, const op::CgTurn& op);
void run(Context& context, const op::CgSnapshot& op);
void run(Context& context, const op::CgOrthogonalize& op);
void run(Context& context, const op::CgControl& op);

#if HF_GRAPH_LOOPS
// loop_condition.cu
/// Copies an f64 scalar to the condition of a graph's WHILE node.
void set_loop_condition(Context& context, cudaGraphConditionalHandle handle, const Tensor& condition);
#endif

}  // namespace hf::gpu
