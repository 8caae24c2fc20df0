#pragma once

#include "hf/api/options.hpp"
#include "hf/net/data/case_reader.hpp"
#include "hf/net/data/case_set.hpp"
#include "hf/solver/objective/objective.hpp"

namespace hf {

/// A net's loss on all ranks' data, as the optimizer sees it. The layout and the cases must outlive it, and
/// `validation` may be null. Of the options, it uses the batch and chunk sizes, and those for recurrent nets.
std::unique_ptr<Objective> make_objective(const Layout& layout, const CaseSet& training,
                                          const CaseSet* validation, const MemoryPlan& plan,
                                          const TrainOptions& options);

/// The memory that the solver needs for this data and these options. Every rank of its group calls this.
MemoryPlan::Needs solver_needs(const Layout& layout, const CaseSource& source, const TrainOptions& options);

}  // namespace hf
