// The package has turned equations into a path, or into lists of names and texts.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/bind.hpp"

namespace hf::python {
namespace {

using Texts = std::vector<std::string>;
using NamedTexts = std::vector<std::pair<std::string, Texts>>;

std::vector<Definition> definitions_from(nb::handle source) {
  std::vector<Definition> definitions;
  for (const auto& [name, texts] : nb::cast<NamedTexts>(source)) definitions.push_back({name, texts.at(0)});
  return definitions;
}

Condition condition_from(nb::handle source) {
  const auto [equation, at, points, where] =
      nb::cast<std::tuple<std::string, NamedTexts, std::optional<Table>, std::string>>(source);
  Condition condition{equation, {}, points, where};
  for (const auto& [variable, values] : at)
    condition.at.push_back({variable, {values.begin(), values.end()}});
  return condition;
}

Equations equations_from(const nb::dict& parts) {
  Equations equations{nb::cast<Texts>(parts["fields"]),
                      {},
                      {},
                      nb::cast<Texts>(parts["periodic"]),
                      nb::cast<std::string>(parts["inside"]),
                      definitions_from(parts["constants"]),
                      definitions_from(parts["unknowns"])};
  for (const auto& [variable, ends] : nb::cast<NamedTexts>(parts["domain"]))
    equations.domain.push_back({variable, ends.at(0), ends.at(1)});
  for (const nb::handle condition : parts["condition"])
    equations.conditions.push_back(condition_from(condition));
  return equations;
}

/// It keeps the whole alive.
template <class Whole>
OnBackend<Model> model_in(const OnBackend<Whole>& whole) {
  return OnBackend<Model>::part_of(whole, [](Whole& object) { return &object.model; });
}

/// `keep` gets the Solution, even of a run that an exception has stopped.
void solve_equations(const BackendPointer& backend, const Equations& equations, const nb::dict& options,
                     const OnBackend<Model>* resumed, nb::handle callback, nb::handle keep) {
  auto parsed = from_python<SolveOptions>(options);
  TrainOptions watched;
  TrainingWatch watch(watched, callback);
  parsed.callback = [&](const Update& update, const std::function<Model()>& /*best_model*/) {
    return watched.callback(update);
  };
  if (resumed != nullptr) parsed.resumed = resumed->use([](const Model& model) { return &model; });
  backend->run([&] {
    return watch.over(*backend, [&] {
      Solution solution = solve(backend->handle, equations, parsed);
      with_interpreter([&] {
        keep(OnBackend<Solution>(backend, [&](const BackendHandle&) { return std::move(solution); }));
      });
      return true;
    });
  });
}

template <class Function, class... Vectors>
nb::object call_problem(const OnBackend<Collocation>& self, Function LeastSquares::*function, Index size,
                        const Vectors&... arguments) {
  std::vector<double> result(size);
  self.use([&](const Collocation& first) { (first.problem.*function)(arguments..., result); });
  return nb::cast(to_numpy(std::move(result)));
}

void bind_collocation(nb::module_& module) {
  using First = OnBackend<Collocation>;
  const auto residual_count = [](const First& self) {
    return self.use([](const Collocation& first) { return first.problem.residual_count; });
  };
  nb::class_<First>(module, "Collocation")
      .def("__init__",
           [](First* self, const BackendPointer& backend, const Equations& equations,
              const nb::dict& options) {
             const auto parsed = from_python<SolveOptions>(options);
             new (self) First(
                 backend, [&](const BackendHandle& handle) { return collocate(handle, equations, parsed); });
           })
      .def("model", model_in<Collocation>)
      .def("parameters",
           [](const First& self) {
             return to_numpy(self.use([](const Collocation& first) { return first.parameters; }));
           })
      .def("residuals",
           [=](const First& self, const Vector& x) {
             return call_problem(self, &LeastSquares::residuals, residual_count(self), copy_of(x));
           })
      .def("jacobian_product",
           [=](const First& self, const Vector& x, const Vector& v) {
             return call_problem(self, &LeastSquares::jacobian_product, residual_count(self), copy_of(x),
                                 copy_of(v));
           })
      .def("transposed_product", [](const First& self, const Vector& x, const Vector& u) {
        return call_problem(self, &LeastSquares::transposed_product, std::ssize(x), copy_of(x), copy_of(u));
      });
}

}  // namespace

void bind_equations(nb::module_& module) {
  using Solved = OnBackend<Solution>;
  nb::class_<Equations>(module, "Equations")
      .def("__init__",
           [](Equations* self, const nb::dict& parts) { new (self) Equations(equations_from(parts)); })
      .def_static("read", [](const std::filesystem::path& path) {
        return without_interpreter([&] { return read_equations(path); });
      });
  nb::class_<Solved>(module, "Solution")
      .def("model", model_in<Solution>)
      .def("summary",
           [](const Solved& self) {
             return to_python(self.use([](const Solution& solution) { return solution.summary; }));
           })
      .def("conditions",
           [](const Solved& self) {
             return to_python(self.use([](const Solution& solution) { return solution.conditions; }));
           })
      .def("save_report",
           [](const Solved& self, const Equations& equations, const std::filesystem::path& path) {
             self.use([&](const Solution& solution) { save_report(solution, equations, path); });
           });
  module.def("solve", solve_equations, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
             nb::arg());
  bind_collocation(module);
}

}  // namespace hf::python
