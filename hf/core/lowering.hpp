#pragma once

#include "hf/core/op.hpp"

namespace hf {

class Backend;

/// Whether the operation is a fusion of simpler ones.
bool is_composite(const Op& op);

/// Runs a composite as primitives. This is its specification, its fallback on a backend that does not fuse
/// it, and the cross-check's oracle.
void lower(Backend& backend, const Op& op);

/// The elements of `room` with which the lowering allocates nothing. 0 for an operation without one.
Index room_for_lowering(const Op& op);

}  // namespace hf
