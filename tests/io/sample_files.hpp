#pragma once

// Small files in each format, built from their specifications.

#include <sstream>

#include <zlib.h>

#include "tests/support/testing.hpp"

namespace hf::test {

inline std::string little_endian(std::uint64_t value, int bytes) {
  std::string text;
  for (; bytes > 0; --bytes, value >>= 8) text += static_cast<char>(value & 255);
  return text;
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

inline std::string npy_bytes(const std::string& type, const std::string& shape, const std::string& data,
                             bool is_fortran = false) {
  const std::string header = "{'descr': " + type + ", 'fortran_order': " + (is_fortran ? "True" : "False") +
                             ", 'shape': " + shape + ", }\n";
  return std::string("\x93NUMPY\1\0", 8) + little_endian(header.size(), 2) + header + data;
}

inline std::string zip_bytes(const std::vector<std::pair<std::string, std::string>>& entries) {
  std::string stored, listed;
  for (const auto& [name, bytes] : entries) {
    const std::string sizes =
        little_endian(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()), 4) +
        little_endian(bytes.size(), 4) + little_endian(bytes.size(), 4) + little_endian(name.size(), 4);
    listed +=
        "PK\1\2" + std::string(12, 0) + sizes + std::string(10, 0) + little_endian(stored.size(), 4) + name;
    stored += "PK\3\4" + std::string(10, 0) + sizes + name + bytes;
  }
  return stored + listed + "PK\5\6" + std::string(4, 0) + little_endian(entries.size(), 2) +
         little_endian(entries.size(), 2) + little_endian(listed.size(), 4) + little_endian(stored.size(), 6);
}

inline std::string gzipped(const std::string& bytes) {
  const Folder folder;
  gzFile file = gzopen(folder.path("z").c_str(), "wb");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
  return folder.read("z");
}

/// Three rows of y = a + 2 b.
inline std::string small_npz(const std::string& suffix = {}) {
  return zip_bytes(
      {{"y" + suffix + ".npy", npy_bytes("'<f8'", "(3,)", bytes_of<double>({5, 11, 19}))},
       {"x" + suffix + ".npy", npy_bytes("'<i2'", "(3, 2)", bytes_of<std::int16_t>({1, 2, 3, 4, 5, 7}))}});
}

/// The table as it was understood, written out again.
inline std::string understood(const std::string& bytes, const ReadOptions& options = {}) {
  std::ostringstream out;
  write_table(read_table(Folder().write("t.csv", bytes), options), out);
  return out.str();
}

}  // namespace hf::test
