#pragma once

#include <memory>
#include <string_view>

#include "hf/core/backend/backend.hpp"

namespace hf {

/// The output element that is furthest from the reference, measured against its own tolerance.
struct Deviation {
  std::string_view operand;
  Index row = 0;
  Index col = 0;
  double got = 0;
  double expected = 0;
  double tolerance = 0;
  double share = 0;  ///< The error over the tolerance. Above 1 is a mismatch.
};

/// Runs any operation on `subject`, and on f64 copies of its operands on `reference`, whose memory is the
/// host's. Operands that overlap on the subject get separate copies, which is the result they must match.
Deviation run_and_compare(Op op, Backend& subject, const std::shared_ptr<Backend>& reference);

}  // namespace hf
