#pragma once

#include "tests/support/testing.hpp"

namespace hf::test {

/// The ranks that mpirun has started this program on, or null.
const Group* launched_group();

/// Runs the body on each of mpirun's ranks or, without it, on one, two and three threads that stand in for
/// them.
void on_ranks(const std::function<void(const Group&)>& body);

/// With one thread, as the ranks' are.
inline BackendHandle backend_of(const Group& group) {
  return make_backend({.device = device(), .threads = 1, .graphs = graphs_are_allowed(), .log = {}}, group);
}

/// A rank's cases. The shards are unequal, and of three ranks the first has none.
Dataset shard_of(const Dataset& data, const Group& group);

}  // namespace hf::test
