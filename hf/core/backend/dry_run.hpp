#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

#include "hf/core/backend/backend.hpp"

namespace hf {

/// A backend that only counts memory: its addresses lead nowhere, and its operations do nothing. A class
/// allocates its buffers in its constructor, so building it here tells its size, and no second list of its
/// buffers has to be kept.
class DryRun final : public Backend {
 public:
  /// The most that was allocated at once.
  double peak_bytes() const { return peak_; }

  void* allocate(std::size_t bytes) override {
    void* address = reinterpret_cast<void*>(end_);  // NOLINT(performance-no-int-to-ptr): it is never followed
    end_ += bytes + alignment;
    held_ += sizes_[address] = static_cast<double>(bytes);
    peak_ = std::max(peak_, held_);
    return address;
  }
  void release(void* memory) noexcept override { held_ -= sizes_.extract(memory).mapped(); }

  const BackendInfo& info() const override { return info_; }
  void upload(const Tensor& /*host*/, const Tensor& /*target*/) override {}
  void download(const Tensor& /*source*/, const Tensor& /*host*/) override {}
  void feed(const std::vector<Tensor>& /*targets*/, const Filler& /*fill*/) override {}
  void synchronize() override {}
  bool fuses(const Op& /*composite*/) const override { return true; }

 private:
  static constexpr std::uintptr_t alignment = 16;

  void execute(const Op& /*op*/) override {}

  BackendInfo info_;
  std::map<void*, double> sizes_;
  std::uintptr_t end_ = alignment;
  double held_ = 0, peak_ = 0;
};

}  // namespace hf
