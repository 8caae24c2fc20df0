#pragma once

// Hessian-free updates, one at a time, for a program that owns its parameters, its batches and its loop.

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "hf/api/architecture.hpp"
#include "hf/api/backend_handle.hpp"
#include "hf/api/dataset.hpp"
#include "hf/api/options.hpp"

namespace hf {

/// Where the W and the optional b of a map x -> W x + b lie among the parameters. W is stored row by row.
struct LinearMap {
  Index first = 0;
  Index rows = 0, cols = 0;
  std::optional<Index> bias_first{};
};

/// What a linear map saw in one pass back from random signs s, with a row for each time that it was used.
struct MapSample {
  ConstView inputs{};  ///< x
  /// The derivative of s' H^(1/2) y by W x + b, where H is the loss's Hessian by the model's outputs y.
  ConstView deltas{};
};

/// The loss on one batch, as functions of the parameters x. G is its Gauss-Newton matrix, or any other
/// positive semidefinite matrix near its Hessian. Give one of these sets:
///
/// - `residuals` and `jacobian`, for the exact step with geodesic acceleration;
/// - `loss`, `gradient` and `jacobian`, for the exact step;
/// - `loss`, `gradient` and `curvature_product`, for conjugate gradients, and if you can `sample` too.
///
/// Every view is in the backend's memory, and each vector is one row. On a GPU, queue your work on the
/// backend's stream. With a Jacobian the views are f64, and otherwise they have the parameters' type. A
/// function must write every element of its result. A step begins with the residuals or the gradient, and
/// then the Jacobian, at the parameters that it was given, and asks for no Jacobian or gradient elsewhere.
struct StepProblem {
  /// Optional: the size of a batch whose loss is a mean. A smaller batch then gets more damping.
  Index cases = 0;

  std::function<double(ConstView x)> loss{};
  /// Returns the loss too. The products and the sample that follow are for this x.
  std::function<double(ConstView x, View gradient)> gradient{};
  /// G v
  std::function<void(ConstView vector, View product)> curvature_product{};

  /// Of the Jacobian, and so the number of residuals.
  Index rows = 0;
  /// The loss is half the sum of their squares.
  std::function<void(ConstView x, View residuals)> residuals{};
  /// Writes a J for which G = J'J. That of the residuals is one.
  std::function<void(ConstView x, View jacobian)> jacobian{};

  /// Those that get Kronecker factors. They must not overlap.
  std::vector<LinearMap> maps{};
  /// Returns a sample for each map, whose views must last until the step ends. It also writes an estimate of
  /// G's diagonal, which preconditions all other parameters.
  std::function<std::vector<MapSample>(View diagonal)> sample{};
};

struct StepperOptions {
  /// Half of this, times the squared norm of all parameters, is added to the loss.
  double weight_decay = 0;
  DampingOptions damping{};  ///< `is_scaled` is off by default, and applies to problems with a Jacobian.
  CgOptions cg{};
};

/// A matrix of f32 or f64 on the host, without padding between its rows.
struct SavedArray {
  DType dtype = DType::f64;
  Index rows = 0, cols = 0;
  std::string bytes{};

  bool operator==(const SavedArray&) const = default;
};

/// Its names and shapes are part of the format of files.
using SavedState = std::map<std::string, SavedArray>;

class StepperState;

/// Keeps the damping and the preconditioner from one update to the next. The batch may be another each time.
/// A step then only lowers the damping if it also helps on the batch after its own.
class Stepper {
 public:
  explicit Stepper(const BackendHandle& backend, const StepperOptions& options = {});
  Stepper(Stepper&& other) noexcept;
  Stepper& operator=(Stepper&& other) noexcept;
  ~Stepper();

  /// Makes one update of the parameters, which are a vector of f32 or f64 on the host or the GPU. They change
  /// only if that lowers the loss, and not if a function throws. Throws InputError if the loss or its
  /// gradient is not finite.
  Update step(View parameters, const StepProblem& problem);
  /// The same for a net, on the library's own kernels. Its parameters are in the order of
  /// Network::parameters.
  Update step(View parameters, const Architecture& architecture, const Dataset& batch);

  SavedState save() const;
  /// The next steps go on exactly as those after `save` did. For another kind of problem, they keep the
  /// damping.
  void restore(SavedState saved);

 private:
  StepperState& state() const;

  std::unique_ptr<StepperState> state_;
};

}  // namespace hf
