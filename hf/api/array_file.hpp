#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "hf/api/matrix.hpp"

namespace hf {

/// Reads an array of numbers from .npy, .npz or MNIST's IDX, plain or gzip. Its first dimension becomes the
/// rows, and the others together the columns. Values are not scaled. `name` chooses among an .npz file's
/// arrays.
Matrix read_array(const std::filesystem::path& path, const std::string& name = {});

/// An array that stays in its file, which must not change meanwhile.
struct MappedArray {
  ConstView view;
  std::shared_ptr<const void> owner;  ///< The view is good while a copy of this lives.
};

/// As read_array for a plain .npy file, which may be larger than the machine's memory: it is read as it is
/// used.
MappedArray map_array(const std::filesystem::path& path);

}  // namespace hf
