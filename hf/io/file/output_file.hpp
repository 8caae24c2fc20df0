#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace hf {

/// Replaces the file in one step, so that a crash or a full disk leaves the old one as it was. A link stays,
/// and leads to the new file. A stream, such as /dev/stdout, is written to, wherever it has been redirected.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Throws InputError if `write_file` could not even begin, or would replace anything but an empty file or one
/// whose first bytes pass the test. `kind` is such as "a model". Returns the file that the path leads to.
std::filesystem::path require_replaceable(const std::filesystem::path& path, std::string_view kind,
                                          const std::function<bool(std::string_view)>& is_of_kind);

}  // namespace hf
