#include "hf/equation/scales.hpp"

#include <algorithm>

#include "hf/core/base/host_algebra.hpp"
#include "hf/core/base/require.hpp"
#include "hf/equation/assessment.hpp"

namespace hf {
namespace {

/// Every field is its offset.
FieldNet constant_fields(const System& system, std::vector<Scaling> scalings) {
  return {system.sides, {}, linear(), std::move(scalings), scalings_of_unknowns(system)};
}

/// The field, if the condition has no other and none of its derivatives.
std::optional<int> field_given_by(const System& system, const Requirement& condition) {
  std::vector<Expressions::Node> fields;
  for (const Expression part : system.expressions.parts_of({&condition.residual, 1}, true)) {
    if (system.expressions[part].kind == Expressions::Node::Kind::field)
      fields.push_back(system.expressions[part]);
  }
  const bool gives_value =
      fields.size() == 1 && system.expressions.partial_of(fields.front()).variables.empty();
  return gives_value ? std::optional(fields.front().a) : std::nullopt;
}

/// The middle of the values that conditions such as "u = g" give a field, or its first guess, and half their
/// range. The secant through the residuals at 0 and at a second value finds g. A large g needs a large second
/// value, so it is found twice.
std::vector<Scaling> range_of_given_values(Backend& backend, const System& system,
                                           const std::vector<Matrix>& points) {
  const std::size_t count = system.fields.size();
  std::vector<double> lows(count, INFINITY), highs(count, -INFINITY);
  for (std::size_t k = 0; k < points.size(); ++k) {
    const std::optional<int> field = field_given_by(system, system.conditions[k]);
    if (!field) continue;
    const auto residuals_at = [&](double value) {
      return values_at(backend, constant_fields(system, std::vector<Scaling>(count, {value, 1})),
                       system.expressions, system.conditions[k].residual, points[k]);
    };
    const std::vector<double> at_zero = residuals_at(0);
    double second = 1;
    for (const double residual : at_zero) second = std::max(second, std::abs(residual));
    const std::vector<double> at_second = residuals_at(second);
    for (std::size_t row = 0; row < at_zero.size(); ++row) {
      const double value = second * at_zero[row] / (at_zero[row] - at_second[row]);
      if (std::isfinite(value))
        lows[*field] = std::min(lows[*field], value), highs[*field] = std::max(highs[*field], value);
    }
  }
  std::vector<Scaling> scalings(count);
  for (std::size_t k = 0; k < count; ++k) {
    if (lows[k] > highs[k]) lows[k] = highs[k] = 0;
    scalings[k] = {system.guesses[k].value_or(lows[k] / 2 + highs[k] / 2), highs[k] / 2 - lows[k] / 2};
  }
  return scalings;
}

/// The least-squares solution of equations x[a] - x[b] = value, where x[0] is 0. It is 0 where they leave it
/// open.
class DifferenceFit {
 public:
  explicit DifferenceFit(Index size) : normal_(size, size), right_(size) {
    for (Index k = 0; k < size; ++k) normal_(k, k) = k == 0 ? 1e9 : 1e-6;
  }

  void add_logarithm(Index a, Index b, double ratio) {
    if (!std::isnormal(ratio)) return;
    ++normal_(a, a), ++normal_(b, b), --normal_(a, b), --normal_(b, a);
    right_[a] += std::log(ratio), right_[b] -= std::log(ratio);
  }

  std::vector<double> solve() const {
    const Matrix root = inverse_cholesky_factor(normal_);
    std::vector<double> x(right_.size());
    for (Index row = 0; row < root.rows(); ++row) {
      double whitened = 0;
      for (Index k = 0; k <= row; ++k) whitened += root(row, k) * right_[k];
      for (Index k = 0; k <= row; ++k) x[k] += root(row, k) * whitened;
    }
    return x;
  }

 private:
  Matrix normal_;
  std::vector<double> right_;
};

}  // namespace

std::vector<Scaling> scalings_of_unknowns(const System& system) {
  std::vector<Scaling> scalings;
  scalings.reserve(system.unknowns.size());
  for (const auto& [name, guess] : system.unknowns)
    scalings.push_back({guess, guess == 0 ? 1 : std::abs(guess)});
  return scalings;
}

// The terms of one condition are of about one size, and so is its residual with constant fields, unless
// slightly different offsets would make that 0. Each such statement is linear in the logarithms of the
// fields' scales and of the conditions' sizes, and all are met as well as they can be (Curtis and Reid, "On
// the automatic scaling of matrices for Gaussian elimination", 1972).
std::vector<Scaling> estimate_scalings(Backend& backend, const System& system,
                                       const std::vector<Matrix>& points) {
  constexpr double rounding = 1e-12, share_of_range = 0.1;
  const std::vector<Scaling> given = range_of_given_values(backend, system, points);
  std::vector<Scaling> scalings = given;
  for (Scaling& scaling : scalings) scaling.scale = 1;
  const FieldNet flat = constant_fields(system, scalings);
  const Index fields = std::ssize(scalings);
  DifferenceFit fit(1 + fields + std::ssize(points));
  for (Index k = 0; k < std::ssize(points); ++k) {
    const auto [plain_residual, residual, terms] =
        misfit_at(backend, flat, system.expressions, system.conditions[k].residual, points[k]);
    double of_offsets = 0;
    for (Index field = 0; field < fields; ++field) {
      fit.add_logarithm(1 + fields + k, 1 + field, terms[field]);
      of_offsets +=
          terms[field] * (rounding * std::abs(given[field].offset) + share_of_range * given[field].scale);
    }
    if (residual > of_offsets) fit.add_logarithm(1 + fields + k, 0, residual);
  }
  const std::vector<double> logarithms = fit.solve();
  for (Index field = 0; field < fields; ++field) {
    const double guess = system.guesses[field].value_or(0);
    scalings[field].scale = guess != 0 ? std::abs(guess) / 2 : std::exp(logarithms[1 + field]);
  }
  return scalings;
}

std::vector<Scaling> measure_scalings(Backend& backend, const System& system, const FieldNet& net,
                                      const std::vector<Matrix>& points) {
  std::vector<Scaling> scalings;
  for (const std::string& field : system.fields) {
    double low = INFINITY, high = -INFINITY;
    for (const Matrix& each : points) {
      for (const double value :
           values_at(backend, net, system.expressions, system.names.meanings.at(field), each))
        low = std::min(low, value), high = std::max(high, value);
    }
    scalings.push_back({low / 2 + high / 2, high / 2 - low / 2});
  }
  return scalings;
}

}  // namespace hf
