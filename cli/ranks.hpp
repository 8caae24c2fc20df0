#pragma once

#include "hf/hf.hpp"

namespace hf::cli {

/// The ranks that mpirun or its like has started, or else this process alone. Only rank 0 keeps its standard
/// output.
class Ranks : Immovable {
 public:
  /// Waits for the others, since a launcher may end them all as soon as one has gone.
  ~Ranks();

  /// Whether the program was built with MPI.
  static bool are_possible();

  /// Until this is called, it is alone.
  const Group& join();
  bool is_first() const { return group_.rank() == 0; }

 private:
  Group group_;
};

}  // namespace hf::cli
