#pragma once

#include <string>
#include <vector>

#include "hf/model/preprocessing.hpp"
#include "hf/table/table_data.hpp"

namespace hf {

/// What a training table asks for.
struct Task {
  Preprocessing preprocessing;
  Loss loss;
  bool leaves_net_open = false;    ///< Whether no option asks for a certain net.
  std::vector<std::string> notes;  ///< Choices that the user should know of.
};

/// Chooses the columns, the loss, the classes and the scales. Throws InputError where it would have to guess.
Task infer_task(const TableData& table, const ModelOptions& options);

}  // namespace hf
