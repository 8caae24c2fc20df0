#include "python/bindings/bind.hpp"

namespace hf::python {
namespace {

void log_in_python(std::string_view message) {
  with_interpreter(
      [&] { nb::module_::import_("hfopt._backend").attr("log")(nb::bytes(message.data(), message.size())); });
}

void bind_errors(nb::module_& module) {
  const nb::exception<Error> error(module, "Error");
  const auto also = [&](PyObject* builtin) { return nb::make_tuple(error, nb::handle(builtin)); };
  const nb::exception<InputError> input(module, "InputError", also(PyExc_ValueError));
  const nb::exception<DeviceError> device(module, "DeviceError", also(PyExc_RuntimeError));
  const nb::exception<CheckError> check(module, "CheckError", also(PyExc_RuntimeError));
  for (const nb::handle type : std::initializer_list<nb::handle>{error, input, device, check})
    type.attr("__module__") = "hfopt";
}

void bind_backend(nb::module_& module) {
  nb::class_<SharedBackend>(module, "Backend")
      .def("__init__",
           [](SharedBackend* self, const nb::dict& options) {
             auto parsed = from_python<BackendOptions>(options);
             parsed.log = log_in_python;
             new (self) SharedBackend(make_backend(parsed));
           })
      .def("device", [](const SharedBackend& self) { return to_string(self.handle.device()); })
      .def("math", [](const SharedBackend& self) { return to_string(self.handle.math()); })
      .def("description", [](const SharedBackend& self) { return self.handle.description(); })
      .def("cross_check_report",
           [](SharedBackend& self) { return self.run([&] { return self.handle.cross_check_report(); }); });
}

}  // namespace
}  // namespace hf::python

NB_MODULE(_core, module) {
  using namespace hf::python;
  // Objects that daemon threads or tracebacks hold at the end are no fault of the user's.
  nb::set_leak_warnings(false);
  module.attr("version") = hf::version();
  module.def("describe_system", &hf::describe_system);
  bind_errors(module);
  bind_backend(module);
  bind_network(module);
  bind_model(module);
  bind_problems(module);
  bind_equations(module);
  bind_stepper(module);
}
