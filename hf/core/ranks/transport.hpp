#pragma once

#include <span>
#include <string>

#include "hf/core/base/tensor.hpp"

namespace hf {

struct Place {
  int rank = 0, size = 1;
  int machine = 0;     ///< The first rank on its machine.
  int local_rank = 0;  ///< Among the ranks there.
};

/// How a Communicator's ranks reach one another. All make the same calls, with the same sizes.
class Transport : Immovable {
 public:
  virtual ~Transport() = default;

  virtual Place place() const = 0;
  /// `all` gets each rank's bytes, in the order of the ranks.
  virtual void gather(std::span<const std::byte> own, std::span<std::byte> all) = 0;
  /// In place, for one row of f32, f64 or i32 in host memory. Every rank gets the same bits.
  virtual void sum(const Tensor& row) = 0;
  /// Ends every rank's process: for a failure in the middle of an exchange, which cannot be told to the
  /// others.
  [[noreturn]] virtual void abort(const std::string& message) = 0;
};

/// The same sum for a row in GPU memory, which stays there. It waits for the result.
class GpuLink : Immovable {
 public:
  virtual ~GpuLink() = default;

  virtual void sum(const Tensor& row, void* stream) = 0;
};

}  // namespace hf
