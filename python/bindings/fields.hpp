#pragma once

// The library's structs and enumerations by their names in Python. One list serves both directions. The
// options' own are in the library.

#include <array>
#include <tuple>
#include <utility>

#include "hf/fields.hpp"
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
  return by_their_names(Cell::none, Cell::elman, Cell::leaky, Cell::gru, Cell::lstm, Cell::automatic);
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

inline auto fields(SoftLif& self) {
  return std::tuple(HF_FIELD(sigma), HF_FIELD(tau_rc), HF_FIELD(tau_ref), HF_FIELD(amplitude));
}
inline auto fields(NamedNumber& self) { return std::tuple(HF_FIELD(name), HF_FIELD(value)); }
inline auto fields(ModelInput& self) { return std::tuple(HF_FIELD(name), HF_FIELD(categories)); }
inline auto fields(ConditionResidual& self) {
  return std::tuple(HF_FIELD(equation), HF_FIELD(place), HF_FIELD(rms), HF_FIELD(relative),
                    HF_FIELD(is_on_fresh_points), HF_FIELD(is_met), HF_FIELD(may_be_noise));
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
inline auto fields(CustomParts& self) { return std::tuple(HF_FIELD(activations), HF_FIELD(losses)); }
inline auto fields(ClassWeight& self) { return std::tuple(HF_FIELD(name), HF_FIELD(weight)); }
inline auto fields(ParameterRange& self) { return std::tuple(HF_FIELD(first), HF_FIELD(count)); }
inline auto fields(ParameterTensor& self) {
  return std::tuple(HF_FIELD(name), HF_FIELD(shape), HF_FIELD(range));
}
inline auto fields(LayerTargets& self) { return std::tuple(HF_FIELD(layer), HF_FIELD(targets)); }
inline auto fields(Plant& self) { return std::tuple(HF_FIELD(states), HF_FIELD(advance), HF_FIELD(hidden)); }
inline auto fields(Dataset& self) {
  return std::tuple(HF_FIELD(inputs), HF_FIELD(targets), HF_FIELD(weights), HF_FIELD(steps),
                    HF_FIELD(lengths), HF_FIELD(warm_up), HF_FIELD(initial_states), HF_FIELD(output_weights),
                    HF_FIELD(layer_targets), HF_FIELD(plant));
}
inline auto fields(Series& self) { return std::tuple(HF_FIELD(inputs), HF_FIELD(targets)); }
inline auto fields(WindowOptions& self) { return std::tuple(HF_FIELD(window), HF_FIELD(warm_up)); }
inline auto fields(Summary& self) {
  return std::tuple(HF_FIELD(stop), HF_FIELD(updates), HF_FIELD(products), HF_FIELD(seconds),
                    HF_FIELD(kept_update), HF_FIELD(loss), HF_FIELD(validation_loss), HF_FIELD(history),
                    HF_FIELD(preconditioner), HF_FIELD(weight_decay));
}
inline auto fields(CurvatureSolveOptions& self) {
  return std::tuple(HF_FIELD(tolerance), HF_FIELD(max_steps), HF_FIELD(preconditioner));
}
inline auto fields(StepperOptions& self) {
  return std::tuple(HF_FIELD(weight_decay), HF_FIELD(damping), HF_FIELD(cg));
}
inline auto fields(LinearMap& self) {
  return std::tuple(HF_FIELD(first), HF_FIELD(rows), HF_FIELD(cols), HF_FIELD(bias_first));
}
inline auto fields(MapSample& self) { return std::tuple(HF_FIELD(inputs), HF_FIELD(deltas)); }
inline auto fields(TableColumn& self) {
  return std::tuple(HF_FIELD(name), HF_FIELD(numbers), HF_FIELD(text));
}
inline auto fields(TargetScore& self) {
  return std::tuple(HF_FIELD(name), HF_FIELD(model), HF_FIELD(trivial), HF_FIELD(trivial_answer));
}
inline auto fields(EnsemblePart& self) { return std::tuple(HF_FIELD(name), HF_FIELD(share)); }
inline auto fields(Metrics& self) {
  return std::tuple(HF_FIELD(rows), HF_FIELD(loss), HF_FIELD(rmse), HF_FIELD(accuracy), HF_FIELD(targets));
}
inline auto fields(Fit& self) {
  return std::tuple(HF_FIELD(summary), HF_FIELD(train), HF_FIELD(validation), HF_FIELD(is_refitted),
                    HF_FIELD(ensemble));
}

}  // namespace hf::python
