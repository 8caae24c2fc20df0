#pragma once

// The safetensors container: the length of a JSON header as 8 little-endian bytes, that header, and then the
// tensors' elements, little-endian and row-major.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "hf/api/types.hpp"

namespace hf::safetensors {

struct Array {
  DType dtype = DType::f32;  ///< f32 or f64
  std::vector<Index> shape;
  std::string bytes;
};

struct Contents {
  std::map<std::string, std::string> metadata;
  std::map<std::string, Array> arrays;
};

std::string serialize(const Contents& contents);

/// By its first nine bytes.
bool is_start_of_file(std::string_view start);

/// Checks every size against the file's own. Throws InputError, or nlohmann::json::exception if the header is
/// not what the format says.
Contents parse(std::string_view file);

}  // namespace hf::safetensors
