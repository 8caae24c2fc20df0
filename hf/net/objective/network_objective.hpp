#pragma once

#include "hf/api/dataset.hpp"
#include "hf/api/options.hpp"
#include "hf/net/data/case_set.hpp"
#include "hf/net/sweep/loss_head.hpp"
#include "hf/solver/objective/linearization.hpp"
#include "hf/solver/objective/objective.hpp"

namespace hf {

/// A net's loss on all ranks' data, as the optimizer sees it. The layout and the cases must outlive it, and
/// `validation` may be null. Of the options, it uses the batch and chunk sizes, and those for recurrent nets.
std::unique_ptr<Objective> make_objective(const Layout& layout, const CaseSet& training,
                                          const CaseSet* validation, const MemoryPlan& plan,
                                          const TrainOptions& options);

/// Those of a solver with those options on that data. Every rank of its group calls this.
MemoryPlan::Needs solver_needs(const Layout& layout, const Dataset& data, const TrainOptions& options);

/// Takes rows through the net, and random signs back, layer by layer, and keeps what each layer saw.
class RandomSweep {
 public:
  /// For up to that many rows.
  RandomSweep(Backend& backend, const Layout& layout, Index rows, Index steps, Index truncation);

  /// As LayerSampler::draw. A row's signs follow from `random` and its number, counted from `first_row`.
  std::vector<MatrixSample> run(const Tensor& parameters, const Rows& rows, Index first_row, Random random);

 private:
  Backend& backend_;
  const Layout& layout_;
  Index truncation_;
  Trace trace_;
  ActivationBuffers derivatives_;
  LossHead head_;
  std::vector<LossHessian> hessians_;
  Buffer scratch_;  ///< For any term's outputs.
};

/// Every rank gets the whole sample, and so makes the same preconditioner.
class NetworkSampler final : public LayerSampler {
 public:
  NetworkSampler(const Layout& layout, const CaseSet& source, Index cases, Index truncation);

  std::vector<MatrixSample> draw(const Tensor& parameters, std::uint64_t seed, Index update) override;

 private:
  const CaseSet& source_;
  Batch sample_;
  RandomSweep sweep_;
};

}  // namespace hf
