#include "hf/solver/update/geodesic.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "hf/core/base/host_algebra.hpp"

namespace hf {
namespace {

/// Of the predicted fall. A step that gains it needs no more corrections.
constexpr double enough_share = 0.8;

}  // namespace

GeodesicCorrector::GeodesicCorrector(const Variables& variables, const QuadraticModel& model,
                                     const TrustRegion& region, const WeightDecay& decay,
                                     const LineSearch& search)
    : variables_(variables),
      model_(model),
      region_(region),
      decay_(decay),
      search_(search),
      trial_(variables.make_vector()),
      point_(variables.make_vector()),
      defect_(variables.make_vector()),
      corrections_(variables.backend, trial_.dtype, memory, trial_.cols),
      corrected_(Buffer::like(variables.backend, corrections_)),
      products_(memory, memory) {}

// Half the step bends a quarter as far, and still promises three quarters of the fall. A formula, whose
// damping is scaled, may have poles that such a step would jump, so it is left to the line search.
Candidate GeodesicCorrector::correct(const Candidate& plain, const Cost& before, double predicted_fall,
                                     StepSolver& solver, const Tensor& step) {
  if (!(predicted_fall > 0) || before.total - plain.cost.total > enough_share * predicted_fall ||
      std::isinf(plain.cost.total))
    return plain;
  for (const double share : {1.0, 0.5, 0.25}) {
    const Cost cost =
        follow(plain.iterate.x, share, before, share * (2 - share) * predicted_fall, solver, step);
    if (cost.total < before.total) return {{plain.iterate.step, plain.iterate.phi, step}, 1, cost};
    if (model_.linearization.damping_diagonal) break;
  }
  return plain;
}

// The first corrections may overshoot, and still show the mixing where to go.
Cost GeodesicCorrector::follow(const Tensor& plain, double share, const Cost& before, double predicted_fall,
                               StepSolver& solver, const Tensor& step) {
  constexpr Index most_corrections = 10, trusted_corrections = 2;
  constexpr double least_gain_share = 0.02;
  // Corrections that are longer than this share of the step may lead into another valley.
  constexpr double largest_change = 0.75;
  const auto is_as_predicted = [&](const Cost& cost) {
    return before.total - cost.total > enough_share * predicted_fall;
  };
  Backend& backend = variables_.backend;
  const double largest_squared_change = std::pow(largest_change * share, 2) * region_.squared_length(plain);
  backend.run(op::Scale{plain, trial_, share});
  backend.run(op::Copy{trial_, step});
  Cost best = evaluate(share);
  for (Index count = 1; count <= most_corrections && !is_as_predicted(best); ++count) {
    const Tensor correction = corrections_.slice_rows((count - 1) % memory, 1);
    solver.solve_for(defect_, region_.shift() + decay_.value(), predicted_fall, correction);
    model_.vectors.move(trial_, 1, correction, corrected_.slice_rows((count - 1) % memory, 1));
    if (!mix(count)) break;
    model_.vectors.move(trial_, -share, plain, point_);
    if (!(region_.squared_length(point_) < largest_squared_change)) break;
    const Cost cost = evaluate(share);
    const double gain = best.total - cost.total;
    if (gain > 0) {
      backend.run(op::Copy{trial_, step});
      best = cost;
    }
    if (std::isinf(gain) || std::abs(gain) < least_gain_share * predicted_fall ||
        (gain < 0 && count > trusted_corrections))
      break;
  }
  return best;
}

Cost GeodesicCorrector::evaluate(double share) {
  Backend& backend = variables_.backend;
  model_.vectors.move(variables_.values, 1, trial_, point_);
  const double loss = model_.linearization.chord_gradient(point_, defect_);
  if (decay_.value() > 0) backend.run(op::Scale{point_, op::add_to(defect_), decay_.value()});
  if (const Tensor& damping = model_.linearization.damping_diagonal) {
    backend.run(op::Multiply{trial_, damping, op::add_to(defect_)});
  } else {
    backend.run(op::Scale{trial_, op::add_to(defect_), region_.shift()});
  }
  if (share < 1) backend.run(op::Scale{model_.descent, op::add_to(defect_), 1 - share});
  backend.run(op::Scale{defect_, defect_, -1});
  variables_.zero_frozen(defect_);
  return search_.cost_at(point_, loss);
}

// The shares sum to 1, and make the mixture of the corrections shortest. With P their products, they are in
// proportion to P^-1 times a vector of ones.
bool GeodesicCorrector::mix(Index count) {
  Backend& backend = variables_.backend;
  const Index kept = std::min(count, memory), newest = (count - 1) % memory;
  Tensor measured = corrections_.slice_rows(newest, 1);
  if (const Tensor& damping = model_.linearization.damping_diagonal) {
    backend.run(op::Multiply{measured, damping, point_});
    measured = point_;
  }
  std::vector<Vectors::Pair> pairs(kept);
  for (Index k = 0; k < kept; ++k) pairs[k] = {measured, corrections_.slice_rows(k, 1)};
  for (Index k = 0; const double product : model_.vectors.dots(pairs)) {
    products_(newest, k) = products_(k, newest) = product;
    ++k;
  }
  products_(newest, newest) *=
      1 + std::sqrt(epsilon(DType::f64));  // The corrections may depend on one another.

  Matrix known(kept, kept);
  for (Index k = 0; k < kept; ++k) std::copy_n(&products_(k, 0), kept, &known(k, 0));
  const Matrix root = inverse_cholesky_factor(known);
  std::vector<double> shares(kept);
  for (Index row = 0; row < kept; ++row) {
    const double* first = root.data() + row * kept;
    const double whitened = std::accumulate(first, first + kept, 0.0);
    for (Index k = 0; k < kept; ++k) shares[k] += first[k] * whitened;
  }
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  if (!std::isnormal(total)) return false;
  for (Index k = 0; k < kept; ++k)
    backend.run(op::Scale{corrected_.slice_rows(k, 1), {trial_, k > 0}, shares[k] / total});
  return true;
}

}  // namespace hf
