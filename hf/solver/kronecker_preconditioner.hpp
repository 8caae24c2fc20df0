#pragma once

#include "hf/solver/approximate_inverse.hpp"
#include "hf/solver/kronecker_factor.hpp"
#include "hf/solver/objective.hpp"

namespace hf {

/// Takes the curvature of each weight matrix, with its bias as one more column, to be the Kronecker product
/// of the second moments A of its inputs and S of its deltas. Then M^-1 V = (S + s I)^-1 V (A + a I)^-1, with
/// s a = shift (Martens and Grosse, "Optimizing neural networks with Kronecker-factored approximate
/// curvature", ICML 2015). The steps of a sequence count as independent.
class KroneckerPreconditioner final : public ApproximateInverse {
 public:
  /// Beyond this many moments, a factor is no larger than its matrix, so memory is linear in the parameters.
  static constexpr Index least_budget = Index{1} << 21;

  /// The moments are estimated on that many cases at a time.
  KroneckerPreconditioner(Backend& backend, Objective& objective, const Tensor& parameters, Index cases,
                          std::uint64_t seed);

  void prepare(Index update, double shift) override;
  void forget() override { refreshed_ = {}; }
  void archive(const Archive& state) override;
  void apply(const Tensor& vector, const Tensor& product) override;

 private:
  struct Part {
    WeightMatrix matrix;
    KroneckerFactor inputs, deltas;
    Buffer joined;  ///< [ W | b ], padded as the factors are.
    Buffer room;    ///< Like `joined`.
  };

  struct Refresh {
    Index update = 0;
    double shift = 0;
  };

  void blend_sample(Index update, double kept);
  Tensor padded(const Tensor& rows, const KroneckerFactor& factor, bool append_ones);
  void invert(double shift);
  bool try_to_invert(double shift, double least_share);
  void apply_to(const Part& part, const Tensor& vector, const Tensor& product);

  Backend& backend_;
  Tensor parameters_;
  Index cases_;
  std::uint64_t seed_;
  std::unique_ptr<CurvatureSampler> sampler_;
  Vectors vectors_;
  std::vector<Part> parts_;
  Buffer sample_room_;
  std::optional<Refresh> refreshed_;
};

}  // namespace hf
