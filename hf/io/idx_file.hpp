#pragma once

#include <filesystem>

#include "hf/core/matrix.hpp"

namespace hf {

/// Reads an array in MNIST's IDX format, plain or gzip. Its first dimension becomes the rows, and the others
/// together the columns. Values are not scaled.
Matrix read_idx(const std::filesystem::path& path);

}  // namespace hf
