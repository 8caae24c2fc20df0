#pragma once

// The library's structs and enumerations by their names in Python. One list serves both directions.

#include <array>
#include <tuple>
#include <utility>

#include "hf/hf.hpp"

namespace hf::python {

template <class Enum, std::size_t Count>
using Choices = std::array<std::pair<std::string_view, Enum>, Count>;

template <class Enum, class... More>
auto by_their_names(Enum first, More... more) {
  return Choices<Enum, 1 + sizeof...(More)>{{{to_string(first), first}, {to_string(more), more}...}};
}

inline auto choices(DType) { return by_their_names(DType::f32, DType::f64); }
inline auto choices(Device) { return by_their_names(Device::automatic, Device::cpu, Device::gpu); }
inline auto choices(Math) { return by_their_names(Math::exact, Math::tf32, Math::bf16); }
inline auto choices(Cell) {
  return by_their_names(Cell::none, Cell::elman, Cell::leaky, Cell::gru, Cell::lstm);
}
inline auto choices(Preconditioner) {
  using P = Preconditioner;
  return by_their_names(P::automatic, P::none, P::diagonal, P::kronecker, P::low_rank, P::cholesky);
}
inline Choices<MatMulKernel, 2> choices(MatMulKernel) {
  return {{{"cublas", MatMulKernel::cublas}, {"tiled", MatMulKernel::tiled}}};
}
inline Choices<Method, 4> choices(Method) {
  return {{{"hf", Method::hessian_free},
           {"classic", Method::classic},
           {"adam", Method::adam},
           {"sgd", Method::sgd}}};
}
inline Choices<Initialization::Scheme, 3> choices(Initialization::Scheme) {
  using S = Initialization::Scheme;
  return {{{"gaussian", S::gaussian}, {"uniform", S::uniform}, {"sparse", S::sparse}}};
}

template <class Member>
struct Field {
  const char* name;
  Member& member;
};

#define HF_FIELD(name) \
  Field<decltype(self.name)> { #name, self.name }

inline auto fields(BackendOptions& self) {
  return std::tuple(HF_FIELD(device), HF_FIELD(gpu_index), HF_FIELD(threads), HF_FIELD(math),
                    HF_FIELD(matmul), HF_FIELD(graphs), HF_FIELD(cross_check), HF_FIELD(checked_operations),
                    HF_FIELD(memory_budget));
}
inline auto fields(SoftLif& self) {
  return std::tuple(HF_FIELD(sigma), HF_FIELD(tau_rc), HF_FIELD(tau_ref), HF_FIELD(amplitude));
}
inline auto fields(Layer& self) {
  return std::tuple(HF_FIELD(width), HF_FIELD(activation), HF_FIELD(cell), HF_FIELD(time_constants),
                    HF_FIELD(learns_initial_state), HF_FIELD(name),
                    Field<decltype(self.from)>{"sources", self.from}, HF_FIELD(adds), HF_FIELD(learns_bias));
}
inline auto fields(LossTerm& self) {
  return std::tuple(HF_FIELD(layer), HF_FIELD(loss), HF_FIELD(weight), HF_FIELD(level));
}
inline auto fields(Architecture& self) {
  return std::tuple(HF_FIELD(inputs), HF_FIELD(layers), HF_FIELD(loss), HF_FIELD(terms));
}
inline auto fields(Initialization& self) {
  return std::tuple(HF_FIELD(scheme), HF_FIELD(scale), HF_FIELD(connections), HF_FIELD(spectral_radius),
                    HF_FIELD(orthogonal));
}
inline auto fields(NetworkOptions& self) {
  return std::tuple(HF_FIELD(dtype), HF_FIELD(seed), HF_FIELD(initialization));
}
inline auto fields(ParameterRange& self) { return std::tuple(HF_FIELD(first), HF_FIELD(count)); }
inline auto fields(ParameterTensor& self) {
  return std::tuple(HF_FIELD(name), HF_FIELD(shape), HF_FIELD(range));
}
inline auto fields(LayerTargets& self) { return std::tuple(HF_FIELD(layer), HF_FIELD(targets)); }
inline auto fields(Dataset& self) {
  return std::tuple(HF_FIELD(inputs), HF_FIELD(targets), HF_FIELD(weights), HF_FIELD(steps),
                    HF_FIELD(lengths), HF_FIELD(warm_up), HF_FIELD(initial_states), HF_FIELD(output_weights),
                    HF_FIELD(layer_targets));
}
inline auto fields(Series& self) { return std::tuple(HF_FIELD(inputs), HF_FIELD(targets)); }
inline auto fields(WindowOptions& self) { return std::tuple(HF_FIELD(window), HF_FIELD(warm_up)); }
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
inline auto fields(Update& self) {
  return std::tuple(HF_FIELD(number), HF_FIELD(loss), HF_FIELD(validation_loss), HF_FIELD(damping),
                    HF_FIELD(reduction_ratio), HF_FIELD(cg_steps), HF_FIELD(cg_exit),
                    HF_FIELD(chosen_cg_step), HF_FIELD(step_length), HF_FIELD(products), HF_FIELD(seconds),
                    HF_FIELD(curvature_batch), HF_FIELD(weight_decay), HF_FIELD(stage));
}
inline auto fields(Summary& self) {
  return std::tuple(HF_FIELD(stop), HF_FIELD(updates), HF_FIELD(products), HF_FIELD(seconds),
                    HF_FIELD(kept_update), HF_FIELD(loss), HF_FIELD(validation_loss), HF_FIELD(history),
                    HF_FIELD(preconditioner), HF_FIELD(weight_decay));
}
inline auto fields(CurvatureSolveOptions& self) {
  return std::tuple(HF_FIELD(tolerance), HF_FIELD(max_steps), HF_FIELD(preconditioner));
}
inline auto fields(TableColumn& self) {
  return std::tuple(HF_FIELD(name), HF_FIELD(numbers), HF_FIELD(text));
}
inline auto fields(ModelOptions& self) {
  return std::tuple(HF_FIELD(targets), HF_FIELD(ignore), HF_FIELD(hidden), HF_FIELD(activation),
                    HF_FIELD(loss), HF_FIELD(network), HF_FIELD(cell), HF_FIELD(sequence), HF_FIELD(horizon),
                    HF_FIELD(warm_up), HF_FIELD(categorical), HF_FIELD(verbatim));
}
inline auto fields(FitOptions& self) {
  return std::tuple(HF_FIELD(validation_fraction), HF_FIELD(training), HF_FIELD(window));
}
inline auto fields(Metrics& self) {
  return std::tuple(HF_FIELD(rows), HF_FIELD(loss), HF_FIELD(rmse), HF_FIELD(accuracy));
}
inline auto fields(Fit& self) {
  return std::tuple(HF_FIELD(summary), HF_FIELD(train), HF_FIELD(validation), HF_FIELD(is_refitted));
}

#undef HF_FIELD

}  // namespace hf::python
