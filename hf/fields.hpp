#pragma once

// The one list of each option's name. The Python bindings, checkpoints, the history file and the command's
// messages all walk it, so a new field needs a line here and nowhere in those.

#include <string>
#include <tuple>

#include "hf/api/equations.hpp"
#include "hf/api/fit.hpp"
#include "hf/api/table_file.hpp"

namespace hf {

template <class Member>
struct Field {
  const char* name;
  Member& member;
};

#define HF_FIELD(name) \
  hf::Field<decltype(self.name)> { #name, self.name }

inline auto fields(BackendOptions& self) {
  return std::tuple(HF_FIELD(device), HF_FIELD(gpu_index), HF_FIELD(threads), HF_FIELD(math),
                    HF_FIELD(matmul), HF_FIELD(graphs), HF_FIELD(cross_check), HF_FIELD(checked_operations),
                    HF_FIELD(memory_budget));
}
inline auto fields(Initialization& self) {
  return std::tuple(HF_FIELD(scheme), HF_FIELD(scale), HF_FIELD(connections), HF_FIELD(spectral_radius),
                    HF_FIELD(orthogonal));
}
inline auto fields(NetworkOptions& self) {
  return std::tuple(HF_FIELD(dtype), HF_FIELD(seed), HF_FIELD(initialization));
}
inline auto fields(DampingOptions& self) {
  return std::tuple(HF_FIELD(initial), HF_FIELD(minimum), HF_FIELD(maximum), HF_FIELD(is_scaled));
}
inline auto fields(CgOptions& self) {
  return std::tuple(HF_FIELD(max_steps), HF_FIELD(progress_tolerance), HF_FIELD(residual_tolerance),
                    HF_FIELD(warm_start), HF_FIELD(backtracking), HF_FIELD(gain_tolerance));
}
inline auto fields(FirstOrderOptions& self) {
  return std::tuple(HF_FIELD(learning_rate), HF_FIELD(momentum), HF_FIELD(batch), HF_FIELD(pretraining));
}
inline auto fields(TrainOptions& self) {
  return std::tuple(HF_FIELD(max_updates), HF_FIELD(max_seconds), HF_FIELD(target_loss),
                    HF_FIELD(weight_decay), HF_FIELD(patience), HF_FIELD(seed), HF_FIELD(gradient_batch),
                    HF_FIELD(curvature_batch), HF_FIELD(chunk_size), HF_FIELD(frozen),
                    HF_FIELD(preconditioner), HF_FIELD(damping), HF_FIELD(cg), HF_FIELD(truncation),
                    HF_FIELD(structural_damping), HF_FIELD(method), HF_FIELD(preconditioner_batch),
                    HF_FIELD(first_order), HF_FIELD(tunes_weight_decay), HF_FIELD(keeps_best),
                    HF_FIELD(is_resumable), HF_FIELD(resumes));
}
inline auto fields(ModelOptions& self) {
  return std::tuple(HF_FIELD(targets), HF_FIELD(ignore), HF_FIELD(hidden), HF_FIELD(activation),
                    HF_FIELD(loss), HF_FIELD(network), HF_FIELD(cell), HF_FIELD(sequence), HF_FIELD(horizon),
                    HF_FIELD(warm_up), HF_FIELD(time_constants), HF_FIELD(learns_initial_state),
                    HF_FIELD(categorical), HF_FIELD(verbatim), HF_FIELD(literal), HF_FIELD(weights),
                    HF_FIELD(class_weights), HF_FIELD(balances_classes), HF_FIELD(integrates));
}
inline auto fields(PredictOptions& self) {
  return std::tuple(HF_FIELD(interval), HF_FIELD(has_deviation), HF_FIELD(is_future), HF_FIELD(derivatives));
}
inline auto fields(SolveOptions& self) {
  return std::tuple(HF_FIELD(tolerance), HF_FIELD(max_updates), HF_FIELD(max_seconds), HF_FIELD(seed),
                    HF_FIELD(hidden), HF_FIELD(activation), HF_FIELD(points));
}
inline auto fields(FitOptions& self) {
  return std::tuple(HF_FIELD(validation_fraction), HF_FIELD(training), HF_FIELD(window));
}
inline auto fields(ReadOptions& self) {
  return std::tuple(HF_FIELD(header), HF_FIELD(separator), HF_FIELD(decimal_mark), HF_FIELD(skipped_lines),
                    HF_FIELD(arrays), HF_FIELD(labels), HF_FIELD(maps), HF_FIELD(encoding));
}
/// In the order of a history file's columns.
inline auto fields(Update& self) {
  return std::tuple(HF_FIELD(number), HF_FIELD(stage), HF_FIELD(loss), HF_FIELD(validation_loss),
                    HF_FIELD(weight_decay), HF_FIELD(damping), HF_FIELD(reduction_ratio), HF_FIELD(cg_steps),
                    HF_FIELD(cg_exit), HF_FIELD(chosen_cg_step), HF_FIELD(step_length), HF_FIELD(products),
                    HF_FIELD(curvature_batch), HF_FIELD(seconds), HF_FIELD(member));
}

/// Calls `visit(name, member)` for each field. Those of a nested struct get names such as "cg.max_steps".
template <class Struct, class Visit>
void for_each_field(Struct& whole, const Visit& visit, const std::string& prefix = {}) {
  const auto take = [&]<class Member>(const Field<Member>& field) {
    if constexpr (requires { fields(field.member); }) {
      for_each_field(field.member, visit, prefix + field.name + ".");
    } else {
      visit(prefix + field.name, field.member);
    }
  };
  std::apply([&](const auto&... all) { (take(all), ...); }, fields(whole));
}

}  // namespace hf
