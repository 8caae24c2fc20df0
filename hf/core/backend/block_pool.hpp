#pragma once

#include <functional>
#include <unordered_map>

#include "hf/api/error.hpp"
#include "hf/api/types.hpp"

namespace hf {

/// Keeps released blocks of memory for the next request of their size. A fit asks for the same sizes in every
/// round, and the system is slow to give memory and to take it back.
class BlockPool : Immovable {
 public:
  /// `allocate` throws DeviceError if there is no memory left.
  BlockPool(std::function<void*(std::size_t)> allocate, std::function<void(void*)> release)
      : allocate_(std::move(allocate)), release_(std::move(release)) {}
  ~BlockPool() { release_idle(); }

  /// The block may hold anything.
  void* take(std::size_t bytes) {
    if (auto idle = idle_.extract(bytes)) {
      idle_bytes_ -= bytes;
      return idle.mapped();
    }
    // A large request is a sign of new sizes, and idle blocks should not add to its peak.
    if (idle_bytes_ + bytes > most_idle_bytes) release_idle();
    return sizes_.emplace(allocate(bytes), bytes).first->first;
  }

  void give_back(void* block) noexcept {
    const std::size_t bytes = sizes_.find(block)->second;
    if (idle_bytes_ + bytes > most_idle_bytes || idle_.size() == most_idle_blocks) return release(block);
    idle_.emplace(bytes, block);
    idle_bytes_ += bytes;
  }

 private:
  static constexpr std::size_t most_idle_bytes = std::size_t{64} << 20, most_idle_blocks = 1024;

  void* allocate(std::size_t bytes) {
    try {
      return allocate_(bytes);
    } catch (const DeviceError&) {
      release_idle();
      return allocate_(bytes);
    }
  }

  void release(void* block) noexcept {
    sizes_.erase(block);
    release_(block);
  }

  void release_idle() noexcept {
    for (const auto& [bytes, block] : idle_) release(block);
    idle_.clear();
    idle_bytes_ = 0;
  }

  std::function<void*(std::size_t)> allocate_;
  std::function<void(void*)> release_;
  std::unordered_map<void*, std::size_t> sizes_;  ///< Of all blocks, idle or not.
  std::unordered_multimap<std::size_t, void*> idle_;
  std::size_t idle_bytes_ = 0;
};

}  // namespace hf
