#pragma once

// A user's own parts, one of each form.

#include <cmath>

#include "hf/hf.hpp"

namespace hf::test {

/// x + sin(x)^2
inline Activation snake() {
  return custom_activation("snake", [](double x) {
    return ActivationValue{x + std::pow(std::sin(x), 2), 1 + std::sin(2 * x), 2 * std::cos(2 * x)};
  });
}

/// Each unit is gated by the next, so its Jacobian is not symmetric.
inline Activation gated_ring() {
  return custom_activation("ring",
                           [](std::span<const double> sums, std::span<double> outputs, Matrix& jacobian) {
                             const Index width = std::ssize(sums);
                             for (Index k = 0; k < width; ++k) {
                               const Index next = (k + 1) % width;
                               outputs[k] = std::tanh(sums[k]) * std::cos(sums[next]);
                               jacobian(k, k) += (1 - std::pow(std::tanh(sums[k]), 2)) * std::cos(sums[next]);
                               jacobian(k, next) -= std::tanh(sums[k]) * std::sin(sums[next]);
                             }
                           });
}

/// log(1 + error^2), whose curvature is negative beyond an error of 1.
inline Loss cauchy_loss() {
  return custom_loss("cauchy", [](double output, double target) {
    const double error = output - target, spread = 1 + error * error;
    return LossValue{std::log(spread), 2 * error / spread, 2 * (1 - error * error) / (spread * spread)};
  });
}

/// log(1 + |errors|^2), over the targets that are there. Its Hessian is full, and often indefinite.
inline Loss radial_loss() {
  return custom_loss("radial", [](std::span<const double> outputs, std::span<const double> targets,
                                  std::span<double> gradient, Matrix& curvature) {
    const Index width = std::ssize(outputs);
    double spread = 1;
    for (Index k = 0; k < width; ++k) {
      gradient[k] = std::isnan(targets[k]) ? 0 : outputs[k] - targets[k];
      spread += gradient[k] * gradient[k];
    }
    for (double& element : gradient) element *= 2 / spread;
    for (Index i = 0; i < width; ++i) {
      for (Index j = 0; j < width; ++j)
        curvature(i, j) = (i == j && !std::isnan(targets[i]) ? 2 / spread : 0) - gradient[i] * gradient[j];
    }
    return std::log(spread);
  });
}

/// Nonlinear in both its states and its controls, and it uses its step and any given columns.
inline Plant tangled_plant(Index states, Index hidden) {
  const auto advance = [states](const PlantStep& at) {
    const double offset = 0.1 * static_cast<double>(at.step) + (at.given.empty() ? 0 : at.given.back());
    for (Index k = 0; k < states; ++k) {
      const Index other = (k + 1) % states, control = k % std::ssize(at.controls);
      const double angle = at.state[other] + at.controls[control] + offset;
      at.next[k] = 0.5 * at.state[k] + 0.4 * std::sin(angle);
      at.by_state(k, k) += 0.5;
      at.by_state(k, other) += 0.4 * std::cos(angle);
      at.by_controls(k, control) = 0.4 * std::cos(angle);
    }
  };
  return {states, advance, hidden};
}

}  // namespace hf::test
