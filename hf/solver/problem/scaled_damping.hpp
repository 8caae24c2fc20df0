#pragma once

#include "hf/solver/linear/archive.hpp"
#include "hf/solver/objective/linearization.hpp"

namespace hf {

/// Damps each parameter in proportion to its entry on the curvature's diagonal, so that its unit does not
/// matter. This is Marquardt's scaling, with the running maximum of More, "The Levenberg-Marquardt algorithm:
/// implementation and theory" (1978), which keeps a parameter from running off to where it has no effect.
class ScaledDamping final : public DampingMetric {
 public:
  ScaledDamping(Backend& backend, Index size);

  /// Comes after each linearisation.
  void follow(std::vector<double> diagonal);
  /// Of damping * D.
  const Tensor& diagonal() const { return damping_; }

  void set_damping(double damping) override { backend_.run(op::Scale{scales_, damping_, damping}); }
  double squared_length(const Tensor& vector) override;
  bool replaces_identity() const override { return true; }
  bool refresh() override;
  void archive(const Archive& state) override;

 private:
  Backend& backend_;
  std::vector<double> present_, largest_;
  Buffer scales_, damping_;
};

}  // namespace hf
