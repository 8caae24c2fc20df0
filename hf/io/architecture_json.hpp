#pragma once

#include <nlohmann/json.hpp>

#include "hf/io/model_file.hpp"

namespace hf {

using Json = nlohmann::ordered_json;

Json to_json(const Architecture& architecture);

/// Throws an InputError that names each custom part which is not among `parts`.
Architecture parse_architecture(const Json& json, const CustomParts& parts);

}  // namespace hf
