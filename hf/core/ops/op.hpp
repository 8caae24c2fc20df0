#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "hf/core/ops/ops.hpp"

namespace hf {

using Op = std::variant<op::Fill, op::RandomSigns, op::Copy, op::Gather, op::Scale, op::Multiply, op::AddBias,
                        op::Power, op::MatMul, op::JacobianProduct, op::InverseCholesky, op::KroneckerSolve,
                        op::CaseGradients, op::ColumnSum, op::Dot, op::Distance, op::Activate,
                        op::ActivateAny, op::ApplySlopes, op::PointwiseLoss, op::Softmax, op::SoftmaxLoss,
                        op::SoftmaxGradient, op::DistributionLoss, op::SoftmaxCurvature, op::CellStep,
                        op::Scan, op::MlpForward, op::MlpGradient, op::MlpProduct, op::JetActivate,
                        op::JetMultiply, op::RunTape, op::JetResiduals, op::CgShift, op::CgAdvance,
                        op::CgTurn, op::CgSnapshot, op::CgOrthogonalize, op::CgControl, op::CgStep>;

/// One operand of any operation, for code that treats all operations alike.
struct Operand {
  std::string_view name;
  Tensor* tensor;
  bool is_read;
  bool is_written;
};

/// The operands that are not left out. They point into `op`.
std::vector<Operand> operands_of(Op& op);

std::string_view name_of(const Op& op);

/// The name of every operation, in the order of the variant.
std::vector<std::string_view> operation_names();

/// The operation with its operands' shapes, such as "multiply(a f32[2x3], b f32[2x3], out f32[2x3])".
std::string describe(Op op);

/// Throws InputError if the operands' shapes or types do not fit, or if they overlap where they must not.
void validate(const Op& op);

/// The one wording, for every backend, of an index that points outside its range.
[[noreturn]] void reject_label(Index row, Index label, Index classes);
[[noreturn]] void reject_index(Index row, Index index, Index source_rows);

}  // namespace hf
