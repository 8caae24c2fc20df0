#include "hf/net/train.hpp"

#include <algorithm>

#include "hf/core/require.hpp"
#include "hf/net/evaluator.hpp"
#include "hf/net/training_run.hpp"
#include "hf/net/upload.hpp"
#include "hf/solver/validate_options.hpp"

namespace hf {
namespace {

Buffer mask_of_free_parameters(const NetworkState& net, const std::vector<ParameterRange>& frozen) {
  if (frozen.empty()) return {};
  const Index size = net.layout.flat_size();
  std::vector<double> flat(size, 1);
  for (const auto [first, count] : frozen) {
    require(first >= 0 && count >= 0 && count <= size - first,
            "frozen has {} parameters from position {} (from 0), but the net has {} in all", count, first,
            size);
    std::fill_n(flat.begin() + first, count, 0);
  }
  Buffer mask = net.layout.make_vector(net.backend);
  net.layout.write(net.backend, flat, mask);
  return mask;
}

Summary train_on(const NetworkState& net, const Dataset& data, const Dataset* validation,
                 const TrainOptions& options,
                 Summary (TrainingRun::*run)(const TrainOptions&) const = &TrainingRun::train) {
  validate(options);
  require(net.layout.is_recurrent() || (options.truncation == 0 && options.structural_damping == 0),
          "{} is for recurrent nets, but this net has no recurrent layer",
          options.truncation > 0 ? "truncation" : "structural_damping");
  const Buffer mask = mask_of_free_parameters(net, options.frozen);
  const Batch training = upload(net, data, "training data");
  const Batch held_out = validation != nullptr ? upload(net, *validation, "validation data") : Batch();
  return (TrainingRun{net, training, validation != nullptr ? &held_out : nullptr, mask}.*run)(options);
}

}  // namespace

Summary train(Network& network, const Dataset& data, const TrainOptions& options) {
  return train_on(state_of(network), data, nullptr, options);
}

Summary train(Network& network, const Dataset& data, const Dataset& validation, const TrainOptions& options) {
  return train_on(state_of(network), data, &validation, options);
}

Summary train_further(Network& network, const Dataset& data, const TrainOptions& options) {
  return train_on(state_of(network), data, nullptr, options, &TrainingRun::minimize);
}

double mean_loss(const Network& network, const Dataset& data) {
  const NetworkState& net = state_of(network);
  return loss_on(net.backend, net.layout, net.parameters, upload(net, data, "data"));
}

}  // namespace hf
