#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string_view>

#include "hf/api/types.hpp"

namespace hf {

/// A file's bytes, which the system reads when they are touched, and drops when it needs the memory.
class MappedFile : Immovable {
 public:
  /// Null for what cannot be mapped, such as a pipe or an empty file.
  static std::shared_ptr<const MappedFile> open(const std::filesystem::path& path);

  explicit MappedFile(std::string_view mapped) : bytes_(mapped) {}
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

  // Pages that have been touched count toward the process's memory until the system is short of it. So
  // readers, on any threads, say where they have been, and each window is given back once they have moved on.

  std::size_t window_of(const char* place) const {
    return static_cast<std::size_t>(place - bytes_.data()) / window_bytes;
  }
  /// A read may have run `overhang` bytes beyond its window.
  void has_read(std::size_t window, std::size_t overhang) const;

 private:
  static constexpr std::size_t window_bytes = std::size_t{2} << 20;
  /// Threads that read side by side must not take pages from one another.
  static constexpr std::size_t most_open_windows = 4;

  std::string_view bytes_;
  mutable std::mutex mutex_;
  mutable std::deque<std::size_t> open_windows_;               ///< The oldest first.
  mutable std::atomic<std::size_t> newest_window_ = SIZE_MAX;  ///< Most reads are there, and need no lock.
};

}  // namespace hf
