#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hf/api/stepper.hpp"
#include "hf/core/backend/backend.hpp"
#include "hf/fields.hpp"

namespace hf {

SavedArray save_array(Backend& backend, const Tensor& values);
/// Throws InputError unless both have one type and shape.
void restore(Backend& backend, const SavedArray& saved, const Tensor& values);

/// Writes variables to a SavedState or reads them back, so that a class lists its state once for both.
/// Numbers are stored as f64. Reading throws InputError if an entry is missing or does not fit.
class Archive {
 public:
  enum class Mode { write, read };

  Archive(Backend& backend, SavedState& state, Mode mode, std::string prefix = {})
      : backend_(backend), state_(state), mode_(mode), prefix_(std::move(prefix)) {}

  bool reads() const { return mode_ == Mode::read; }
  Archive within(const std::string& name) const { return {backend_, state_, mode_, prefix_ + name + "."}; }
  void require_sound(const std::string& name, bool holds) const;

  /// Nothing happens to one that is left out.
  void tensor(const std::string& name, const Tensor& values) const;
  void array(const std::string& name, SavedArray& values) const;
  void numbers(const std::string& name, std::vector<double>& values) const;

  /// Any arithmetic type or enumeration, which may be optional.
  template <class T>
  void operator()(const std::string& name, T& value) const {
    std::vector<double> one{encode(value)};
    numbers(name, one);
    require_sound(name, one.size() == 1);
    if (reads()) decode(name, one.front(), value);
  }

  /// A column for each field of the records.
  template <class Record>
  void records(std::vector<Record>& all) const {
    std::map<std::string, std::vector<double>> columns;
    Record blank{};
    for_each_field(blank, [&](const std::string& name, auto& /*value*/) { columns[name] = {}; });
    for (Record& record : all)
      for_each_field(record,
                     [&](const std::string& name, auto& value) { columns[name].push_back(encode(value)); });
    for (auto& [name, values] : columns) {
      numbers(name, values);
      require_sound(name, values.size() == columns.begin()->second.size());
    }
    all.resize(columns.begin()->second.size());
    for (std::size_t k = 0; k < all.size() && reads(); ++k)
      for_each_field(all[k],
                     [&](const std::string& name, auto& value) { decode(name, columns[name][k], value); });
  }

  /// Whether the optional has a value. Reading makes or removes it.
  template <class T, class... Arguments>
  bool presence(const std::string& name, std::optional<T>& value, Arguments&&... to_make) const {
    bool is_there = value.has_value();
    (*this)("has_" + name, is_there);
    if (reads()) value = is_there ? std::optional<T>(T{std::forward<Arguments>(to_make)...}) : std::nullopt;
    return is_there;
  }

 private:
  template <class T>
  static double encode(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      return static_cast<int>(value);
    } else if constexpr (std::is_arithmetic_v<T>) {
      return static_cast<double>(value);
    } else {
      return value ? encode(*value) : NAN;
    }
  }

  template <class T>
  void decode(const std::string& name, double number, T& value) const {
    if constexpr (std::is_floating_point_v<T>) {
      value = number;
    } else if constexpr (std::is_enum_v<T> || std::is_integral_v<T>) {
      require_sound(
          name, number == std::floor(number) && std::abs(number) < (sizeof(T) == sizeof(Index) ? 1e15 : 1e9));
      value = static_cast<T>(static_cast<Index>(number));
    } else if (std::isnan(number)) {
      value.reset();
    } else {
      decode(name, number, value.emplace());
    }
  }

  const SavedArray& entry(const std::string& name) const;

  Backend& backend_;
  SavedState& state_;
  Mode mode_;
  std::string prefix_;
};

}  // namespace hf
