#pragma once

#include <memory>
#include <vector>

#include "hf/core/backend/buffer.hpp"

namespace hf {

/// In f64, unless it holds integers.
Buffer host_copy_of(const Tensor& source, Backend& from, Backend& host);

/// An operation on host copies of its operands. Pure outputs start as zeros.
class HostCopy : Immovable {
 public:
  HostCopy(Op original, Backend& from, Backend& host);

  const Op& op() const { return op_; }
  const std::vector<Operand>& operands() const { return operands_; }
  /// In the order of operands_of.
  const Tensor& operator[](std::size_t position) const { return buffers_[position]; }

 private:
  Op op_;
  std::vector<Operand> operands_;
  std::vector<Buffer> buffers_;
};

// What rounding can do to a long chain of sums, found by running it again on the reference.

/// For each operand and each of its columns: how far the output moves when every input is jittered by a
/// relative amount, over that amount. It is the largest move in the whole operand or, in a vector of
/// parameters, in that layer. A softmax's probabilities are jittered by `share_of_probabilities` of the
/// amount.
std::vector<std::vector<double>> measure_sensitivity(const HostCopy& before, const HostCopy& after,
                                                     Backend& reference, double share_of_probabilities);

/// A bound on the numbers that arise inside the operation.
double largest_intermediate(const HostCopy& before, const std::shared_ptr<Backend>& reference);

}  // namespace hf
