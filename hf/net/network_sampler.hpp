#pragma once

#include "hf/net/case_set.hpp"
#include "hf/net/loss_head.hpp"
#include "hf/solver/curvature_sample.hpp"

namespace hf {

/// Takes rows through the net, and random signs back, layer by layer, and keeps what each layer saw.
class RandomSweep {
 public:
  /// For up to that many rows.
  RandomSweep(Backend& backend, const Layout& layout, Index rows, Index steps, Index truncation);

  /// As CurvatureSampler::draw. A row's signs follow from `random` and its number, counted from `first_row`.
  std::vector<MatrixSample> run(const Tensor& parameters, const Rows& rows, Index first_row, Random random);

 private:
  Backend& backend_;
  const Layout& layout_;
  Index truncation_;
  Trace trace_;
  Rooms derivatives_;
  LossHead head_;
  std::vector<LossHessian> hessians_;
  Buffer room_;  ///< For any term's outputs.
};

/// Every rank gets the whole sample, and so makes the same preconditioner.
class NetworkSampler final : public CurvatureSampler {
 public:
  NetworkSampler(const Layout& layout, const CaseSet& source, Index cases, Index truncation);

  std::vector<MatrixSample> draw(const Tensor& parameters, std::uint64_t seed, Index update) override;

 private:
  const CaseSet& source_;
  Batch sample_;
  RandomSweep sweep_;
};

}  // namespace hf
