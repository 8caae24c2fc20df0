#pragma once

#include <deque>

#include "hf/core/base/random.hpp"
#include "hf/hf.hpp"

namespace hf::test {

/// A small net with a random graph, cells, activations and loss terms, and data for it, at times in a closed
/// loop.
class RandomProblem {
 public:
  explicit RandomProblem(std::uint64_t seed);
  RandomProblem(const RandomProblem&) = delete;
  RandomProblem& operator=(const RandomProblem&) = delete;

  /// With no parameter at 0.
  Network network(const BackendHandle& backend, DType dtype = DType::f64) const;

  Architecture architecture;
  Dataset data;

 private:
  bool one_in(Index count) { return random_.below(count) == 0; }
  template <class T>
  T any_of(const std::vector<T>& choices) {
    return choices[random_.below(std::ssize(choices))];
  }
  Index width_of(const std::string& name) const;
  void add_layer(bool may_recur);
  void add_term(const Layer& layer);
  Loss any_loss(const Layer* layer);
  ConstView matrix(Index rows, Index cols, double low, double high);
  ConstView targets_for(const Loss& loss, Index width);
  void add_data(Index steps);

  std::uint64_t seed_;
  Random random_;
  Index rows_ = 0;
  std::deque<Matrix> matrices_;
};

}  // namespace hf::test
