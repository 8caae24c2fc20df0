#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hf/api/types.hpp"

namespace hf {

/// A ZIP archive in memory, which minizip reads. Every fault is an InputError that starts with `source`.
class ZipFile : Immovable {
 public:
  ZipFile(std::string bytes, std::string source);

  const std::vector<std::string>& names() const { return names_; }

  /// Goes to the start of the entry at that position among the names.
  void open(std::size_t position);
  /// Appends up to `count` of its bytes. The read that meets its end compares the checksum.
  void read(std::string& bytes, std::size_t count, const std::string& source);

 private:
  void require_whole(bool holds) const;

  std::string bytes_, source_;
  std::unique_ptr<void, int (*)(void*)> archive_;
  std::vector<std::string> names_;
  std::vector<std::uint64_t> offsets_;
};

}  // namespace hf
