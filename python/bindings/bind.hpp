#pragma once

// hfopt._core, which _core.pyi describes. The package's own modules give it names, defaults and types.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/shared_ptr.h>

#include "python/bindings/convert.hpp"
#include "python/bindings/training_watch.hpp"

namespace hf::python {

using BackendPointer = std::shared_ptr<SharedBackend>;

void bind_network(nb::module_& module);
void bind_model(nb::module_& module);
void bind_equations(nb::module_& module);
void bind_problems(nb::module_& module);
void bind_stepper(nb::module_& module);

/// The methods that store a net or a model.
template <class T>
void bind_saving(nb::class_<OnBackend<T>>& type) {
  type.def("save",
           [](const OnBackend<T>& self, const std::filesystem::path& path) {
             self.use([&](T& object) { save(object, path); });
           })
      .def("to_c",
           [](const OnBackend<T>& self, const std::string& prefix) {
             return self.use([&](T& object) { return to_c(object, prefix); });
           })
      .def("to_bytes", [](const OnBackend<T>& self) {
        const std::string bytes = self.use([](T& object) { return to_bytes(object); });
        return nb::bytes(bytes.data(), bytes.size());
      });
}

}  // namespace hf::python
