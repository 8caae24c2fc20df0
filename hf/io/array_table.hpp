#pragma once

#include "hf/io/input_file.hpp"
#include "hf/model/table_data.hpp"

namespace hf {

enum class ArrayFormat { none, npy, npz, idx };

/// By the file's first bytes.
ArrayFormat array_format_of(InputFile& file);

/// The chosen arrays of an .npz file, or else all of a file's, side by side.
TableData read_array_table(InputFile& file, const std::vector<std::string>& chosen,
                           const std::string& encoding);

/// A table whose numbers stay in their .npy file, or nothing if it is not to be, or cannot be, mapped.
/// `is_wanted` is ReadOptions::maps.
std::optional<TableData> map_array_table(const std::filesystem::path& path, std::optional<bool> is_wanted);

}  // namespace hf
