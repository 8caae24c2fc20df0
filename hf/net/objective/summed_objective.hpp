#pragma once

#include "hf/net/data/case_set.hpp"
#include "hf/solver/objective/objective.hpp"

namespace hf {

/// As make_objective, for the sum of the mean losses on several sets of cases. A set is padded to one length,
/// so sequences of very unlike lengths cost far less as a set for each. The first set should have the most
/// rows: it gives the sizes of the batches, and the preconditioner's samples.
std::unique_ptr<Objective> make_summed_objective(const Layout& layout,
                                                 const std::vector<const CaseSet*>& training,
                                                 const std::vector<const CaseSet*>& validation,
                                                 const MemoryPlan& plan, const TrainOptions& options);

}  // namespace hf
