#pragma once

// The description in a model file's metadata. docs/model-file.md specifies it.

#include <optional>
#include <string>

#include "hf/io/model_file.hpp"
#include "hf/model/preprocessing.hpp"

namespace hf {

struct ModelDescription {
  Architecture architecture;
  DType dtype = DType::f32;
  std::optional<Preprocessing> preprocessing;
};

std::string to_json(const ModelDescription& description);

/// Throws InputError or nlohmann::json::exception unless the description is whole and fits together.
ModelDescription parse_description(const std::string& json, const CustomParts& parts);

}  // namespace hf
