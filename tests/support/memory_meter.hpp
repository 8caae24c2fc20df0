#pragma once

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/factories.hpp"

namespace hf::test {

/// Counts the memory that is allocated through it. A backend's own workspace is not.
class MemoryMeter final : public BackendWrapper {
 public:
  using BackendWrapper::BackendWrapper;

  /// The most bytes that were held at once.
  std::size_t peak() const { return peak_; }
  void forget_peak() { peak_ = held_; }

  void* allocate(std::size_t bytes) override {
    void* memory = inner().allocate(bytes);
    sizes_[memory] = bytes;
    held_ += bytes;
    peak_ = std::max(peak_, held_);
    return memory;
  }

  void release(void* memory) noexcept override {
    held_ -= sizes_.extract(memory).mapped();
    inner().release(memory);
  }

  Loop make_loop(const Tensor& condition, std::function<void()> body) override {
    return inner().make_loop(condition, std::move(body));
  }

 private:
  std::unordered_map<void*, std::size_t> sizes_;
  std::size_t held_ = 0, peak_ = 0;
};

struct MeteredBackend {
  std::shared_ptr<MemoryMeter> meter;
  BackendHandle handle;
};

inline MeteredBackend make_metered_backend(const BackendOptions& options) {
  const auto meter = std::make_shared<MemoryMeter>(
      options.device == Device::gpu ? make_gpu_backend(options)
                                    : make_cpu_backend(options.threads, Fusion::on, options.math));
  return {meter, BackendAccess::wrap(meter, options)};
}

}  // namespace hf::test
