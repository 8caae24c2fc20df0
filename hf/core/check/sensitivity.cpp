#include "hf/core/check/sensitivity.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/random.hpp"

namespace hf {
namespace {

template <class T>
View view_of(const Tensor& host) {
  return {host.row<T>(0), host.rows, host.cols, host.stride};
}

Buffer host_buffer_like(const Tensor& source, Backend& host) {
  return {host, is_floating(source.dtype) ? DType::f64 : source.dtype, source.rows, source.cols};
}

constexpr double jitter = 0x1p-24;

/// Fewer elements than this may all stay near their places by chance.
constexpr Index enough_elements = 256;

const op::Mlp* net_of(const Op& op) {
  return std::visit(
      [](const auto& operation) -> const op::Mlp* {
        if constexpr (requires { operation.net; }) return &operation.net;
        return nullptr;
      },
      op);
}

/// Calls `visit(element, row, col)` for each number of an f64 tensor on the host.
template <class Visit>
void for_each_real(const Tensor& tensor, Visit visit) {
  for (Index row = 0; row < tensor.rows && tensor.dtype == DType::f64; ++row) {
    for (Index col = 0; col < tensor.cols; ++col) visit(tensor.row<double>(row)[col], row, col);
  }
}

/// CG's scalars hold counts and flags, so they stay.
void apply_jitter(const HostCopy& copy, double share_of_probabilities, Random& random) {
  for (const Operand& operand : copy.operands()) {
    if (!operand.is_read || operand.name == "scalars" || operand.name == "count") continue;
    const double amount = operand.name == "probabilities" ? share_of_probabilities * jitter : jitter;
    for_each_real(*operand.tensor,
                  [&](double& x, Index, Index) { x *= random.uniform() < 0.5 ? 1 - amount : 1 + amount; });
  }
}

/// Gives each column the largest move of its layer, or of all columns if there are no layers or its own is
/// small.
void spread_largest(std::vector<double>& moves, const std::vector<op::MlpLayer>& layers) {
  if (moves.empty()) return;
  const double overall = std::ranges::max(moves);
  if (layers.empty()) std::ranges::fill(moves, overall);
  for (const op::MlpLayer& layer : layers) {
    const auto first = moves.begin() + layer.first, end = moves.begin() + layer.end;
    std::fill(first, end,
              layer.width * layer.inputs < enough_elements ? overall : double{*std::max_element(first, end)});
  }
}

/// Notes the largest number that any primitive writes.
class Watched : public BackendWrapper {
 public:
  using BackendWrapper::BackendWrapper;
  bool fuses(const Op& /*composite*/) const override { return false; }

  double largest = 0;

 protected:
  void execute(const Op& op) override {
    inner().run(op);
    Op done = op;
    for (const Operand& operand : operands_of(done)) {
      if (operand.is_written)
        for_each_real(*operand.tensor,
                      [&](double x, Index, Index) { largest = std::max(largest, std::abs(x)); });
    }
  }
};

}  // namespace

Buffer host_copy_of(const Tensor& source, Backend& from, Backend& host) {
  Buffer copy = host_buffer_like(source, host);
  copy_out(from, source, is_real(copy.dtype) ? view_of<double>(copy) : view_of<std::int32_t>(copy));
  return copy;
}

HostCopy::HostCopy(Op original, Backend& from, Backend& host)
    : op_(std::move(original)), operands_(operands_of(op_)) {
  for (const Operand& operand : operands_) {
    Tensor& tensor = *operand.tensor;
    // The workspace is the subject's own affair, and a lowering finds its own.
    if (operand.name == "workspace") tensor.cols = tensor.stride = 0;
    tensor = buffers_.emplace_back(operand.is_read ? host_copy_of(tensor, from, host)
                                                   : host_buffer_like(tensor, host));
  }
}

std::vector<std::vector<double>> measure_sensitivity(const HostCopy& before, const HostCopy& after,
                                                     Backend& reference, double share_of_probabilities) {
  const op::Mlp* net = net_of(before.op());
  const std::vector<Operand>& operands = before.operands();
  std::vector<std::vector<double>> moves(operands.size());
  // The elements that one row makes move together.
  bool needs_more_draws = net != nullptr && net->rows() < 32;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!operands[k].is_written) continue;
    moves[k].resize(before[k].cols);
    needs_more_draws = needs_more_draws || before[k].size() < enough_elements;
  }

  Random random(0, Random::Use::probes);
  for (int draw = 0; draw < (needs_more_draws ? 6 : 1); ++draw) {
    const HostCopy moved(before.op(), reference, reference);
    apply_jitter(moved, share_of_probabilities, random);
    reference.run(moved.op());
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (!operands[k].is_written) continue;
      for_each_real(moved[k], [&](double x, Index row, Index col) {
        const double move = std::abs(x - after[k].row<double>(row)[col]) / jitter;
        if (std::isfinite(move)) moves[k][col] = std::max(moves[k][col], move);
      });
    }
  }
  for (std::size_t k = 0; k < operands.size(); ++k)
    spread_largest(
        moves[k], net != nullptr && operands[k].name == "result" ? net->layers : std::vector<op::MlpLayer>());
  return moves;
}

// A sum over the rows is scaled down only at its end.
double largest_intermediate(const HostCopy& before, const std::shared_ptr<Backend>& reference) {
  Watched watched(reference);
  watched.run(HostCopy(before.op(), *reference, *reference).op());
  const op::Mlp* net = net_of(before.op());
  return watched.largest * static_cast<double>(net != nullptr ? net->rows() : 1);
}

}  // namespace hf
