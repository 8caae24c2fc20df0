#pragma once

// Times how soon training reaches some errors, for hfopt and a peer, as medians over seeds. Measuring the
// error is left out of the clock.

#include <functional>

#include "bench/bench.hpp"

namespace hf::bench {

struct Race {
  std::function<Network(std::uint64_t seed)> make_network;
  ConstView inputs, targets;
  std::function<double(const Network&)> error;  ///< The one that the goals are for.
  std::function<double(const Network&)> other_error;
  std::string error_name, other_error_name;
  std::vector<double> goals;  ///< Falling.
  double seconds = 0;
  double weight_decay = 0;
  /// In bench/peers, if there is a peer. It is also passed `--runs`, `--seconds` and `--goals`, and prints
  /// rows like hfopt's.
  std::string peer_script{};
  std::vector<std::string> peer_arguments{};
};

/// The settings replace the race's goals, seconds and weight decay.
Results run_race(Race race, const Settings& settings);

}  // namespace hf::bench
