#pragma once

#include <filesystem>
#include <iosfwd>
#include <optional>

#include "hf/model/table.hpp"

namespace hf {

struct ReadOptions {
  /// Whether the first row holds names. Default: it does if it has text where the other rows have numbers.
  std::optional<bool> header{};
};

/// Reads cells separated by commas, semicolons, tabs or spaces, from a plain or gzip file.
/// Throws an InputError that names the line and the cause.
Table read_table(const std::filesystem::path& path, const ReadOptions& options = {});

/// Writes CSV with a header, and numbers that read back exactly.
void write_table(const Table& table, std::ostream& out);

}  // namespace hf
