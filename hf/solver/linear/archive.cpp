#include "hf/solver/linear/archive.hpp"

#include <algorithm>

#include "hf/core/base/require.hpp"

namespace hf {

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
  if (!reads()) {
    state_[prefix_ + name] = {values.dtype, values.rows, values.cols,
                              std::string(checked_bytes(values.rows, values.cols, values.dtype), 0)};
  }
  const SavedArray& saved = entry(name);
  require_sound(name, saved.dtype == values.dtype && saved.rows == values.rows && saved.cols == values.cols);
  const Tensor host{const_cast<char*>(saved.bytes.data()), values.dtype, values.rows, values.cols,
                    values.cols};
  reads() ? backend_.upload(host, values) : backend_.download(values, host);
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
