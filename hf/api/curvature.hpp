#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "hf/api/dataset.hpp"
#include "hf/api/network.hpp"

namespace hf {

struct CurvatureSolveOptions {
  double tolerance =
      1e-6;  ///< For the residual's norm over the right-hand side's. An f32 net may not reach it.
  Index max_steps = 1000;
  Preconditioner preconditioner = Preconditioner::automatic;

  bool operator==(const CurvatureSolveOptions&) const = default;
};

struct CurvatureSolution {
  std::vector<double> x{};
  CgExit exit = CgExit::residual;  ///< Only `residual` claims the tolerance.
  double residual = 0;             ///< The one that was written, as the tolerance measures it.
  Index steps = 0;
};

/// The second derivatives of mean_loss on some data, at a net's present weights, without weight decay. It
/// keeps its own copy of both, and every row's activations if the memory budget allows. Vectors are in the
/// order of Network::parameters. Like its backend, it is for one thread at a time.
class Curvature {
 public:
  Curvature(const Network& network, const Dataset& data);
  Curvature(Curvature&& other) noexcept;
  Curvature& operator=(Curvature&& other) noexcept;
  ~Curvature();

  /// G v, with the positive semidefinite Gauss-Newton matrix that training uses.
  std::vector<double> gauss_newton_product(const std::vector<double>& vector) const;

  /// H v, with the exact Hessian. Throws InputError for a recurrent net, a closed loop, or a custom
  /// activation that gives no second derivative.
  std::vector<double> hessian_product(const std::vector<double>& vector) const;

  /// Solves (G + damping I) x = b by CG, for a damping above 0. Solves with one damping share their
  /// preconditioner. `on_step` is called before each step, and may throw to abandon the solve. It must not
  /// use this object. A GPU leaves it out if even `max_steps` would take no more than about a second.
  CurvatureSolution solve(const std::vector<double>& b, double damping,
                          const CurvatureSolveOptions& options = {},
                          const std::function<void()>& on_step = {}) const;

 private:
  class State;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace hf
