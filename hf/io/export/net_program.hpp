#pragma once

#include "hf/api/network.hpp"
#include "hf/io/export/vector_program.hpp"

namespace hf {

struct NetStep {
  Slots predictions, next_state;
};

/// One step of Network::advance. Throws InputError for an activation of the user's own.
NetStep step_of_net(const Network& network, Slots inputs, Slots state);

}  // namespace hf
