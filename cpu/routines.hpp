#pragma once

#include "cpu/threads.hpp"
#include "hf/core/ops/mlp_ops.hpp"
#include "hf/core/ops/ops.hpp"

namespace hf::cpu {

class Arena;

// elementwise.cpp
void run(const Threads& threads, const op::Fill& op);
void run(const Threads& threads, const op::RandomSigns& op);
void run(const Threads& threads, const op::Copy& op);
void run(const Threads& threads, const op::Gather& op);
void run(const Threads& threads, const op::Scale& op);
void run(const Threads& threads, const op::Multiply& op);
void run(const Threads& threads, const op::AddBias& op);
void run(const Threads& threads, const op::Power& op);
// matmul.cpp
void run(const Threads& threads, const op::MatMul& op);
// jets.cpp
void run(const Threads& threads, const op::JetActivate& op);
void run(const Threads& threads, const op::JetMultiply& op);
void run(const Threads& threads, const op::RunTape& op);
// jacobian.cpp
void run(const Threads& threads, const op::JacobianProduct& op);
void run(const Threads& threads, const op::CaseGradients& op);
// cholesky.cpp
void run(const Threads& threads, const op::InverseCholesky& op);
// reduce.cpp
void run(const Threads& threads, const op::ColumnSum& op);
void run(const Threads& threads, const op::Dot& op);
void run(const Threads& threads, const op::Distance& op);
// activation.cpp
void run(const Threads& threads, const op::Activate& op);
void run(const Threads& threads, const op::ActivateAny& op);
void run(const Threads& threads, const op::ApplySlopes& op);
// loss.cpp
void run(const Threads& threads, const op::PointwiseLoss& op);
// softmax.cpp
void run(const Threads& threads, const op::Softmax& op);
void run(const Threads& threads, const op::SoftmaxLoss& op);
void run(const Threads& threads, const op::SoftmaxGradient& op);
void run(const Threads& threads, const op::DistributionLoss& op);
void run(const Threads& threads, const op::SoftmaxCurvature& op);
// cells.cpp
void run(const Threads& threads, const op::CellStep& op);
// scan.cpp
void run(const Threads& threads, const op::Scan& op);
// mlp_forward.cpp
void run(const Threads& threads, Arena& arena, const op::MlpForward& op);
// mlp_linear.cpp
Index workspace_for_sweeps(const op::Mlp& net);
void prepare(const Threads& threads, Arena& arena, const op::MlpProduct& op, Math math);
void run(const Threads& threads, Arena& arena, const op::MlpGradient& op);
void run(const Threads& threads, Arena& arena, const op::MlpProduct& op, Math math);
// cg.cpp
void run(const Threads& threads, const op::CgShift& op);
void run(const Threads& threads, const op::CgAdvance& op);
void run(const Threads& threads, const op::CgTurn& op);
void run(const Threads& threads, const op::CgSnapshot& op);
void run(const Threads& threads, const op::CgOrthogonalize& op);
void run(const Threads& threads, const op::CgControl& op);

}  // namespace hf::cpu
