#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "hf/api/model_file.hpp"
#include "hf/model/error_bars.hpp"

namespace hf {

using Json = nlohmann::ordered_json;

Json to_json(const Architecture& architecture);

/// Throws an InputError that names each custom part which is not among `parts`.
Architecture parse_architecture(const Json& json, const CustomParts& parts);

// The description in a model file's metadata. docs/model-file.md specifies it.

struct ModelDescription {
  Architecture architecture;
  DType dtype = DType::f32;
  std::optional<Preprocessing> preprocessing;
  std::optional<ErrorBars> error_bars{};  ///< Their whitener is a tensor, and no part of the JSON.
  bool is_placeholder = false;
};

std::string to_json(const ModelDescription& description);

/// Throws InputError or nlohmann::json::exception unless the description is whole and fits together.
ModelDescription parse_description(const std::string& json, const CustomParts& parts);

}  // namespace hf
