#pragma once

// As much of the ZIP format as NumPy writes: stored and deflated entries, with 64-bit sizes. zlib, which the
// library needs anyway, does the inflating.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hf {

struct ZipEntry {
  std::string name;
  std::string_view stored;
  bool is_deflated = false;
  std::uint64_t size = 0;
  std::uint32_t crc = 0;
};

// Both check every size before they allocate, and throw an InputError that starts with `source`.

std::vector<ZipEntry> list_zip(std::string_view archive, const std::string& source);
/// The entry's bytes, in the archive or else in `room`.
std::string_view unzip(const ZipEntry& entry, std::string& room, const std::string& source);

}  // namespace hf
