#include "hf/plan/stage_run.hpp"

#include "hf/net/objective/summed_objective.hpp"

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

}  // namespace

StageRun::StageRun(NetworkState& net, const StageCases& cases, std::span<const double> gains,
                   TrainOptions options)
    : net_(net),
      mask_(mask_of_free_parameters(net, options.frozen)),
      objective_(make_summed_objective(cases.layout, cases.training_sets(), cases.validation_sets(),
                                       cases.memory, options)) {
  if (gains.empty()) {
    run_.emplace(*objective_, Variables{net.backend, net.parameters, mask_}, options, cases.training.ranks());
    return;
  }
  scaled_parameters_ = Buffer::like(net.backend, net.parameters);
  scaled_.emplace(*objective_, net.backend, net.parameters, gains)
      .to_scaled(net.parameters, scaled_parameters_);
  options.callback = [this, callback = options.callback](const Update& update) {
    update_net();
    return callback(update);
  };
  run_.emplace(*scaled_, Variables{net.backend, scaled_parameters_}, options, cases.training.ranks());
}

void StageRun::update_net() const {
  if (scaled_) scaled_->to_plain(scaled_parameters_, net_.parameters);
}

Summary StageRun::finish() {
  Summary summary = run_->finish();
  update_net();
  return summary;
}

}  // namespace hf
