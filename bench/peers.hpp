#pragma once

#include "bench/bench.hpp"

namespace hf::bench {

/// Runs bench/peers/cg_iteration.py. Each call is a process of its own, so that a crash costs only one peer.
class Peers {
 public:
  /// Throws InputError if the script cannot be found.
  explicit Peers(const Settings& settings);

  /// The rows that the script printed, which are fewer than were asked for if it ended early.
  Results run(const std::string& peer) const;

 private:
  std::string program_, options_;
};

}  // namespace hf::bench
