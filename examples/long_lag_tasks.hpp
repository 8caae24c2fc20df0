#pragma once

// The tasks of Hochreiter and Schmidhuber (1997), in the form that Martens and Sutskever (2011) gave them.
// In each, what decides the answer lies about `lag` steps before it.

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include <hf/hf.hpp>

/// One sequence to fill in. Its inputs start as 0, and its targets as missing.
struct Sequence {
  std::mt19937_64& engine;
  float* inputs;
  float* targets;
  int width;

  float& input(int step, int col) const { return inputs[step * width + col]; }
  /// From `low` to `high`, both included.
  int pick(int low, int high) const { return low + static_cast<int>(engine() % (high - low + 1)); }
  float uniform() const { return static_cast<float>(engine() >> 40) * 0x1p-24F; }
};

struct Task {
  int inputs;
  int outputs;                                ///< 1 for a number, and otherwise the number of classes.
  int steps;                                  ///< Of the longest sequence.
  std::function<int(const Sequence&)> write;  ///< Returns the length.
  int first_judged_step = 0;
  /// The size of the training set, in gradient batches. With too few sequences a net learns their noise
  /// instead: on half as many as it has, XOR is still at chance after 30 s of plain CG.
  int batches = 10;

  bool is_right(const float* predicted, float target) const {
    if (outputs == 1) return std::abs(*predicted - target) <= 0.04F;
    return std::max_element(predicted, predicted + outputs) - predicted == static_cast<int>(target);
  }
};

/// A stream of values, two of which are marked: one in the first tenth, and one between there and the middle.
inline Task two_marks(int lag, bool bits, float (*combine)(float, float)) {
  return {2,
          bits ? 2 : 1,
          lag + lag / 10,
          [=](const Sequence& s) {
            const int length = s.pick(lag, lag + lag / 10);
            for (int t = 0; t < length; ++t)
              s.input(t, 0) = bits ? static_cast<float>(s.pick(0, 1)) : s.uniform();
            const int first = s.pick(0, length / 10 - 1), second = s.pick(length / 10, length / 2 - 1);
            s.input(first, 1) = s.input(second, 1) = 1;
            s.targets[length - 1] = combine(s.input(first, 0), s.input(second, 0));
            return length;
          },
          0,
          bits ? 20 : 10};
}

/// Symbols 2 to 5 are noise. A 0 or a 1 falls within each of the given tenths, and the class is their order.
inline Task temporal_order(int lag, const std::vector<int>& tenths) {
  return {6, 1 << tenths.size(), lag, [=](const Sequence& s) {
            std::vector<int> symbols(lag);
            for (int& symbol : symbols) symbol = s.pick(2, 5);
            int order = 0;
            for (const int tenth : tenths) {
              const int bit = s.pick(0, 1);
              symbols[s.pick(tenth * lag / 10, (tenth + 1) * lag / 10)] = bit;
              order = 2 * order + bit;
            }
            for (int t = 0; t < lag; ++t) s.input(t, symbols[t]) = 1;
            s.targets[lag - 1] = static_cast<float>(order);
            return lag;
          }};
}

/// Predict the next of 100 symbols. All are noise but the last, which repeats the first: a 0 or a 1.
inline Task random_permutation(int lag) {
  return {100,
          100,
          lag,
          [=](const Sequence& s) {
            const int first = s.pick(0, 1);
            for (int t = 0, symbol = first; t < lag; ++t) {
              s.input(t, symbol) = 1;
              symbol = t + 1 < lag ? s.pick(2, 99) : first;
              s.targets[t] = static_cast<float>(symbol);
            }
            return lag;
          },
          lag - 1,
          1};
}

/// Answer "blank" at every step until a trigger, and then repeat the symbols that the sequence began with.
inline Task memorisation(int lag, int count, int kinds) {
  const int blank = kinds, trigger = kinds + 1, length = lag + 2 * count;
  return {kinds + 2, kinds + 1, length, [=](const Sequence& s) {
            std::fill_n(s.targets, length, static_cast<float>(blank));
            for (int t = 0; t < length; ++t) {
              const int symbol = t < count ? s.pick(0, kinds - 1) : t == length - count - 1 ? trigger : blank;
              s.input(t, symbol) = 1;
              if (t < count) s.targets[length - count + t] = static_cast<float>(symbol);
            }
            return length;
          }};
}

inline std::map<std::string, Task> long_lag_tasks(int lag) {
  return {{"addition", two_marks(lag, false, [](float a, float b) { return (a + b) / 2; })},
          {"multiplication", two_marks(lag, false, [](float a, float b) { return a * b; })},
          {"xor", two_marks(lag, true, [](float a, float b) { return std::abs(a - b); })},
          {"order", temporal_order(lag, {1, 5})},
          {"order3", temporal_order(lag, {1, 3, 6})},
          {"permutation", random_permutation(lag)},
          {"memory5", memorisation(lag, 5, 2)},
          {"memory20", memorisation(lag, 10, 5)}};
}

class Examples {
 public:
  Examples(const Task& task, int count, std::mt19937_64& engine)
      : task_(task),
        rows_(hf::Index{count} * task.steps),
        inputs_(rows_ * task.inputs),
        targets_(rows_, NAN) {
    for (hf::Index row = 0; row < rows_; row += task.steps) {
      lengths_.push_back(task.write({engine, &inputs_[row * task.inputs], &targets_[row], task.inputs}));
    }
  }

  operator hf::Dataset() const {
    return {.inputs = {inputs_.data(), rows_, task_.inputs},
            .targets = targets_,
            .steps = task_.steps,
            .lengths = lengths_};
  }

  /// The share of sequences with any wrong answer.
  double failures(const hf::Network& net) const {
    std::vector<float> outputs(rows_ * task_.outputs);
    hf::Matrix state = net.initial_state(std::ssize(lengths_));
    net.advance({inputs_.data(), rows_, task_.inputs}, state, {outputs.data(), rows_, task_.outputs});
    double failed = 0;
    for (hf::Index first = 0; first < rows_; first += task_.steps) {
      bool is_right = true;
      for (hf::Index row = first + task_.first_judged_step; row < first + task_.steps; ++row) {
        is_right = is_right && (std::isnan(targets_[row]) ||
                                task_.is_right(&outputs[row * task_.outputs], targets_[row]));
      }
      failed += is_right ? 0 : 1;
    }
    return failed / static_cast<double>(lengths_.size());
  }

 private:
  Task task_;
  hf::Index rows_;
  std::vector<float> inputs_, targets_;
  std::vector<int> lengths_;
};
