#include "hf/solver/linear/archive.hpp"

#include <algorithm>

#include "hf/core/base/require.hpp"

namespace hf {
namespace {

bool have_one_shape(const SavedArray& saved, const Tensor& values) {
  return saved.dtype == values.dtype && saved.rows == values.rows && saved.cols == values.cols;
}

Tensor as_host_tensor(const SavedArray& saved) {
  return {const_cast<char*>(saved.bytes.data()), saved.dtype, saved.rows, saved.cols, saved.cols};
}

}  // namespace

SavedArray save_array(Backend& backend, const Tensor& values) {
  SavedArray saved{values.dtype, values.rows, values.cols,
                   std::string(checked_bytes(values.rows, values.cols, values.dtype), 0)};
  backend.download(values, as_host_tensor(saved));
  return saved;
}

void restore(Backend& backend, const SavedArray& saved, const Tensor& values) {
  require(have_one_shape(saved, values), "the saved run is damaged: its parameters do not fit their net");
  backend.upload(as_host_tensor(saved), values);
}

void Archive::require_sound(const std::string& name, bool holds) const {
  require(holds, "the saved run is damaged: '{}{}' is missing or does not fit", prefix_, name);
}

const SavedArray& Archive::entry(const std::string& name) const {
  const auto found = state_.find(prefix_ + name);
  require_sound(name, found != state_.end());
  return found->second;
}

void Archive::tensor(const std::string& name, const Tensor& values) const {
  if (!values) return;
  if (reads()) {
    require_sound(name, have_one_shape(entry(name), values));
    restore(backend_, entry(name), values);
  } else {
    state_[prefix_ + name] = save_array(backend_, values);
  }
}

void Archive::array(const std::string& name, SavedArray& values) const {
  if (reads()) {
    values = entry(name);
  } else {
    state_[prefix_ + name] = values;
  }
}

void Archive::numbers(const std::string& name, std::vector<double>& values) const {
  if (!reads()) {
    state_[prefix_ + name] = {DType::f64,
                              1,
                              std::ssize(values),
                              {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)}};
    return;
  }
  const SavedArray& saved = entry(name);
  require_sound(name, saved.dtype == DType::f64);
  values.resize(saved.bytes.size() / sizeof(double));
  std::ranges::copy(saved.bytes, reinterpret_cast<char*>(values.data()));
}

}  // namespace hf
