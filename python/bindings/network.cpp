#include "python/bindings/bind.hpp"

namespace hf::python {
namespace {

using Net = OnBackend<Network>;

nb::object train_net(const Net& net, const nb::dict& data, nb::handle validation, const nb::dict& options,
                     nb::handle callback) {
  const auto training = from_python<Dataset>(data);
  const auto held_out = validation.is_none() ? std::nullopt : std::optional(from_python<Dataset>(validation));
  auto parsed = from_python<TrainOptions>(options);
  TrainingWatch watch(parsed, callback);
  return to_python(net.use([&](Network& network) {
    return watch.over(*net.backend(), [&] {
      return held_out ? train(network, training, *held_out, parsed) : train(network, training, parsed);
    });
  }));
}

/// Returns `function(the net, the data)`.
template <class Function>
auto on_data(const Net& net, const nb::dict& data, const Function& function) {
  const auto cases = from_python<Dataset>(data);
  return net.use([&](const Network& network) { return function(network, cases); });
}

void bind_architectures(nb::module_& module) {
  module.def("chain", [](nb::handle widths, nb::handle cell, nb::handle activation, nb::handle loss) {
    const auto sizes = from_python<std::vector<Index>>(widths, "widths");
    const auto kind = from_python<Cell>(cell, "cell");
    const auto hidden = from_python<Activation>(activation, "activation");
    const auto score = from_python<Loss>(loss, "loss");
    return to_python(kind == Cell::none ? mlp(sizes, hidden, score) : rnn(sizes, kind, hidden, score));
  });
  module.def("sequences", [](const nb::list& series, const nb::dict& options) {
    const Dataset cut =
        sequences(from_python<std::vector<Series>>(series), from_python<WindowOptions>(options));
    return nb::make_tuple(to_numpy(cut.inputs, cut.owner), to_numpy(cut.targets, cut.owner),
                          to_numpy(cut.lengths, cut.owner));
  });
}

/// Makes the backend's stream wait for the work that fills the tensor. That needs the backend's lock, since
/// another thread may be recording a graph on the stream.
DlpackMatrix import_tensor(SharedBackend& backend, nb::handle tensor) {
  return backend.run([&] {
    return with_interpreter([&] {
      void* stream = backend.handle.stream();
      const nb::object capsule = tensor.attr("__dlpack__")(
          nb::arg("stream") =
              stream == nullptr ? nb::none() : nb::cast(reinterpret_cast<std::uintptr_t>(stream)));
      return DlpackMatrix{nb::cast<decltype(DlpackMatrix::array)>(capsule, false)};
    });
  });
}

void bind_dlpack(nb::module_& module) {
  nb::class_<DlpackMatrix>(module, "DlpackMatrix")
      .def("__init__", [](DlpackMatrix* self, SharedBackend& backend,
                          nb::handle tensor) { new (self) DlpackMatrix(import_tensor(backend, tensor)); })
      .def("has_adjacent_elements", &DlpackMatrix::has_adjacent_elements);
}

void bind_curvature(nb::module_& module) {
  using Self = OnBackend<Curvature>;
  nb::class_<Self>(module, "Curvature")
      .def("__init__",
           [](Self* self, const Net& net, const nb::dict& data) {
             const auto cases = from_python<Dataset>(data);
             new (self) Self(net, [&](const Network& network) { return Curvature(network, cases); });
           })
      .def("gauss_newton_product",
           [](const Self& self, const Vector& vector) {
             return to_numpy(
                 self.use([&](const Curvature& it) { return it.gauss_newton_product(copy_of(vector)); }));
           })
      .def("hessian_product",
           [](const Self& self, const Vector& vector) {
             return to_numpy(
                 self.use([&](const Curvature& it) { return it.hessian_product(copy_of(vector)); }));
           })
      .def("solve", [](const Self& self, const Vector& b, double damping, const nb::dict& options) {
        const auto parsed = from_python<CurvatureSolveOptions>(options);
        CurvatureSolution found = self.use(
            [&](const Curvature& it) { return it.solve(copy_of(b), damping, parsed, signal_check()); });
        return nb::make_tuple(to_numpy(std::move(found.x)), to_string(found.exit), found.residual,
                              found.steps);
      });
}

}  // namespace

void bind_network(nb::module_& module) {
  nb::class_<Net> type(module, "Network");
  bind_saving(type);
  type.def("__init__",
           [](Net* self, const BackendPointer& backend, nb::handle architecture, const nb::dict& options) {
             const auto layers = from_python<Architecture>(architecture, "the architecture");
             const auto parsed = from_python<NetworkOptions>(options);
             new (self)
                 Net(backend, [&](const BackendHandle& handle) { return Network(handle, layers, parsed); });
           })
      .def("architecture", [](const Net& self) { return to_python(self.use(&Network::architecture)); })
      .def("describe", [](const Net& self) { return printable(to_string(self.use(&Network::architecture))); })
      .def("dtype", [](const Net& self) { return to_string(self.use(&Network::dtype)); })
      .def("tensors", [](const Net& self) { return to_python(self.use(&Network::tensors)); })
      .def("parameters", [](const Net& self) { return to_numpy(self.use(&Network::parameters)); })
      .def("set_parameters",
           [](const Net& self, const Vector& flat) {
             self.use([&](Network& net) { net.set_parameters(copy_of(flat)); });
           })
      .def("initial_state",
           [](const Net& self, Index count) {
             return to_numpy(self.use([&](const Network& net) { return net.initial_state(count); }));
           })
      .def(
          "predict",
          [](const Net& self, nb::handle inputs, const WritableArray& outputs) {
            const auto rows = from_python<ConstView>(inputs);
            self.use([&](const Network& net) { net.predict(rows, view_of(outputs)); });
          },
          nb::arg(), nb::arg().noconvert())
      .def(
          "advance",
          [](const Net& self, nb::handle inputs, const WritableArray& state, const WritableArray& outputs) {
            const auto rows = from_python<ConstView>(inputs);
            self.use([&](const Network& net) { net.advance(rows, view_of(state), view_of(outputs)); });
          },
          nb::arg(), nb::arg().noconvert(), nb::arg().noconvert())
      .def("jacobian",
           [](const Net& self, nb::handle inputs) {
             const auto rows = from_python<ConstView>(inputs);
             return to_numpy(self.use([&](const Network& net) { return net.jacobian(rows); }));
           })
      .def("loss", [](const Net& self, const nb::dict& data) { return on_data(self, data, mean_loss); })
      .def("gradient",
           [](const Net& self, const nb::dict& data) { return to_numpy(on_data(self, data, loss_gradient)); })
      .def("layer_outputs",
           [](const Net& self, const nb::dict& data, const std::string& layer) {
             return to_numpy(on_data(self, data, [&](const Network& net, const Dataset& cases) {
               return layer_outputs(net, cases, layer);
             }));
           })
      .def("train", train_net, nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none());
  bind_architectures(module);
  bind_dlpack(module);
  bind_curvature(module);
}

}  // namespace hf::python
