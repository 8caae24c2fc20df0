// What HessianFree carries from one update to the next. Batches follow from the seed and the update's number.

#include "hf/solver/hessian_free.hpp"

namespace hf {

void HessianFree::archive(const Archive& state) {
  int doublings = doublings_;
  state("doublings", doublings);
  while (doublings_ < doublings && objective_.can_grow_curvature_batch()) double_curvature_batch();
  state("products", products_);
  state("misled_steps", misled_steps_);
  state("last_measurable_step_failed", last_measurable_step_failed_);
  if (state.presence("damping", damping_, DampingOptions(), 1.0, parameters_.dtype, recipe_.damping)) {
    damping_->archive(state.within("damping"));
    if (state.reads()) objective_.set_damping(damping_->value());
  }
  if (evidence_) {
    evidence_->archive(state.within("evidence"));
    search_.set_weight_decay(evidence_->decay());
  }
  cg_->archive(state.within("cg"));
  if (preconditioner_) preconditioner_->archive(state.within("preconditioner"));
  if (state.presence("step", unjudged_)) archive_unjudged_step(state.within("step"));
}

void HessianFree::archive_unjudged_step(const Archive& state) {
  auto& [trial, evidence, fall, curvature] = *unjudged_;
  if (state.reads()) trial.iterate.x = own_step_ = Buffer::like(backend_, parameters_);
  state.tensor("direction", trial.iterate.x);
  state("length", trial.length);
  evidence.length = trial.length;
  state("reduction_ratio", evidence.reduction_ratio);
  state("damping_share", evidence.damping_share);
  state("fall", fall);
  state("curvature", curvature);
}

}  // namespace hf
