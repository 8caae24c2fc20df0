#pragma once

#include "hf/io/sample.hpp"
#include "hf/model/preprocessing.hpp"

namespace hf {

/// Whether the first of the records holds names. `model` is the one that the table is read for, or null.
/// Throws InputError if the record could as well be a row with a slip in it.
bool starts_with_header(Records records, const std::string& source, const Preprocessing* model);

}  // namespace hf
