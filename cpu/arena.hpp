#pragma once

#include "hf/core/backend/buffer.hpp"

namespace hf::cpu {

/// Memory that a kernel needs only while it runs. A backend has one, so all chunks of a batch use the same,
/// and find it in the cache.
class Arena {
 public:
  explicit Arena(Backend& backend) : backend_(backend) {}

  /// Starts on a cache line, and holds anything. It allocates only for more than was ever asked for.
  template <class T>
  T* reserve(Index count) {
    const Index doubles = ceil_div(count * Index{sizeof(T)}, sizeof(double));
    if (doubles > memory_.cols) memory_ = Buffer(backend_, DType::f64, 1, doubles);
    return static_cast<T*>(memory_.data);
  }

 private:
  Backend& backend_;
  Buffer memory_;
};

}  // namespace hf::cpu
