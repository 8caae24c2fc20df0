#pragma once

// Lower bounds on memory, so that a job which cannot fit is refused at once, and not killed later.

#include "hf/net/layout.hpp"

namespace hf {

/// Both throw an InputError with the sizes and a remedy.
void require_room_for_net(const Backend& backend, const Layout& layout);
void require_room_to_train(const Backend& backend, const Layout& layout, const TrainOptions& options);

}  // namespace hf
