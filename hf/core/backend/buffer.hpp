#pragma once

#include <utility>

#include "hf/core/backend/backend.hpp"

namespace hf {

/// A tensor that owns its memory, which starts as zeros. Its backend must outlive it.
class Buffer : public Tensor {
 public:
  Buffer() = default;

  Buffer(Backend& backend, DType type, Index row_count, Index col_count)
      : Tensor{nullptr, type, row_count, col_count, padded_stride(col_count, type)}, backend_(&backend) {
    // A column has no padding, but a GPU fetches even a single number as a pack.
    constexpr std::size_t pack = 16;
    data = backend.allocate((checked_bytes(rows, stride, dtype) + pack - 1) / pack * pack);
  }

  static Buffer like(Backend& backend, const Tensor& other) {
    return {backend, other.dtype, other.rows, other.cols};
  }

  Buffer(Buffer&& other) noexcept { swap(other); }

  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }

  ~Buffer() {
    if (data != nullptr) backend_->release(data);
  }

 private:
  void swap(Buffer& other) noexcept {
    std::swap<Tensor>(*this, other);
    std::swap(backend_, other.backend_);
  }

  Backend* backend_ = nullptr;
};

static_assert(std::is_convertible_v<const Buffer&, Tensor> && !std::is_convertible_v<Buffer, Tensor> &&
              !std::is_assignable_v<Tensor&, Buffer>);

}  // namespace hf
