#include "hf/model/preprocessing.hpp"

#include <numbers>

#include "hf/core/base/require.hpp"
#include "hf/net/graph/rules.hpp"

namespace hf {
namespace {

constexpr Index several_classes = -1;
constexpr double full_turn = 2 * std::numbers::pi;

bool has_sound_timing(const Preprocessing& model) {
  constexpr Index most_states = 10'000;
  const auto is_lag = [](Index lag) { return lag >= 0 && lag < most_states; };
  const auto is_sound = [&](const Baseline& baseline) {
    return std::ssize(baseline.spreads) == model.horizon && is_lag(baseline.naive_lag) &&
           !baseline.parts.empty() && std::ranges::all_of(baseline.parts, [&](const Baseline::Part& part) {
             return is_lag(part.forecaster.lag) && std::ssize(part.forecaster.wavelengths) < most_states;
           });
  };
  const auto has_target = [&](const Integrator& each) {
    return each.target >= 0 && each.target < std::ssize(model.targets);
  };
  const auto has_input = [&](const Delay& each) {
    return each.input >= 0 && each.input < model.encoded_inputs() && is_lag(each.steps);
  };
  const bool simulates = model.read_steps > 0 || !model.integrators.empty() || !model.delays.empty();
  return model.warm_up >= 0 && std::ranges::all_of(model.delays, has_input) &&
         std::ranges::all_of(model.integrators, has_target) &&
         (!simulates || (model.horizon == 0 && !model.is_classification())) &&
         (model.baselines.empty() || (model.horizon > 0 && model.baselines.size() == model.targets.size())) &&
         std::ranges::all_of(model.baselines, is_sound);
}

}  // namespace

double Feature::of(double x) const {
  constexpr double weekday_of_day_0 = 3;
  switch (kind) {
    case Kind::missing: return std::isnan(x) ? 1 : 0;
    case Kind::asinh: return std::asinh(x / constant);
    case Kind::sine: return std::sin(full_turn * x / constant);
    case Kind::cosine: return std::cos(full_turn * x / constant);
    case Kind::weekday: return std::fmod(std::floor(x) + weekday_of_day_0 - constant, 7) == 0 ? 1 : 0;
  }
  return 0;
}

double Feature::slope_at(double x) const {
  if (std::isnan(x)) return 0;
  switch (kind) {
    case Kind::asinh: return 1 / (constant * std::hypot(x / constant, 1)) / scale;
    case Kind::sine: return full_turn / constant * std::cos(full_turn * x / constant) / scale;
    case Kind::cosine: return -full_turn / constant * std::sin(full_turn * x / constant) / scale;
    default: return 0;
  }
}

double Variable::slope_at(double value) const {
  if (scale == 0 || std::isnan(value)) return 0;
  return 1 / std::hypot(scale, is_clipped ? value - std::clamp(value, low, high) : 0);
}

double Variable::standardise(double value) const {
  if (scale == 0) return 0;
  if (!is_clipped) return (value - mean) / scale;
  const double within = std::clamp(value, low, high);
  return (within - mean) / scale + std::asinh((value - within) / scale);
}

std::string ClassIndex::loosely_folded(const std::string& name) {
  // A long identifier is not another one that rounds to the same number.
  const std::optional<double> number = parse_cell(name);
  if (number && std::abs(*number) < smallest_long_number) return number_as_text(*number);
  // Spreadsheets add and remove an apostrophe in front of a text.
  const std::string folded = case_folded(std::string_view(name).substr(name.starts_with('\'') ? 1 : 0));
  return folded == "true" ? "1" : folded == "false" ? "0" : folded;
}

ClassIndex::ClassIndex(const std::vector<std::string>& classes) {
  for (Index position = 0; position < std::ssize(classes); ++position) {
    const auto add = [&](auto& positions, const std::string& key) {
      if (const auto [found, is_new] = positions.emplace(key, position); !is_new)
        found->second = several_classes;
    };
    exact_.emplace(classes[position], position);
    add(in_any_case_, case_folded(classes[position]));
    add(in_any_spelling_, loosely_folded(classes[position]));
  }
}

std::optional<Index> ClassIndex::find(const Column& column, Index row, double number) const {
  const auto look_up = [](const auto& positions, const std::string& key) {
    const auto found = positions.find(key);
    return found != positions.end() && found->second != several_classes ? std::optional(found->second)
                                                                        : std::nullopt;
  };
  const std::string text = column.text(row, number);
  if (text.empty()) return look_up(exact_, column.missing_marks[row]);
  if (const std::optional<Index> position = look_up(exact_, text)) return position;
  if (const std::optional<Index> position = look_up(in_any_case_, case_folded(text))) return position;
  return look_up(in_any_spelling_, loosely_folded(text));
}

Index Preprocessing::encoded_inputs() const {
  Index count = 0;
  for (const Variable& input : inputs) count += input.input_width();
  return count;
}

bool Preprocessing::fits(const Architecture& architecture) const {
  const bool is_possible_horizon =
      horizon == 0 || (horizon > 0 && !rule_of(architecture.loss).takes_logits() &&
                       horizon <= architecture.layers.back().width);
  if (targets.empty() || !is_possible_horizon || !has_sound_timing(*this)) return false;
  std::vector<Index> positions;
  positions.reserve(inputs.size() + targets.size() + 1);
  for (const Variable& input : inputs) positions.push_back(input.index);
  for (const Variable& target : targets) positions.push_back(target.index);
  if (sequence) positions.push_back(sequence->index);
  if (weights) positions.push_back(weights->index);
  std::ranges::sort(positions);
  const Loss& loss = architecture.loss;
  const auto target_fits = [&](const Variable& target) {
    if (!target.class_weights.empty() && target.class_weights.size() != target.classes.size()) return false;
    if (loss == softmax_loss()) return targets.size() == 1;
    return target.classes.size() == (loss == logistic_loss() && is_classification() ? 2 : 0);
  };
  const auto input_fits = [](const Variable& input) {
    return input.shares.size() == input.classes.size() && input.low <= input.high;
  };
  return std::ranges::all_of(inputs, input_fits) &&
         std::ranges::adjacent_find(positions) == positions.end() && net_inputs() == architecture.inputs &&
         outputs(loss) == architecture.layers.back().width && std::ranges::all_of(targets, target_fits);
}

std::vector<Variable> Preprocessing::answers() const {
  if (horizon == 0) return targets;
  std::vector<Variable> all;
  for (const Variable& target : targets) {
    for (Index ahead = 1; ahead <= horizon; ++ahead)
      all.emplace_back(target).name += fmt::format("+{}", ahead);
  }
  return all;
}

Preprocessing identity_preprocessing(const Architecture& architecture) {
  Preprocessing identity;
  identity.is_identity = true;
  const auto add = [&](std::vector<Variable>& variables) {
    const Index index = identity.table_columns++;
    variables.push_back({Column::named("", index).name, index});
  };
  const Index outputs = architecture.layers.back().width;
  const bool is_softmax = architecture.loss == softmax_loss();
  for (Index k = 0; k < architecture.inputs; ++k) add(identity.inputs);
  for (Index k = 0; k < (is_softmax ? 1 : outputs); ++k) add(identity.targets);
  for (Index k = 0; is_softmax && k < outputs; ++k) identity.targets[0].classes.push_back(std::to_string(k));
  return identity;
}

const Preprocessing& ModelAccess::preprocessing(const Model& model) {
  require(model.preprocessing_->fits(model.network().architecture()),
          "the model's network, {}, does not fit its columns", to_string(model.network().architecture()));
  return *model.preprocessing_;
}

}  // namespace hf
