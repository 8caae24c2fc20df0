#include "python/bindings/custom_parts.hpp"

#include <algorithm>

#include "python/bindings/convert.hpp"
#include "python/bindings/interpreter_lock.hpp"

namespace hf::python {
namespace {

/// Calls a part's `_evaluate`, which gives a matrix for each of the three fields of `Values`. The library
/// copies, calls and destroys this without the interpreter's lock.
template <class Values>
class PartFunction {
 public:
  explicit PartFunction(nb::handle part)
      : part_(part.inc_ref().ptr(), [](PyObject* held) { with_interpreter([&] { Py_DECREF(held); }); }) {}

  nb::object part() const { return nb::borrow(part_.get()); }

  Values operator()(const std::same_as<Matrix> auto&... arguments) const {
    return with_interpreter([&] {
      const nb::object results = nb::handle(part_.get()).attr("_evaluate")(to_numpy(arguments)...);
      return Values{matrix_from(results[0]), matrix_from(results[1]), matrix_from(results[2])};
    });
  }

 private:
  static Matrix matrix_from(nb::handle source) {
    const auto array =
        nb::cast<nb::ndarray<const double, nb::ndim<2>, nb::c_contig, nb::device::cpu>>(source);
    Matrix matrix(static_cast<Index>(array.shape(0)), static_cast<Index>(array.shape(1)));
    std::copy_n(array.data(), array.size(), matrix.begin());
    return matrix;
  }

  std::shared_ptr<PyObject> part_;
};

}  // namespace

Activation custom_activation_from(nb::handle source) {
  const auto make = from_python<bool>(source.attr("mixes_units"), "mixes_units") ? batch_layer_activation
                                                                                 : batch_activation;
  return make(from_python<std::string>(source.attr("name"), "name"), PartFunction<ActivationValues>(source));
}

Loss custom_loss_from(nb::handle source) {
  const auto name = from_python<std::string>(source.attr("name"), "name");
  const PartFunction<LossValues> function(source);
  if (!from_python<bool>(source.attr("takes_rows"), "takes_rows")) return batch_loss(name, function);
  const nb::object count = source.attr("target_count");
  return count.is_none() ? batch_row_loss(name, function)
                         : batch_row_loss(name, function, from_python<Index>(count, "target_count"));
}

nb::object source_of(const BatchActivation& function) {
  return function.target<PartFunction<ActivationValues>>()->part();
}

nb::object source_of(const BatchLoss& function) {
  return function.target<PartFunction<LossValues>>()->part();
}

}  // namespace hf::python
