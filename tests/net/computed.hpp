#pragma once

#include <algorithm>

#include "hf/net/data/shard.hpp"
#include "hf/net/network_state.hpp"
#include "hf/net/objective/network_objective.hpp"

namespace hf::test {

using Vector = std::vector<double>;

/// What the library computes at a net's present weights, as flat vectors.
class Computed {
 public:
  Computed(const Network& network, const Dataset& data, const TrainOptions& options = {})
      : net_(state_of(network)),
        layout_(net_.layout.around(data.plant)),
        cases_(net_.handle, layout_, {data}),
        objective_(make_objective(layout_, cases_.cases, nullptr, cases_.plan, options)) {
    linearization = objective_->set_batch_sizes({cases_.cases.count(), cases_.cases.count()});
    loss = objective_->gradient(net_.parameters, in_, out_);
    gradient = net_.layout.read(net_.backend, in_);
    squares = net_.layout.read(net_.backend, out_);
    objective_->linearize(net_.parameters);
  }

  Matrix curvature() { return matrix_of(*linearization.curvature); }

  /// Column by column, from products with unit vectors.
  Matrix matrix_of(LinearOperator& linear) {
    const Index size = net_.layout.flat_size();
    Matrix matrix(size, size);
    for (Index k = 0; k < size; ++k) {
      Vector unit(size);
      unit[k] = 1;
      net_.layout.write(net_.backend, unit, in_);
      linear.apply(in_, out_);
      std::ranges::copy(net_.layout.read(net_.backend, out_), &matrix(k, 0));
    }
    return matrix;
  }

  Objective& objective() { return *objective_; }

  /// v' D v for the objective's damping metric, or 0 without one.
  double squared_length(const Vector& v) {
    net_.layout.write(net_.backend, v, in_);
    return linearization.metric != nullptr ? linearization.metric->squared_length(in_) : 0;
  }

  Linearization linearization;
  double loss = 0;
  Vector gradient, squares;

 private:
  const NetworkState& net_;
  Layout layout_;
  PlannedCases cases_;
  std::unique_ptr<Objective> objective_;
  Buffer in_ = net_.layout.make_vector(net_.backend), out_ = net_.layout.make_vector(net_.backend);
};

}  // namespace hf::test
