#pragma once

#include <cstdint>
#include <memory>

#include "hf/solver/approximate_inverse.hpp"
#include "hf/solver/curvature_sample.hpp"

namespace hf {

enum class Cases { gradient_batch, training, validation };

/// Means over the cases, of sums over their targets.
struct Scatter {
  double squared_slopes = 0, curvatures = 0;  ///< Of the loss, with respect to the outputs.
  double weights = 0;

  /// A fit by any loss scatters as a least-squares fit would with a noise of E[loss'^2] / E[loss''], on that
  /// loss's scale. Unlike the loss itself, that stays bounded however far the outliers lie.
  double equivalent_squared_loss() const { return squared_slopes * weights / curvatures / 2; }
};

/// All that the optimizer knows of a problem. Parameters and gradients are one row in backend memory.
/// Entries that the objective does not use, such as padding, are zero, and it never writes anything else
/// there.
class Objective {
 public:
  Objective() = default;
  Objective(const Objective&) = delete;
  Objective& operator=(const Objective&) = delete;
  virtual ~Objective() = default;

  virtual bool has_validation() const = 0;

  /// Whether the gradient batch is a sample, so that a small gradient does not prove a minimum.
  virtual bool samples_gradient() const = 0;

  /// Makes a wish to stop, such as a clock's, the same for all who work on this problem together.
  virtual bool anyone_wishes(bool own) { return own; }

  /// Draws the gradient and curvature batches, which depend on nothing but the two arguments.
  virtual void choose_batches(std::uint64_t seed, Index update) = 0;

  virtual double loss(Cases cases, const Tensor& parameters) = 0;

  /// Returns the loss on the gradient batch. The optional `squares` gets the mean over cases of each case's
  /// squared gradient.
  virtual double gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) = 0;

  /// Makes `curvature()` the curvature at these parameters, on the curvature batch. They must stay as they
  /// are while it is used, and be the same tensor in every call.
  virtual void linearize(const Tensor& parameters) = 0;

  /// Positive semidefinite, and the same object until the curvature batch grows.
  virtual LinearOperator& curvature() = 0;

  virtual bool can_grow_curvature_batch() const { return false; }
  /// Ends the lives of `curvature()` and of any sampler's cases. The batches must then be chosen again.
  virtual void grow_curvature_batch() {}

  // An objective may damp more than the length of a step: `curvature()` then includes damping * D, for a
  // positive semidefinite D of its own.

  /// False if D takes the place of the identity. It must then be positive definite, and of the curvature's
  /// size.
  virtual bool damps_length() const { return true; }
  virtual void set_damping(double /*damping*/) {}
  /// D may remember other points, and so hold a parameter still. This makes it the present point's, and
  /// returns whether that changed much.
  virtual bool renew_own_damping() { return false; }
  /// vector' D vector
  virtual double own_damping_form(const Tensor& /*vector*/) { return 0; }

  /// For a sum of squared residuals r: writes -J' r'', where r'' is their second derivative along the step
  /// from the point of the last `linearize`. Returns false for any other loss.
  virtual bool pull_of_bend(const Tensor& /*step*/, const Tensor& /*pull*/) { return false; }

  // For the preconditioners.

  virtual ProblemShape shape() const { return {}; }
  /// Only asked of an objective whose shape has matrices. With more cases than there are, each comes several
  /// times.
  virtual std::unique_ptr<CurvatureSampler> make_sampler(Index /*cases*/) { return nullptr; }

  /// Only asked of an objective whose shape has one.
  virtual std::unique_ptr<ApproximateInverse> make_own_preconditioner() { return nullptr; }

  // For a tuned weight decay.

  /// On the gradient batch, if the loss is an error other than the squared one.
  virtual std::optional<Scatter> scatter(const Tensor& /*parameters*/) { return std::nullopt; }
  /// Adds to zeros a random vector whose covariance is the curvature. Only asked of an objective whose shape
  /// has matrices.
  virtual void draw_with_curvature(const Tensor& /*parameters*/, std::uint64_t /*seed*/,
                                   const Tensor& /*vector*/) {}

  // For first-order methods.

  virtual Index training_cases() const { return 1; }
  /// The same problem with that gradient batch, or null if it has no cases to choose from.
  virtual std::unique_ptr<Objective> in_minibatches(Index /*cases*/) { return nullptr; }
};

}  // namespace hf
