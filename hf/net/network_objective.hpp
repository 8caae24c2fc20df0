#pragma once

#include "hf/net/case_set.hpp"
#include "hf/net/dataset.hpp"
#include "hf/solver/objective.hpp"
#include "hf/solver/options.hpp"

namespace hf {

/// A net's loss on all ranks' data, as the optimizer sees it. The layout and the cases must outlive it, and
/// `validation` may be null. Of the options, it uses the batch and chunk sizes, and those for recurrent nets.
std::unique_ptr<Objective> make_objective(const Layout& layout, const CaseSet& training,
                                          const CaseSet* validation, const MemoryPlan& plan,
                                          const TrainOptions& options);

/// Those of a solver with those options on that data. Every rank of its group calls this.
MemoryPlan::Needs solver_needs(const Layout& layout, const Dataset& data, const TrainOptions& options);

}  // namespace hf
