#pragma once

#include "hf/core/team.hpp"
#include "hf/solver/objective.hpp"

namespace hf {

/// Data parallelism: the sum of each rank's part of a problem. A part's means are over the cases of all
/// ranks, and its shape, batches and samplers are of them too. Every rank then gets the same bits, and runs
/// the same optimizer on them. A rank that is alone gets its part back.
std::unique_ptr<Objective> share(std::unique_ptr<Objective> part, Backend& backend, Team& team);

/// Throws InputError if their norms differ. Each rank would otherwise get a mixture of several nets' results,
/// and nothing would show it.
void require_same_weights(Team& team, Backend& backend, const Tensor& parameters);

}  // namespace hf
