#include <cmath>

#include "python/bindings/bind.hpp"

namespace hf::python {
namespace {

using Fitted = OnBackend<Model>;

/// Its numbers, and its text if it has any.
nb::tuple column_of(const Table& table, Index col) {
  std::vector<double> numbers(table.rows());
  bool has_text = false;
  for (Index row = 0; row < table.rows(); ++row) {
    numbers[row] = table.number(row, col);
    has_text = has_text || (std::isnan(numbers[row]) && !table.text(row, col).empty());
  }
  nb::list text;
  for (Index row = 0; has_text && row < table.rows(); ++row) text.append(table.text(row, col));
  return nb::make_tuple(to_numpy(std::move(numbers)), text);
}

void bind_table(nb::module_& module) {
  nb::class_<Table>(module, "Table")
      .def("__init__",
           [](Table* self, const nb::list& columns) {
             new (self) Table(from_python<std::vector<TableColumn>>(columns));
           })
      .def("names",
           [](const Table& self) {
             nb::list names;
             for (Index col = 0; col < self.cols(); ++col) names.append(self.name(col));
             return names;
           })
      .def("empty_rows", [](const Table& self) { return to_python(self.empty_rows()); })
      .def("column", column_of);
  module.def("read_table", [](const std::filesystem::path& path, const std::string& encoding) {
    return without_interpreter([&] { return read_table(path, {.encoding = encoding}); });
  });
}

/// `keep` gets the Fit, even of a run that an exception has stopped.
void fit_model(const Fitted& self, const Table& table, const nb::dict& options, nb::handle callback,
               nb::handle keep) {
  auto parsed = from_python<FitOptions>(options);
  TrainingWatch watch(parsed.training, callback);
  self.use([&](Model& model) {
    return watch.over(*self.backend(), [&] {
      Fit outcome = fit(model, table, parsed);
      with_interpreter([&] { keep(to_python(outcome)); });
      return outcome;
    });
  });
}

void widen(Model& model) {
  const Network& narrow = model.network();
  Network wide(narrow.backend(), narrow.architecture(), {.dtype = DType::f64});
  wide.set_parameters(narrow.parameters());
  model.network() = std::move(wide);
}

}  // namespace

void bind_model(nb::module_& module) {
  bind_table(module);
  nb::class_<Fitted> type(module, "Model");
  bind_saving(type);
  type.def("__init__",
           [](Fitted* self, const BackendPointer& backend, const Table& table, const nb::dict& options) {
             const auto parsed = from_python<ModelOptions>(options);
             new (self)
                 Fitted(backend, [&](const BackendHandle& handle) { return Model(handle, table, parsed); });
           })
      .def_static(
          "load",
          [](const BackendPointer& backend, const std::filesystem::path& path, const nb::dict& custom) {
            const auto parts = from_python<CustomParts>(custom);
            return Fitted(backend,
                          [&](const BackendHandle& handle) { return load_model(handle, path, parts); });
          })
      .def_static("from_bytes",
                  [](const BackendPointer& backend, const nb::bytes& bytes, const nb::dict& custom) {
                    const auto parts = from_python<CustomParts>(custom);
                    const std::string_view file(bytes.c_str(), bytes.size());
                    return Fitted(backend, [&](const BackendHandle& handle) {
                      return model_from_bytes(handle, std::string(file), parts);
                    });
                  })
      .def("network",
           [](const Fitted& self) {
             return OnBackend<Network>::part_of(self, [](Model& model) { return &model.network(); });
           })
      .def("widen", [](const Fitted& self) { self.use(widen); })
      .def("warm_up", [](const Fitted& self) { return self.use(&Model::warm_up); })
      .def("set_warm_up",
           [](const Fitted& self, Index steps) { self.use([&](Model& model) { model.set_warm_up(steps); }); })
      .def("unknowns",
           [](const Fitted& self) {
             return to_python(self.use([](const Model& model) { return model.unknowns(); }));
           })
      .def("is_bare", [](const Fitted& self) { return self.use(&Model::is_bare); })
      .def("describe", [](const Fitted& self) { return self.use(&Model::describe); })
      .def("read_table",
           [](const Fitted& self, const std::filesystem::path& path, const std::string& encoding) {
             return self.use(
                 [&](const Model& model) { return read_table_for(model, path, {.encoding = encoding}); });
           })
      .def("predict",
           [](const Fitted& self, const Table& table, const nb::dict& options) {
             const auto parsed = from_python<PredictOptions>(options);
             return self.use([&](const Model& model) { return model.predict(table, parsed); });
           })
      .def("inputs", [](const Fitted& self) { return to_python(self.use(&Model::inputs)); })
      .def("outputs", [](const Fitted& self) { return to_python(self.use(&Model::outputs)); })
      .def("jacobian",
           [](const Fitted& self, const Table& table) {
             return to_numpy(self.use([&](const Model& model) { return model.jacobian(table); }));
           })
      .def("evaluate",
           [](const Fitted& self, const Table& table) {
             return to_python(self.use([&](const Model& model) { return model.evaluate(table); }));
           })
      .def("fit", fit_model, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace hf::python
