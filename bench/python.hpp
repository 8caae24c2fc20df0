#pragma once

#include "bench/bench.hpp"

namespace hf::bench {

/// One of the scripts in bench/peers. Each run is a process of its own, so that a crash costs only one peer.
class PythonScript {
 public:
  /// `--peer-script` replaces it. Throws InputError if it cannot be found.
  PythonScript(const Settings& settings, const std::string& name);

  /// The JSON objects that it printed, a line each, which are fewer than were asked for if it ended early.
  Results run(const std::vector<std::string>& arguments) const;

 private:
  std::string command_;
};

}  // namespace hf::bench
