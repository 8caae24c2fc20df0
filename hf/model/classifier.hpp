#pragma once

#include <algorithm>

#include "hf/api/model.hpp"

namespace hf {

/// A softmax has an output for each class of the one target. A logistic output is the second class's chance.
class Classifier {
 public:
  Classifier(const Model& model, const Matrix& predictions)
      : predictions_(predictions), is_softmax_(model.network().architecture().loss == softmax_loss()) {}

  double probability(Index row, Index target, Index position) const {
    if (is_softmax_) return predictions_(row, position);
    return position == 1 ? predictions_(row, target) : 1 - predictions_(row, target);
  }

  Index most_likely(Index row, Index target) const {
    if (!is_softmax_) return predictions_(row, target) > 0.5 ? 1 : 0;
    const double* first = predictions_.data() + row * predictions_.cols();
    return std::max_element(first, first + predictions_.cols()) - first;
  }

 private:
  const Matrix& predictions_;
  bool is_softmax_;
};

}  // namespace hf
