#pragma once

#include "hf/net/batch.hpp"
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
  Sample sample_;
  Trace trace_;
  Derivatives derivatives_;
  Buffer linearized_, column_;
};

}  // namespace hf
