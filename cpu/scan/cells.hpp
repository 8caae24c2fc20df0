#pragma once

#include <functional>

#include "hf/core/ops/recurrent_ops.hpp"

namespace hf::cpu {

/// Takes one case through one step: `advance(the case, its row, the step, its products)`.
template <class T>
using Advance = std::function<void(Index, Index, Index, const T*)>;

/// The cells must outlive the result, which any thread may call.
template <class T>
Advance<T> advance_for(const op::Cells& cells);

}  // namespace hf::cpu
