#pragma once

#include "hf/api/model.hpp"
#include "hf/net/graph/rules.hpp"
#include "hf/solver/update/settings.hpp"

namespace hf {

/// The options with the weight decay, and whether it is tuned, settled for that many training rows.
///
/// The loss is a mean over the rows, so a Gaussian prior's share of it falls with their number. A
/// cross-entropy is a log-likelihood as it stands, and gets a prior of variance 1. Squared error becomes one
/// when divided by the noise variance, for which a fifth of the target's is assumed unless that is tuned.
inline TrainOptions with_decay(const Model& model, TrainOptions training, Index rows, bool can_tune) {
  const LossRule& loss = rule_of(model.network().architecture().loss);
  const bool tunes = tunes_weight_decay(training, can_tune && !loss.is_custom());
  training.tunes_weight_decay = tunes;
  training.weight_decay =
      training.weight_decay.value_or((tunes || loss.takes_logits() ? 1 : 0.2) / static_cast<double>(rows));
  return training;
}

}  // namespace hf
