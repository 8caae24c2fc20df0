#pragma once

#include "hf/net/evaluator.hpp"
#include "hf/net/gauss_newton.hpp"
#include "hf/solver/objective.hpp"

namespace hf {

/// A net's loss on its data, as the optimizer sees it. The layout and the batches must outlive it.
class NetworkObjective final : public Objective {
 public:
  /// `validation` may be null. Of the options, it uses the batch and chunk sizes, and those for recurrent
  /// nets.
  NetworkObjective(Backend& backend, const Layout& layout, const Batch& training, const Batch* validation,
                   const TrainOptions& options);

  bool has_validation() const override { return validation_ != nullptr; }
  bool samples_gradient() const override { return !gradient_cases_.is_whole(); }
  void choose_batches(std::uint64_t seed, Index update) override;
  double loss(Cases cases, const Tensor& parameters) override;
  double gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) override;
  void linearize(const Tensor& parameters) override { curvature_.linearize(parameters); }
  LinearOperator& curvature() override { return curvature_; }
  void set_damping(double damping) override;
  double own_damping_form(const Tensor& vector) override;

 private:
  const Batch& training_;
  const Batch* validation_;
  Sample gradient_cases_;
  Sample curvature_cases_;
  Evaluator evaluator_;
  GaussNewton curvature_;
  double structural_damping_;
};

}  // namespace hf
