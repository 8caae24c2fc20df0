#include "hf/api/train.hpp"

#include "hf/core/base/require.hpp"
#include "hf/net/data/shard.hpp"
#include "hf/net/objective/network_objective.hpp"
#include "hf/net/training_run.hpp"
#include "hf/solver/update/settings.hpp"

namespace hf {
namespace {

Buffer mask_of_free_parameters(const NetworkState& net, std::vector<ParameterRange> frozen) {
  std::ranges::copy(net.layout.fixed_biases(), std::back_inserter(frozen));
  if (frozen.empty()) return {};
  const std::vector<double> flat = free_parameters(frozen, net.layout.flat_size());
  Buffer mask = net.layout.make_vector(net.backend);
  net.layout.write(net.backend, flat, mask);
  return mask;
}

void validate_for_net(const Layout& layout, const TrainOptions& options) {
  validate(options);
  require(layout.has_memory() || options.truncation == 0,
          "`truncation` is for recurrent nets and closed loops, but this net has no recurrent layer");
  require(layout.is_recurrent() || options.structural_damping == 0,
          "`structural_damping` is for recurrent nets, but this net has no recurrent layer");
  require(!options.damping.is_scaled.value_or(false),
          "`damping.is_scaled` is for hf::minimize, not for nets");
}

Summary train_together(NetworkState& net, const CaseSource& source, const CaseSource* validation,
                       const TrainOptions& options, Tuning tuning) {
  const Layout layout = net.layout.around(source.data.plant);
  validate_for_net(layout, options);
  require_memory_to_train(net.backend, layout, options);
  const Buffer mask = mask_of_free_parameters(net, options.frozen);
  MemoryPlan plan(net.handle, layout, solver_needs(layout, source.data, options));
  const Shard training(net.handle, layout, source, "training data", plan);
  std::optional<Shard> held_out;
  if (validation != nullptr) {
    const Layout other = net.layout.around(validation->data.plant);
    require(other.width_of(plant_node) == layout.width_of(plant_node) &&
                other.hidden_states() == layout.hidden_states(),
            "the training and validation data must have plants of the same sizes, or none");
    require(&Communicator::of(validation->data.group) == &training.ranks(),
            "the training and validation data must have the same group, or none");
    held_out.emplace(net.handle, layout, *validation, "validation data", plan);
  }
  const TrainingRun whole{net, layout, training, held_out ? &*held_out : nullptr, plan, mask};
  Summary summary;
  train_resumably(net, options, [&](const TrainOptions& adjusted) {
    summary = tuning == Tuning::with_trial ? whole.train(adjusted) : whole.minimize(adjusted);
  });
  return summary;
}

}  // namespace

double least_budget_to_train(const Network& network, const CaseSource& source, const TrainOptions& options) {
  const Layout layout = state_of(network).layout.around(source.data.plant);
  validate_for_net(layout, options);
  return MemoryPlan::least_bytes(network.backend(), layout, solver_needs(layout, source.data, options));
}

Summary train_on(Network& network, const CaseSource& source, const CaseSource* validation,
                 const TrainOptions& options, Tuning tuning) {
  return Communicator::of(source.data.group).together([&] {
    return train_together(state_of(network), source, validation, options, tuning);
  });
}

Summary train(Network& network, const Dataset& data, const TrainOptions& options) {
  return train_on(network, {data}, nullptr, options);
}

Summary train(Network& network, const Dataset& data, const Dataset& validation, const TrainOptions& options) {
  const CaseSource held_out{validation};
  return train_on(network, {data}, &held_out, options);
}

}  // namespace hf
