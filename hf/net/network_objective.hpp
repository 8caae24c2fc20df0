#pragma once

#include "hf/net/evaluator.hpp"
#include "hf/net/gauss_newton.hpp"
#include "hf/solver/objective.hpp"

namespace hf {

Index default_curvature_batch(Index gradient_cases, Index steps, Method method);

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
  void linearize(const Tensor& parameters) override { curvature_->matrix.linearize(parameters); }
  LinearOperator& curvature() override { return curvature_->matrix; }
  bool can_grow_curvature_batch() const override;
  void grow_curvature_batch() override;
  void set_damping(double damping) override;
  double own_damping_form(const Tensor& vector) override;
  ProblemShape shape() const override;
  std::unique_ptr<CurvatureSampler> make_sampler(Index cases) override;
  double equivalent_squared_loss(const Tensor& parameters, double loss) override;
  Index training_cases() const override { return training_.cases(); }
  std::unique_ptr<Objective> in_minibatches(Index cases) override;

 private:
  struct CurvatureBatch {
    CurvatureBatch(const NetworkObjective& owner, Index case_count);

    Sample cases;
    GaussNewton matrix;
  };

  Backend& backend_;
  const Layout& layout_;
  const Batch& training_;
  const Batch* validation_;
  TrainOptions options_;
  Sample gradient_cases_;
  Evaluator evaluator_;
  std::unique_ptr<CurvatureBatch> curvature_;
};

}  // namespace hf
