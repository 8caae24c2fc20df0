#pragma once

#include "hf/api/dataset.hpp"
#include "hf/api/network.hpp"

namespace hf {

/// The net's loss with all its terms, averaged over the cases.
double mean_loss(const Network& network, const Dataset& data);

/// The gradient of that loss, in the order of Network::parameters.
std::vector<double> loss_gradient(const Network& network, const Dataset& data);

/// The share of wrong answers among the targets that count, by their rows' weights. The answer is the largest
/// output. With the logistic loss or one output, each output answers for itself, by the side of 0.5 it is on.
/// `layer` may name a further head.
double classification_error(const Network& network, const Dataset& data, std::string_view layer = {});

/// A layer's outputs on each row of the data, which needs no targets. Logits stay logits. In a closed loop,
/// "plant" gives the state after each step.
Matrix layer_outputs(const Network& network, const Dataset& data, std::string_view layer);

}  // namespace hf
