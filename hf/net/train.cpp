#include "hf/net/train.hpp"

#include "hf/core/require.hpp"
#include "hf/net/memory_need.hpp"
#include "hf/net/resumable.hpp"
#include "hf/net/training_run.hpp"
#include "hf/net/upload.hpp"
#include "hf/solver/validate_options.hpp"

namespace hf {
namespace {

Buffer mask_of_free_parameters(const NetworkState& net, const std::vector<ParameterRange>& frozen) {
  if (frozen.empty()) return {};
  const std::vector<double> flat = free_parameters(frozen, net.layout.flat_size());
  Buffer mask = net.layout.make_vector(net.backend);
  net.layout.write(net.backend, flat, mask);
  return mask;
}

Summary train_on(NetworkState& net, const Dataset& data, const Dataset* validation,
                 const TrainOptions& options,
                 Summary (TrainingRun::*run)(const TrainOptions&) const = &TrainingRun::train) {
  validate(options);
  const Layout layout = net.layout.around(data.plant);
  require(layout.has_memory() || options.truncation == 0,
          "truncation is for recurrent nets and closed loops, but this net has no recurrent layer");
  require(layout.is_recurrent() || options.structural_damping == 0,
          "structural_damping is for recurrent nets, but this net has no recurrent layer");
  require(!options.damping.is_scaled.value_or(false), "damping.is_scaled is for hf::minimize, not for nets");
  require_room_to_train(net.backend, layout, data, options);
  const Buffer mask = mask_of_free_parameters(net, options.frozen);
  const Batch training = upload(net.backend, layout, data, "training data");
  Batch held_out;
  if (validation != nullptr) {
    const Layout other = net.layout.around(validation->plant);
    require(other.width_of(plant_node) == layout.width_of(plant_node) &&
                other.hidden_states() == layout.hidden_states(),
            "the training and validation data must have plants of the same sizes, or none");
    held_out = upload(net.backend, layout, *validation, "validation data");
  }
  const TrainingRun whole{net, layout, training, validation != nullptr ? &held_out : nullptr, mask};
  Summary summary;
  train_resumably(net, options, [&](const TrainOptions& adjusted) { summary = (whole.*run)(adjusted); });
  return summary;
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

}  // namespace hf
