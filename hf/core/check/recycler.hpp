#pragma once

#include <cstring>
#include <unordered_map>

#include "hf/core/backend/backend.hpp"

namespace hf {

/// A host backend that keeps released blocks for the next request of their size. The cross-check copies every
/// operand of every call, and would otherwise spend two thirds of its time in page faults.
class Recycler final : public BackendWrapper {
 public:
  using BackendWrapper::BackendWrapper;
  ~Recycler() override { release_idle(); }

  void* allocate(std::size_t bytes) override {
    for (auto& [memory, block] : blocks_) {
      if (!block.is_idle || block.bytes != bytes) continue;
      block.is_idle = false;
      idle_bytes_ -= bytes;
      return std::memset(memory, 0, bytes);
    }
    if (idle_bytes_ > most_idle_bytes || blocks_.size() > most_blocks) release_idle();
    return blocks_.emplace(inner().allocate(bytes), Block{bytes}).first->first;
  }

  void release(void* memory) noexcept override {
    Block& block = blocks_.find(memory)->second;
    block.is_idle = true;
    idle_bytes_ += block.bytes;
  }

 private:
  static constexpr std::size_t most_idle_bytes = std::size_t{64} << 20, most_blocks = 512;

  struct Block {
    std::size_t bytes = 0;
    bool is_idle = false;
  };

  void release_idle() {
    std::erase_if(blocks_, [&](const auto& entry) {
      if (entry.second.is_idle) inner().release(entry.first);
      return entry.second.is_idle;
    });
    idle_bytes_ = 0;
  }

  std::unordered_map<void*, Block> blocks_;
  std::size_t idle_bytes_ = 0;
};

}  // namespace hf
