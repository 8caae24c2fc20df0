#pragma once

#include <filesystem>
#include <iosfwd>
#include <optional>

#include "hf/api/model.hpp"

namespace hf {

/// What is left out follows from the file's first lines.
struct ReadOptions {
  /// Whether the first row holds names. Default: it does if it has text where the other rows have numbers.
  std::optional<bool> header{};
  std::optional<char> separator{};     ///< A space stands for any run of spaces and tabs.
  std::optional<char> decimal_mark{};  ///< '.' or ','
  Index skipped_lines = 0;             ///< At the start.
  /// Of an .npz file: the arrays that make the table, side by side. Default: all.
  std::vector<std::string> arrays{};
  /// A second file with a row for each row, such as MNIST's labels. Its columns come last, and are the
  /// default targets.
  std::optional<std::filesystem::path> labels{};
  /// Whether a plain .npy file of numbers is memory-mapped, and read as it is used. It must then not change
  /// while the table lives. Default: if its numbers would take an eighth of the machine's memory.
  std::optional<bool> maps{};
  /// Of text without a byte-order mark, and of byte strings in arrays: any that iconv knows, such as
  /// "windows-1252". Bytes that do not fit it are an error.
  std::string encoding = "UTF-8";
};

/// Reads delimited text, .npy, .npz or IDX, plain or gzip, whatever the file's name. "-" is standard input.
/// Throws an InputError that names the place and the cause.
Table read_table(const std::filesystem::path& path, const ReadOptions& options = {});

/// As read_table. Where a few rows do not tell a header or a decimal mark, the model's training table does.
Table read_table_for(const Model& model, const std::filesystem::path& path, const ReadOptions& options = {});

/// Writes CSV with a header, and numbers that read back exactly. Text that a spreadsheet would take for a
/// formula gets an apostrophe in front, which read_table takes off. Each of the table's `empty_rows` is
/// written too.
void write_table(const Table& table, std::ostream& out);

}  // namespace hf
