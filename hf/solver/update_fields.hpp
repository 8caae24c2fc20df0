#pragma once

#include "hf/solver/summary.hpp"

namespace hf {

/// Calls `visit(name, pointer to member)`, for saved runs and histories.
template <class Visit>
void for_each_field_of_update(const Visit& visit) {
  visit("number", &Update::number);
  visit("stage", &Update::stage);
  visit("loss", &Update::loss);
  visit("validation_loss", &Update::validation_loss);
  visit("weight_decay", &Update::weight_decay);
  visit("damping", &Update::damping);
  visit("reduction_ratio", &Update::reduction_ratio);
  visit("cg_steps", &Update::cg_steps);
  visit("cg_exit", &Update::cg_exit);
  visit("chosen_cg_step", &Update::chosen_cg_step);
  visit("step_length", &Update::step_length);
  visit("products", &Update::products);
  visit("curvature_batch", &Update::curvature_batch);
  visit("seconds", &Update::seconds);
}

}  // namespace hf
