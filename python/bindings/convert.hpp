#pragma once

// Between Python's values and the library's. A struct is a dict, in which None or no entry keeps the default.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "python/bindings/arrays.hpp"
#include "python/bindings/fields.hpp"

namespace hf::python {

template <class T>
concept Struct = requires(T& value) {
  fields(value);
};
template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept List = std::same_as<T, std::vector<typename T::value_type>>;

[[noreturn]] void reject_type(const std::string& name, std::string_view expected, nb::handle found);
[[noreturn]] void reject_choice(const std::string& name, const std::vector<std::string_view>& known,
                                nb::handle found);
/// A dict, or a dataclass's attributes. Raises TypeError if it has any other names than those.
nb::dict entries_of(nb::handle source, const std::string& name, const std::vector<std::string_view>& known);
/// A string or a number stands for a list of one.
nb::list items_of(nb::handle source);
Activation activation_from(nb::handle source, const std::string& name);
Loss loss_from(nb::handle source, const std::string& name);
using PlantFunction = decltype(Plant::advance);
/// The function must outlive the result. It returns the next state and both Jacobians as one vector.
PlantFunction plant_function_from(nb::handle function);
nb::object to_python(const Activation& activation);
nb::object to_python(const Loss& loss);

/// `name` is for messages. A view lasts as long as its array.
template <class T>
T from_python(nb::handle source, const std::string& name = {}) {
  T value{};
  if constexpr (Struct<T>) {
    std::apply(
        [&](auto... all) {
          const nb::dict entries = entries_of(source, name, {all.name...});
          const auto read = [&]<class Member>(Field<Member> field) {
            if (const nb::object entry = entries.get(field.name, nb::none()); !entry.is_none())
              field.member = from_python<Member>(entry, field.name);
          };
          (read(all), ...);
        },
        fields(value));
  } else if constexpr (Optional<T>) {
    value = from_python<typename T::value_type>(source, name);
  } else if constexpr (List<T>) {
    for (const nb::handle item : items_of(source))
      value.push_back(from_python<typename T::value_type>(item, name));
  } else if constexpr (std::is_enum_v<T>) {
    std::vector<std::string_view> known;
    for (const auto& choice : choices(value)) {
      if (source.equal(nb::cast(choice.first))) return choice.second;
      known.push_back(choice.first);
    }
    reject_choice(name, known, source);
  } else if constexpr (std::same_as<T, ConstView>) {
    value = nb::isinstance<DlpackMatrix>(source) ? nb::cast<const DlpackMatrix&>(source).view()
                                                 : view_of(nb::cast<Array>(source, false));
  } else if constexpr (std::same_as<T, Activation>) {
    value = activation_from(source, name);
  } else if constexpr (std::same_as<T, PlantFunction>) {
    value = plant_function_from(source);
  } else if constexpr (std::same_as<T, Loss>) {
    value = loss_from(source, name);
  } else {
    const bool is_numpy_scalar = nb::hasattr(source, "ndim") && source.attr("ndim").equal(nb::int_(0));
    if (!nb::try_cast(is_numpy_scalar ? source.attr("item")() : nb::borrow(source), value)) {
      reject_type(name,
                  std::same_as<T, bool>    ? "True or False"
                  : std::is_unsigned_v<T>  ? "a whole number of 0 or more"
                  : std::integral<T>       ? "a whole number"
                  : std::floating_point<T> ? "a number"
                                           : "a string",
                  source);
    }
  }
  return value;
}

template <class T>
nb::object to_python(T value) {  // NOLINT(performance-unnecessary-value-param): its parts are moved from
  if constexpr (Struct<T>) {
    nb::dict entries;
    std::apply([&](auto... all) { ((entries[all.name] = to_python(std::move(all.member))), ...); },
               fields(value));
    return entries;
  } else if constexpr (Optional<T>) {
    return value ? to_python(std::move(*value)) : nb::none();
  } else if constexpr (List<T>) {
    nb::list items;
    for (auto& item : value) items.append(to_python(std::move(item)));
    return nb::tuple(items);
  } else if constexpr (std::is_enum_v<T>) {
    return nb::cast(to_string(value));
  } else {
    return nb::cast(value);
  }
}

}  // namespace hf::python
