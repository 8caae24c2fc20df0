#pragma once

#include "hf/net/loss_head.hpp"
#include "hf/solver/curvature_sample.hpp"

namespace hf {

/// Takes some of a batch's cases through the net and back, layer by layer, and keeps what each layer saw.
class NetworkSampler final : public CurvatureSampler {
 public:
  NetworkSampler(Backend& backend, const Layout& layout, const Batch& batch, Index cases, Index truncation);

  std::vector<MatrixSample> draw(const Tensor& parameters, std::uint64_t seed, Index update) override;

 private:
  Backend& backend_;
  const Layout& layout_;
  Index truncation_;
  Sample sample_;
  Trace trace_;
  Rooms derivatives_;
  LossHead head_;
  std::vector<LossHessian> hessians_;
  Buffer room_;  ///< For any term's outputs.
};

}  // namespace hf
