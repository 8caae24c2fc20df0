#pragma once

// A recurrent model's clock, baselines and integrators, as entries of its preprocessing's object.

#include "hf/io/model/model_json.hpp"

namespace hf {

void add_timing(const Preprocessing& preprocessing, Json& stored);
void parse_timing(const Json& stored, Preprocessing& preprocessing);

}  // namespace hf
