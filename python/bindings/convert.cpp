#include "python/bindings/convert.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "python/bindings/custom_parts.hpp"
#include "python/bindings/interpreter_lock.hpp"

namespace hf::python {
namespace {

bool is_a(nb::handle value, const char* class_name) {
  return nb::isinstance(value, nb::module_::import_("hfopt").attr(class_name));
}

}  // namespace

void reject_type(const std::string& name, std::string_view expected, nb::handle found) {
  throw nb::type_error(fmt::format("{} must be {}, not {}", name, expected, nb::repr(found).c_str()).c_str());
}

void reject_choice(const std::string& name, const std::vector<std::string_view>& known, nb::handle found) {
  throw InputError(fmt::format("there is no {} {}; choose from: {}", name, nb::repr(found).c_str(),
                               fmt::join(known, ", ")));
}

nb::dict entries_of(nb::handle source, const std::string& name, const std::vector<std::string_view>& known) {
  const nb::object entries = nb::getattr(source, "__dict__", source);
  if (!nb::isinstance<nb::dict>(entries))
    reject_type(name, fmt::format("a dict with any of: {}", fmt::join(known, ", ")), source);
  for (const nb::handle key : entries) {
    if (std::ranges::count(known, nb::str(key).c_str()) == 0) {
      throw nb::type_error(fmt::format("there is no option {}{}; choose from: {}", nb::repr(key).c_str(),
                                       name.empty() ? "" : " in " + name, fmt::join(known, ", "))
                               .c_str());
    }
  }
  return nb::borrow<nb::dict>(entries);
}

nb::list items_of(nb::handle source) {
  const bool is_one =
      nb::isinstance<nb::str>(source) || nb::isinstance<nb::dict>(source) || !nb::hasattr(source, "__iter__");
  return nb::list(is_one ? nb::make_tuple(source) : source);
}

Activation activation_from(nb::handle source, const std::string& name) {
  if (is_a(source, "CustomActivation")) return custom_activation_from(source);
  if (PyCallable_Check(source.ptr()) != 0) reject_type(name, "a name or a CustomActivation", source);
  return is_a(source, "SoftLif") ? soft_lif(from_python<SoftLif>(source, name))
                                 : Activation::named(from_python<std::string>(source, name));
}

Loss loss_from(nb::handle source, const std::string& name) {
  if (is_a(source, "CustomLoss")) return custom_loss_from(source);
  if (PyCallable_Check(source.ptr()) != 0) reject_type(name, "a name or a CustomLoss", source);
  return is_a(source, "Huber") ? huber_loss(from_python<double>(source.attr("delta"), "delta"))
                               : Loss::named(from_python<std::string>(source, name));
}

PlantFunction plant_function_from(nb::handle function) {
  return [function](const PlantStep& at) {
    with_interpreter([&] {
      const auto copy = [](std::span<const double> values) {
        return to_numpy(std::vector(values.begin(), values.end()));
      };
      const auto results =
          nb::cast<Vector>(function(at.step, copy(at.state), copy(at.given), copy(at.controls)));
      const double* next = results.data();
      for (const std::span<double> part :
           {at.next, std::span<double>(at.by_state), std::span<double>(at.by_controls)}) {
        std::copy_n(next, part.size(), part.begin());
        next += part.size();
      }
    });
  };
}

nb::object to_python(const Activation& activation) {
  if (activation.custom_function()) return source_of(activation.custom_function());
  const std::optional<SoftLif> constants = activation.soft_lif_constants();
  return constants ? nb::module_::import_("hfopt").attr("SoftLif")(**to_python(*constants))
                   : nb::cast(activation.name());
}

nb::object to_python(const Loss& loss) {
  if (loss.custom_function()) return source_of(loss.custom_function());
  const std::optional<double> delta = loss.huber_delta();
  return delta ? nb::module_::import_("hfopt").attr("Huber")(*delta) : nb::cast(loss.name());
}

}  // namespace hf::python
