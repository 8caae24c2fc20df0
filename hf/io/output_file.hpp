#pragma once

#include <filesystem>
#include <string_view>

namespace hf {

/// Replaces the file in one step, so that a crash or a full disk leaves the old one as it was.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Throws InputError if `write_file` could not even begin. It leaves nothing behind.
void require_writable(const std::filesystem::path& path);

}  // namespace hf
