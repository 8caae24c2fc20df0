#pragma once

#include "hf/net/loss.hpp"

namespace hf {

enum class LossKind { squared, softmax, logistic };

}  // namespace hf
