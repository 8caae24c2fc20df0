// hf::Stepper for hfopt.torch. Its functions get the library's own memory as PyTorch's tensors, through
// DLPack.

#include <bit>

#include "python/bindings/bind.hpp"

namespace hf::python {
namespace {

struct TorchStepper {
  OnBackend<Stepper> stepper;
  int gpu_index;

  nb::object tensor_of(const ConstView& view) const {
    const bool is_on_gpu = view.memory == Memory::device;
    return nb::ndarray<nb::pytorch>(
               const_cast<void*>(view.data),
               {static_cast<std::size_t>(view.rows), static_cast<std::size_t>(view.cols)}, {},
               {view.row_stride, view.col_stride},
               view.dtype == DType::f32 ? nb::dtype<float>() : nb::dtype<double>(),
               is_on_gpu ? nb::device::cuda::value : nb::device::cpu::value, is_on_gpu ? gpu_index : 0)
        .cast(nb::rv_policy::reference);
  }

  /// Makes the target call the method of that name, if the source has one.
  template <class Result, class... Views>
  void adopt(nb::handle source, const char* name, std::function<Result(Views...)>& target) const {
    if (!nb::hasattr(source, name)) return;
    target = [this, source, name](Views... views) {
      return with_interpreter([&] {
        const nb::object result = source.attr(name)(tensor_of(views)...);
        if constexpr (!std::is_void_v<Result>) return from_python<Result>(result, name);
      });
    };
  }

  nb::object step(const WritableArray& parameters, nb::handle source) const {
    StepProblem problem{.cases = from_python<Index>(source.attr("cases")),
                        .rows = from_python<Index>(nb::getattr(source, "rows", nb::int_(0))),
                        .maps = from_python<std::vector<LinearMap>>(nb::getattr(source, "maps", nb::list()))};
    adopt(source, "loss", problem.loss);
    adopt(source, "gradient", problem.gradient);
    adopt(source, "curvature_product", problem.curvature_product);
    adopt(source, "residuals", problem.residuals);
    adopt(source, "jacobian", problem.jacobian);
    adopt(source, "sample", problem.sample);
    return to_python(stepper.use([&](Stepper& it) { return it.step(view_of(parameters), problem); }));
  }

  nb::object step_net(const WritableArray& parameters, nb::handle architecture, const nb::dict& batch) const {
    const auto layers = from_python<Architecture>(architecture);
    const auto cases = from_python<Dataset>(batch);
    return to_python(stepper.use([&](Stepper& it) { return it.step(view_of(parameters), layers, cases); }));
  }

  nb::dict save() const {
    nb::dict entries;
    for (const auto& [name, array] : stepper.use(&Stepper::save))
      entries[name.c_str()] = nb::make_tuple(to_string(array.dtype), array.rows, array.cols,
                                             nb::bytes(array.bytes.data(), array.bytes.size()));
    return entries;
  }

  void restore(const nb::dict& entries) const {
    SavedState saved;
    for (const auto& [name, entry] : entries) {
      const auto bytes = nb::cast<nb::bytes>(entry[3]);
      saved[nb::cast<std::string>(name)] = {from_python<DType>(entry[0]),
                                            nb::cast<Index>(entry[1]),
                                            nb::cast<Index>(entry[2]),
                                            {bytes.c_str(), bytes.size()}};
    }
    stepper.use([&](Stepper& it) { it.restore(std::move(saved)); });
  }
};

}  // namespace

void bind_stepper(nb::module_& module) {
  nb::class_<TorchStepper>(module, "Stepper")
      .def("__init__",
           [](TorchStepper* self, const nb::dict& backend_options, std::uintptr_t stream,
              const nb::dict& options) {
             auto device = from_python<BackendOptions>(backend_options);
             if (device.device == Device::gpu) device.stream = std::bit_cast<void*>(stream);
             const auto parsed = from_python<StepperOptions>(options);
             new (self) TorchStepper{{std::make_shared<SharedBackend>(make_backend(device)),
                                      [&](const BackendHandle& handle) { return Stepper(handle, parsed); }},
                                     device.gpu_index};
           })
      .def("step", &TorchStepper::step, nb::arg().noconvert(), nb::arg())
      .def("step_net", &TorchStepper::step_net, nb::arg().noconvert(), nb::arg(), nb::arg())
      .def("save", &TorchStepper::save)
      .def("restore", &TorchStepper::restore);
}

}  // namespace hf::python
