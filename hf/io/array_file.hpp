#pragma once

#include <filesystem>
#include <string>

#include "hf/core/matrix.hpp"

namespace hf {

/// Reads an array of numbers from .npy, .npz or MNIST's IDX, plain or gzip. Its first dimension becomes the
/// rows, and the others together the columns. Values are not scaled. `name` chooses among an .npz file's
/// arrays.
Matrix read_array(const std::filesystem::path& path, const std::string& name = {});

}  // namespace hf
