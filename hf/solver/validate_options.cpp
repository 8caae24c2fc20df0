#include "hf/solver/validate_options.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/require.hpp"

namespace hf {
namespace {

/// CG's history is allocated in advance, and no solve needs this many steps.
constexpr Index most_cg_steps = 1'000'000;

void at_least(std::string_view field, std::optional<Index> value, Index least) {
  if (value) require(*value >= least, "{} must be {} or more, not {}", field, least, *value);
}

void not_negative(std::string_view field, std::optional<double> value) {
  if (value)
    require(*value >= 0 && std::isfinite(*value), "{} must be a number of 0 or more, not {}", field, *value);
}

void positive(std::string_view field, std::optional<double> value) {
  if (value)
    require(*value > 0 && std::isfinite(*value), "{} must be a number above 0, not {}", field, *value);
}

void from_zero_to_one(std::string_view field, std::optional<double> value) {
  if (value) require(*value >= 0 && *value <= 1, "{} must be from 0 to 1, not {}", field, *value);
}

template <class T>
void in_order(std::string_view low_field, std::optional<T> low, std::string_view high_field,
              std::optional<T> high) {
  if (low && high)
    require(*low <= *high, "{} is {}, which is above {}, {}", low_field, *low, high_field, *high);
}

void validate(const DampingOptions& damping) {
  positive("damping.initial", damping.initial);
  positive("damping.minimum", damping.minimum);
  positive("damping.maximum", damping.maximum);
  in_order("damping.minimum", damping.minimum, "damping.maximum", damping.maximum);
  in_order("damping.minimum", damping.minimum, "damping.initial", damping.initial);
  in_order("damping.initial", damping.initial, "damping.maximum", damping.maximum);
}

void validate(const FirstOrderOptions& options) {
  positive("first_order.learning_rate", options.learning_rate);
  require(options.momentum >= 0 && options.momentum < 1,
          "first_order.momentum must be 0 or more and below 1, not {}", options.momentum);
  at_least("first_order.batch", options.batch, 1);
  at_least("first_order.pretraining", options.pretraining, 0);
}

}  // namespace

void validate(const CgOptions& options) {
  const Index steps = options.max_steps.value_or(1);
  require(steps >= 1 && steps <= most_cg_steps, "cg.max_steps must be from 1 to {}, not {}", most_cg_steps,
          steps);
  from_zero_to_one("cg.gain_tolerance", options.gain_tolerance);
  from_zero_to_one("cg.progress_tolerance", options.progress_tolerance);
  require(options.residual_tolerance >= 0 && options.residual_tolerance < 1,
          "cg.residual_tolerance must be 0 or more and below 1, not {}", options.residual_tolerance);
  from_zero_to_one("cg.warm_start", options.warm_start);
}

void validate(const TrainOptions& options) {
  at_least("max_updates", options.max_updates, 0);
  not_negative("max_seconds", options.max_seconds);
  not_negative("target_loss", options.target_loss);
  not_negative("weight_decay", options.weight_decay);
  at_least("patience", options.patience, 0);
  at_least("gradient_batch", options.gradient_batch, 1);
  at_least("curvature_batch", options.curvature_batch, 1);
  in_order("curvature_batch", options.curvature_batch, "gradient_batch", options.gradient_batch);
  at_least("chunk_size", options.chunk_size, 1);
  at_least("truncation", options.truncation, 0);
  not_negative("structural_damping", options.structural_damping);
  validate(options.damping);
  validate(options.cg);
  at_least("preconditioner_batch", options.preconditioner_batch, 1);
  validate(options.first_order);
  require(!options.tunes_weight_decay.value_or(false) ||
              (options.method != Method::adam && options.method != Method::sgd),
          "tunes_weight_decay needs the curvature, so it is not for Adam or SGD");
}

std::vector<double> free_parameters(const std::vector<ParameterRange>& frozen, Index size) {
  std::vector<double> flat(size, 1);
  for (const auto [first, count] : frozen) {
    require(first >= 0 && count >= 0 && count <= size - first,
            "frozen has {} parameters from position {} (from 0), but there are {} in all", count, first,
            size);
    std::fill_n(flat.begin() + first, count, 0);
  }
  return flat;
}

}  // namespace hf
