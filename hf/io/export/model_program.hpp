#pragma once

#include "hf/io/export/vector_program.hpp"
#include "hf/model/preprocessing.hpp"

namespace hf {

/// One row of a table, or one step of a series, from raw inputs to raw outputs. It computes what Encoder,
/// the net and predictions_from compute together.
///
/// The program's array begins with the inputs, the state and the targets. The state is the net's, then each
/// delayed input's past, then each running sum, and then the number of steps so far if anything needs it.
struct ModelProgram {
  Index inputs = 0, outputs = 0;
  Index targets = 0;  ///< Those that the model reads during its warm-up, or else none.
  std::vector<double> initial_state{};
  Index results = 0;  ///< Where the outputs lie, with the next state after them.
};

/// Appends the model to an empty program. Throws InputError if a part of it has no operations there.
ModelProgram write_program(const Preprocessing& preprocessing, const Network& network,
                           VectorProgram& program);

}  // namespace hf
