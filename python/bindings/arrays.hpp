#pragma once

// Python's arrays as the library's views, and its results as NumPy's arrays, without copies.

#include <nanobind/ndarray.h>

#include "hf/hf.hpp"

namespace hf::python {

namespace nb = nanobind;

// These may be on a GPU. The package has then ordered the work on them before the backend's.
using Array = nb::ndarray<nb::ro, nb::ndim<2>>;
using WritableArray = nb::ndarray<nb::ndim<2>>;
using Vector = nb::ndarray<const double, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

ConstView view_of(const Array& array);
View view_of(const WritableArray& array);

/// A matrix that another library has shared through DLPack. Its memory lasts as long as this does.
struct DlpackMatrix {
  Array array;

  ConstView view() const { return view_of(array); }
  /// Whether it is stored row by row or column by column, as a view of GPU memory must be.
  bool has_adjacent_elements() const;
};

inline std::vector<double> copy_of(const Vector& vector) {
  return {vector.data(), vector.data() + vector.size()};
}

nb::object to_numpy(Matrix matrix);
nb::object to_numpy(std::vector<double> vector);
/// For a view into what `owner` keeps alive.
nb::object to_numpy(const ConstView& view, std::shared_ptr<const void> owner);

}  // namespace hf::python
