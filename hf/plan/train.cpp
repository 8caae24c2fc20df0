#include "hf/api/train.hpp"

#include "hf/plan/trainer.hpp"

namespace hf {

Summary train(Network& network, const Dataset& data, const TrainOptions& options) {
  return carry_out(network, {{data}}, options).summary;
}

Summary train(Network& network, const Dataset& data, const Dataset& validation, const TrainOptions& options) {
  return carry_out(network, {{data}, Holdout::given, {validation}}, options).summary;
}

}  // namespace hf
