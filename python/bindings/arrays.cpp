#include "python/bindings/arrays.hpp"

namespace hf::python {
namespace {

std::array<std::pair<DType, nb::dlpack::dtype>, 6> element_types() {
  constexpr nb::dlpack::dtype half{static_cast<std::uint8_t>(nb::dlpack::dtype_code::Float), 16, 1};
  return {{{DType::f16, half},
           {DType::f32, nb::dtype<float>()},
           {DType::f64, nb::dtype<double>()},
           {DType::u8, nb::dtype<std::uint8_t>()},
           {DType::i32, nb::dtype<std::int32_t>()},
           {DType::i64, nb::dtype<std::int64_t>()}}};
}

template <class AnyView, class AnyArray>
AnyView view_as(const AnyArray& array) {
  for (const auto& [ours, theirs] : element_types()) {
    if (theirs != array.dtype()) continue;
    AnyView view;
    view.data = array.data();
    view.dtype = ours;
    view.rows = static_cast<Index>(array.shape(0));
    view.cols = static_cast<Index>(array.shape(1));
    view.row_stride = array.stride(0);
    view.col_stride = array.stride(1);
    view.memory = array.device_type() == nb::device::cpu::value ? Memory::host : Memory::device;
    return view;
  }
  throw nb::type_error("an array must be of float16, float32, float64, uint8, int32 or int64");
}

}  // namespace

ConstView view_of(const Array& array) { return view_as<ConstView>(array); }
View view_of(const WritableArray& array) { return view_as<View>(array); }

bool DlpackMatrix::has_adjacent_elements() const {
  const auto is_adjacent_along = [&](std::size_t inner, std::size_t outer) {
    return (array.shape(inner) <= 1 || array.stride(inner) == 1) &&
           (array.shape(outer) <= 1 || array.stride(outer) >= static_cast<Index>(array.shape(inner)));
  };
  return is_adjacent_along(1, 0) || is_adjacent_along(0, 1);
}

nb::object to_numpy(const ConstView& view, std::shared_ptr<const void> owner) {
  using Owner = std::shared_ptr<const void>;
  const nb::capsule capsule(new Owner(std::move(owner)),
                            [](void* kept) noexcept { delete static_cast<Owner*>(kept); });
  nb::dlpack::dtype dtype;
  for (const auto& [ours, theirs] : element_types()) dtype = ours == view.dtype ? theirs : dtype;
  const std::initializer_list<std::size_t> shape{static_cast<std::size_t>(view.rows),
                                                 static_cast<std::size_t>(view.cols)};
  return nb::ndarray<nb::numpy>(const_cast<void*>(view.data), shape, capsule,
                                {view.row_stride, view.col_stride}, dtype)
      .cast();
}

nb::object to_numpy(Matrix matrix) {
  const auto owner = std::make_shared<const Matrix>(std::move(matrix));
  return to_numpy(*owner, owner);
}

nb::object to_numpy(std::vector<double> vector) {
  const auto owner = std::make_shared<const std::vector<double>>(std::move(vector));
  return to_numpy(*owner, owner).attr("reshape")(-1);
}

}  // namespace hf::python
