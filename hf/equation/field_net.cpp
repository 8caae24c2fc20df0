#include "hf/equation/field_net.hpp"

#include <algorithm>
#include <numbers>

#include "hf/core/base/require.hpp"
#include "hf/core/ops/higher_derivatives.hpp"
#include "hf/net/graph/rules.hpp"

namespace hf {

void require_smooth(const Activation& activation) {
  const ActivationRule& rule = rule_of(activation);
  require(
      rule.form == ActivationRule::Form::formula && formula::has_higher_derivatives(rule.kind),
      "equations need an activation with higher derivatives, and hfopt has none for '{}'; choose from: sine, "
      "tanh, logistic, softplus, silu, gelu, gaussian, exponential, linear",
      rule.name);
}

double natural_size(const Partial& partial, const std::vector<Side>& sides) {
  double size = partial.is_laplacian ? 0 : 1;
  for (const int variable : partial.variables) {
    const double rate = 1 / sides[variable].half_width;
    size = partial.is_laplacian ? std::hypot(size, rate * rate) : size * rate;
  }
  return size;
}

FieldNet::FieldNet(std::vector<Side> box, const std::vector<Index>& hidden, Activation units,
                   std::vector<Scaling> of_fields, std::vector<Scaling> of_unknowns)
    : sides(std::move(box)),
      widths{std::ssize(sides) + std::ranges::count_if(sides, &Side::is_periodic)},
      activation(std::move(units)),
      fields(std::move(of_fields)),
      unknowns(std::move(of_unknowns)) {
  widths.insert(widths.end(), hidden.begin(), hidden.end());
  widths.push_back(std::ssize(fields));
  parameters.resize(round_up(first_unknown() + std::ssize(unknowns), 2));
}

Index FieldNet::first_unknown() const {
  Index count = 0;
  for (Index k = 0; k < layers(); ++k) count += widths[k + 1] * (widths[k] + 1);
  return count;
}

std::vector<WeightMatrix> FieldNet::matrices() const {
  std::vector<WeightMatrix> all;
  Index first = 0;
  for (Index k = 0; k < layers(); first += all.back().rows * all.back().cols, ++k)
    all.push_back({first, widths[k + 1], widths[k] + 1, widths[k] + 1});
  if (!unknowns.empty()) all.push_back({first, 1, std::ssize(unknowns), std::ssize(unknowns)});
  return all;
}

// The fields begin near their offsets, but not at them, where a product of fields would have no slope.
void FieldNet::draw_weights(double gain, Random& random) {
  constexpr double last_gain = 0.1;
  const std::vector<WeightMatrix> all = matrices();
  for (Index k = 0; k < layers(); ++k) {
    const double spread = (k + 1 == layers() ? last_gain : k == 0 ? gain : 1) / std::sqrt(all[k].cols);
    for (Index entry = 0; entry < all[k].rows * all[k].cols; ++entry) {
      const bool is_first_bias = k == 0 && entry % all[k].cols == widths[k];
      parameters[all[k].first + entry] = (is_first_bias ? std::max(spread, 1.0) : spread) * random.normal();
    }
  }
}

FieldNet FieldNet::widened(const std::vector<Index>& hidden, double gain, Random& random) const {
  FieldNet wide(sides, hidden, activation, fields, unknowns);
  wide.draw_weights(gain, random);
  const std::vector<WeightMatrix> from = matrices(), to = wide.matrices();
  for (std::size_t k = 0; k < from.size(); ++k) {
    for (Index row = 0; row < from[k].rows; ++row) {
      const std::span old(&parameters[from[k].first + row * from[k].cols], from[k].cols);
      const std::span fresh(&wide.parameters[to[k].first + row * to[k].cols], to[k].cols);
      std::ranges::fill(fresh, 0);
      std::ranges::copy(old.first(old.size() - 1), fresh.begin());
      fresh.back() = old.back();
    }
  }
  return wide;
}

// Each input depends on one variable, so its mixed derivatives are 0.
void FieldNet::write_inputs(const double* point, const Partial& partial, double* row) const {
  const auto write = [&](int variable, Index order) {
    const auto [centre, half_width, is_periodic] = sides[variable];
    double* input = row + variable +
                    std::count_if(sides.begin(), sides.begin() + variable, std::mem_fn(&Side::is_periodic));
    if (!is_periodic) {
      *input = order == 0 ? (point[variable] - centre) / half_width : order == 1 ? 1 / half_width : 0;
      return;
    }
    const double rate = std::numbers::pi / half_width;
    input[0] = std::sin(rate * point[variable]);
    input[1] = std::cos(rate * point[variable]);
    for (Index done = 0; done < order; ++done) input[1] = -rate * std::exchange(input[0], rate * input[1]);
  };
  const std::vector<int>& by = partial.variables;
  if (by.empty()) {
    for (int variable = 0; variable < std::ssize(sides); ++variable) write(variable, 0);
    row[inputs()] = 1;
  } else if (partial.is_laplacian) {
    for (const int variable : by) write(variable, 2);
  } else if (by.front() == by.back()) {
    write(by.front(), std::ssize(by));
  }
}

}  // namespace hf
