#include "hf/io/export/model_program.hpp"

#include <algorithm>
#include <numbers>

#include "hf/core/base/require.hpp"
#include "hf/io/export/net_program.hpp"
#include "hf/model/signature.hpp"

namespace hf {
namespace {

/// offset + factor * x, for one number.
Slots rescaled(Slots x, double offset, double factor) { return x.program->affine({{factor}}, x, {{offset}}); }

/// Of a condition, which is 0 or 1.
Slots opposite(Slots condition) { return rescaled(condition, 1, -1); }

/// Numbers that are standardised together. NaN stands for a missing one.
class Standardiser {
 public:
  void add(Slots value, double mean, double scale) {
    values_.push_back(value);
    means_.push_back(mean);
    factors_.push_back(scale == 0 ? 0 : 1 / scale);
  }

  Slots result(VectorProgram& program) const {
    return (program.join(values_) - program.constant(means_)) * program.constant(factors_);
  }

 private:
  std::vector<Slots> values_;
  std::vector<double> means_, factors_;
};

/// NaN for a code of a missing value, and for a category that training did not see.
Slots known_value(const Variable& variable, Slots cell) {
  if (!variable.classes.empty()) return cell.program->apply("keep", cell, category_codes(variable));
  return variable.missing_codes.empty() ? cell : cell.program->apply("drop", cell, variable.missing_codes);
}

Slots feature_of(const Feature& feature, Slots x) {
  VectorProgram& program = *x.program;
  const double frequency = 2 * std::numbers::pi / feature.constant;
  switch (feature.kind) {
    case Feature::Kind::missing: return program.apply("missing", x);
    case Feature::Kind::asinh: return program.apply("asinh", rescaled(x, 0, 1 / feature.constant));
    case Feature::Kind::sine: return program.apply("sine", rescaled(x, 0, frequency));
    case Feature::Kind::cosine: return program.apply("cosine", rescaled(x, 0, frequency));
    case Feature::Kind::weekday: break;
  }
  return program.apply("weekday", x, {feature.constant});
}

/// It does what Encoder::encode does, except that a missing value is still NaN.
Slots standardised_cells(const std::vector<Variable>& variables, Slots cells) {
  VectorProgram& program = *cells.program;
  Standardiser all;
  for (Index col = 0; col < cells.size; ++col) {
    const Variable& variable = variables[col];
    const Slots x = known_value(variable, cells[col]);
    if (variable.classes.empty()) {
      const bool is_clipped = variable.is_clipped && variable.scale != 0;
      all.add(is_clipped ? program.apply("clip", x, {variable.low, variable.high, variable.scale}) : x,
              variable.mean, variable.scale);
    }
    for (std::size_t k = 0; const double code : category_codes(variable))
      all.add(program.apply("equals", x, {code}), variable.shares[k++], 1);
    for (const Feature& feature : variable.features)
      all.add(feature_of(feature, x), feature.mean, feature.scale);
  }
  return all.result(program);
}

/// What a model of a system adds to its net, as arrange_simulation and sum_up do for whole sequences. The
/// program has no branches, so a condition is a factor of 0 or 1.
class SimulationStep {
 public:
  static bool is_needed(const Preprocessing& model) {
    return model.read_steps > 0 || !model.delays.empty() || !model.integrators.empty();
  }

  /// The state is each delay's line of the past, then each running sum's level and whether the step before
  /// gave that level, and last the number of steps so far.
  static void add_initial_state(const Preprocessing& model, std::vector<double>& state) {
    for (const Delay& delay : model.delays) state.resize(state.size() + delay.steps);
    for (const Integrator& sum : model.integrators) state.insert(state.end(), {sum.start, 0});
    state.push_back(0);
  }

  /// The targets are standardised.
  SimulationStep(const Preprocessing& model, Slots state, Slots targets)
      : model_(model),
        program_(*state.program),
        state_(state),
        count_(state[state.size - 1]),
        sums_(state.part(state.size - 1 - 2 * std::ssize(model.integrators),
                         2 * std::ssize(model.integrators))),
        is_first_(program_.apply("below", count_, {1})),
        targets_(program_.apply("fill", targets)) {
    const Slots is_warming_up = program_.apply("below", count_, {static_cast<double>(model.warm_up)});
    for (Index k = 0; k < std::ssize(model.targets); ++k)
      is_given_.push_back(targets.size == 0
                              ? program_.constant({0})
                              : is_warming_up * opposite(program_.apply("missing", targets[k])));
  }

  Slots net_inputs(Slots encoded) {
    std::vector<Slots> all{encoded};
    for (Index at = 0; const auto& [input, steps] : model_.delays) {
      // The first step fills the line of the past, which starts as zeros.
      const Slots past =
          state_.part(at, steps) +
          program_.affine(std::vector(steps, 1.0), is_first_ * encoded[input], std::vector(steps, 0.0));
      const Slots line = program_.join({encoded[input], past});
      all.push_back(line[steps]);
      next_state_.push_back(line.part(0, steps));
      at += steps;
    }
    if (model_.read_steps > 0) all.push_back(revealed_targets());
    return program_.join(all);
  }

  /// It follows net_inputs, and turns the net's predictions into standardised targets.
  Slots sum_up(Slots predictions) {
    std::vector<Slots> all;
    all.reserve(predictions.size);
    for (Index k = 0; k < predictions.size; ++k) all.push_back(predictions[k]);
    for (Index sum = 0; const auto& [k, mean, scale, start] : model_.integrators) {
      all[k] = level_of(sum++) + rescaled(all[k], mean, scale) * opposite(is_first_);
      if (targets_.size > 0) all[k] = all[k] + is_given_[k] * (targets_[k] - all[k]);
      next_state_.insert(next_state_.end(), {all[k], is_given_[k]});
    }
    // A count that went on would be a mode of the linearised system that no controller can reach.
    const Index last_count = std::max({model_.warm_up, model_.read_steps, Index{1}});
    next_state_.push_back(program_.apply("count", count_, {static_cast<double>(last_count)}));
    return program_.join(all);
  }

  Slots next_state() const { return program_.join(next_state_); }

 private:
  Slots level_of(Index sum) const { return sums_[2 * sum]; }
  Slots was_given(Index sum) const { return sums_[2 * sum + 1]; }

  // A running sum shows its change, which is known only if the level before it was given too.
  Slots revealed_targets() const {
    const Slots reads = program_.apply("below", count_, {static_cast<double>(model_.read_steps)});
    std::vector<Slots> values, marks;
    for (Index k = 0; k < targets_.size; ++k) {
      values.push_back(targets_[k]);
      marks.push_back(reads * is_given_[k]);
    }
    for (Index sum = 0; const auto& [k, mean, scale, start] : model_.integrators) {
      values[k] = rescaled(values[k] - level_of(sum), -mean / scale, 1 / scale);
      marks[k] = marks[k] * was_given(sum++);
    }
    const Slots all_marks = program_.join(marks);
    return program_.join({program_.join(values) * all_marks, all_marks});
  }

  const Preprocessing& model_;
  VectorProgram& program_;
  Slots state_, count_, sums_, is_first_, targets_;
  std::vector<Slots> is_given_, next_state_;
};

Slots in_raw_units(const std::vector<ModelOutput>& outputs, Slots predictions) {
  VectorProgram& program = *predictions.program;
  std::vector<Slots> sources;
  std::vector<double> offsets, factors;
  for (const ModelOutput& output : outputs) {
    sources.push_back(predictions[output.source]);
    offsets.push_back(output.offset);
    factors.push_back(output.factor);
  }
  return program.constant(offsets) + program.constant(factors) * program.join(sources);
}

}  // namespace

ModelProgram write_program(const Preprocessing& preprocessing, const Network& network,
                           VectorProgram& program) {
  require(
      preprocessing.horizon == 0,
      "a forecast cannot be exported, since it builds on a baseline that is computed from the whole series");
  const std::vector<ModelOutput> outputs = model_outputs(preprocessing, network.architecture().loss);
  const Matrix net_state = network.initial_state();
  ModelProgram model{std::ssize(preprocessing.inputs),
                     std::ssize(outputs),
                     preprocessing.read_steps > 0 ? std::ssize(preprocessing.targets) : 0,
                     {net_state.begin(), net_state.end()}};
  const bool simulates = SimulationStep::is_needed(preprocessing);
  if (simulates) SimulationStep::add_initial_state(preprocessing, model.initial_state);
  const Slots inputs = program.reserve(model.inputs),
              state = program.reserve(std::ssize(model.initial_state)),
              targets = program.reserve(model.targets);

  const Slots encoded = program.apply("fill", standardised_cells(preprocessing.inputs, inputs));
  NetStep step;
  if (simulates) {
    SimulationStep simulation(preprocessing, state.part(net_state.cols(), state.size - net_state.cols()),
                              standardised_cells(preprocessing.targets, targets));
    step = step_of_net(network, simulation.net_inputs(encoded), state);
    step.predictions = simulation.sum_up(step.predictions);
    step.next_state = program.join({step.next_state, simulation.next_state()});
  } else {
    step = step_of_net(network, encoded, state);
  }
  model.results = program.join({in_raw_units(outputs, step.predictions), step.next_state}).first;
  return model;
}

}  // namespace hf
