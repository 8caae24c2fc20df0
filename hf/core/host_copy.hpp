#pragma once

#include <vector>

#include "hf/core/buffer.hpp"

namespace hf {

/// In f64, unless it holds integers.
Buffer host_copy_of(const Tensor& source, Backend& from, Backend& host);

/// An operation on host copies of its operands. Pure outputs start as zeros.
class HostCopy {
 public:
  HostCopy(Op original, Backend& from, Backend& host);
  HostCopy(const HostCopy&) = delete;
  HostCopy& operator=(const HostCopy&) = delete;

  const Op& op() const { return op_; }
  const std::vector<Operand>& operands() const { return operands_; }
  /// In the order of operands_of.
  const Tensor& operator[](std::size_t position) const { return buffers_[position]; }

 private:
  Op op_;
  std::vector<Operand> operands_;
  std::vector<Buffer> buffers_;
};

}  // namespace hf
