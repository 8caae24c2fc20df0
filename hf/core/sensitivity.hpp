#pragma once

// What rounding can do to a long chain of sums, found by running it again on the reference.

#include <memory>
#include <vector>

#include "hf/core/host_copy.hpp"

namespace hf {

/// For each operand and each of its columns: how far the output moves when every input is jittered by a
/// relative amount, over that amount. It is the largest move in the whole operand or, in a vector of
/// parameters, in that layer. A softmax's probabilities are jittered by `share_of_probabilities` of the
/// amount.
std::vector<std::vector<double>> measure_sensitivity(const HostCopy& before, const HostCopy& after,
                                                     Backend& reference, double share_of_probabilities);

/// A bound on the numbers that arise inside the operation.
double largest_intermediate(const HostCopy& before, const std::shared_ptr<Backend>& reference);

}  // namespace hf
