#include "hf/core/ops/op.hpp"

#include <utility>

#include "hf/core/base/require.hpp"

namespace hf {
namespace {

Operand as_operand(std::string_view name, op::In& in) { return {name, &in, true, false}; }
Operand as_operand(std::string_view name, op::Out& out) { return {name, &out, out.accumulate, true}; }
Operand as_operand(std::string_view name, op::InOut& both) { return {name, &both, true, true}; }
Operand as_operand(std::string_view name, op::Scratch& workspace) { return {name, &workspace, false, false}; }

/// A net has operands for each layer.
template <class Operation>
void add_layers(Operation& operation, std::vector<Operand>& operands) {
  constexpr bool is_forward = std::is_same_v<Operation, op::MlpForward>;
  op::Mlp& net = operation.net;
  for (std::size_t k = 0; k < net.outputs.size(); ++k) {
    const bool is_last = k + 1 == net.outputs.size();
    Operand operand{is_last ? "outputs" : "hidden", &net.outputs[k], false, false};
    if constexpr (is_forward) {
      operand.is_written = is_last || operation.keeps_hidden;
    } else {
      operand.is_read = k < net.layers.size() && net.reads_outputs_of(k);
    }
    operands.push_back(operand);
  }
  for (Tensor& slopes : net.slopes) operands.push_back({"slopes", &slopes, !is_forward, is_forward});
}

void add_parts(op::JetResiduals& operation, std::vector<Operand>& operands) {
  for (op::JetPart& part : operation.parts) {
    operands.insert(operands.end(), {as_operand("chain_terms", part.chain_terms),
                                     as_operand("adjoint_terms", part.adjoint_terms),
                                     as_operand("instructions", part.instructions),
                                     as_operand("inputs", part.inputs), as_operand("knowns", part.knowns)});
  }
}

template <class Operation>
std::vector<Operand> all_operands(Operation& operation) {
  const auto* name = Operation::signature.operands.data();
  std::vector<Operand> operands =
      std::apply([&](auto&... each) { return std::vector<Operand>{as_operand(*name++, each)...}; },
                 operation.operands());
  if constexpr (requires { operation.net; }) add_layers(operation, operands);
  if constexpr (requires { operation.parts; }) add_parts(operation, operands);
  return operands;
}

template <class... Operations>
std::vector<std::string_view> names_in(const std::variant<Operations...>& /*any*/) {
  return {Operations::signature.name...};
}

}  // namespace

std::vector<Operand> operands_of(Op& op) {
  std::vector<Operand> operands = std::visit([](auto& operation) { return all_operands(operation); }, op);
  std::erase_if(operands, [](const Operand& operand) { return !*operand.tensor; });
  return operands;
}

std::string_view name_of(const Op& op) {
  return std::visit([](const auto& operation) { return operation.signature.name; }, op);
}

std::vector<std::string_view> operation_names() { return names_in(Op{}); }

std::string describe(Op op) {
  std::string list;
  for (const Operand& operand : operands_of(op)) {
    const Tensor& tensor = *operand.tensor;
    list += fmt::format("{}{} {}[{}x{}]", list.empty() ? "" : ", ", operand.name, to_string(tensor.dtype),
                        tensor.rows, tensor.cols);
  }
  return fmt::format("{}({})", name_of(op), list);
}

void reject_label(Index row, Index label, Index classes) {
  reject("the label in row {} (from 0) is {}, but the classes are 0 to {}, and {} marks a row without one",
         row, label, classes - 1, ignore_label);
}

void reject_index(Index row, Index index, Index source_rows) {
  reject("the index in row {} (from 0) is {}, but there are {} rows to gather from", row, index, source_rows);
}

}  // namespace hf
