// .npy files that stay where they are.

#include <algorithm>
#include <bit>
#include <cstring>

#include "hf/api/array_file.hpp"
#include "hf/core/base/machine.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/base/selection.hpp"
#include "hf/core/base/tensor.hpp"
#include "hf/io/array/stored_array.hpp"
#include "hf/io/csv/records.hpp"
#include "hf/io/file/mapped_file.hpp"

namespace hf {
namespace {

std::shared_ptr<const MappedFile> map_npy(const std::filesystem::path& path) {
  std::shared_ptr<const MappedFile> file = MappedFile::open(path);
  return file && file->bytes().starts_with(npy_magic) ? file : nullptr;
}

bool holds_plain_numbers(const StoredArray& array) {
  return array.fields().size() == 1 && !array.fields()[0].is_text() && array.fields()[0].name.empty();
}

/// The type of a view that can point at such elements.
std::optional<DType> view_type_of(const ArrayField& field) {
  if (field.size > 1 && field.is_big_endian != (std::endian::native == std::endian::big)) return std::nullopt;
  for (const auto& [kind, dtype] : {std::pair{'f', DType::f16},
                                    {'f', DType::f32},
                                    {'f', DType::f64},
                                    {'i', DType::i32},
                                    {'i', DType::i64},
                                    {'u', DType::u8}}) {
    if (field.kind == kind && static_cast<Index>(field.size) == element_size(dtype)) return dtype;
  }
  return std::nullopt;
}

template <class T>
double load_as(const char* element) {
  T value{};
  std::memcpy(&value, element, sizeof value);
  return value;
}

class ArrayNumbers final : public MappedNumbers {
 public:
  ArrayNumbers(std::shared_ptr<const MappedFile> file, StoredArray array)
      : file_(std::move(file)), array_(std::move(array)) {}

  Index rows() const override { return array_.rows(); }

  void read(std::span<const Index> rows, std::span<const Index> cols, double* numbers) const override {
    const ArrayField& field = array_.fields()[0];
    const std::optional<DType> dtype = view_type_of(field);
    if (dtype == DType::f32)
      return read_with([](const char* at) { return load_as<float>(at); }, rows, cols, numbers);
    if (dtype == DType::f64)
      return read_with([](const char* at) { return load_as<double>(at); }, rows, cols, numbers);
    if (dtype == DType::u8)
      return read_with([](const char* at) { return load_as<std::uint8_t>(at); }, rows, cols, numbers);
    read_with([&](const char* at) { return field.number(at); }, rows, cols, numbers);
  }

 private:
  // In bands of rows, which stay in the cache while each column takes its part.
  template <class Load>
  void read_with(const Load& load, std::span<const Index> rows, std::span<const Index> cols,
                 double* numbers) const {
    constexpr std::size_t most_band_rows = 256;
    const std::size_t step = array_.row_step();
    const char* top = array_.top_of(0);
    const auto window_of = [&](std::size_t k) { return file_->window_of(top + rows[k] * step); };
    for (std::size_t first = 0, end = 0; first < rows.size(); first = end) {
      for (end = first + 1;
           end < std::min(rows.size(), first + most_band_rows) && window_of(end) == window_of(first);)
        ++end;
      for (std::size_t k = 0; k < cols.size(); ++k) {
        const char* column = array_.top_of(cols[k]);
        for (std::size_t row = first; row < end; ++row)
          numbers[k * rows.size() + row] = load(column + rows[row] * step);
      }
      file_->has_read(window_of(first), step);
    }
  }

  std::shared_ptr<const MappedFile> file_;
  StoredArray array_;
};

}  // namespace

std::optional<TableData> map_array_table(const std::filesystem::path& path, std::optional<bool> is_wanted) {
  const std::shared_ptr<const MappedFile> file = is_wanted.value_or(true) ? map_npy(path) : nullptr;
  if (!file) return std::nullopt;
  const StoredArray array(path.string(), parse_npy_header(file->bytes(), path.string()), file->bytes());
  const Index cols = array.cols();
  const bool is_large =
      static_cast<double>(array.rows()) * static_cast<double>(cols) * sizeof(double) > host_memory() / 8;
  if (!is_wanted.value_or(is_large) || !holds_plain_numbers(array) || cols > static_cast<Index>(most_columns))
    return std::nullopt;

  const auto numbers = std::make_shared<const ArrayNumbers>(file, array);
  std::vector<ColumnFacts> facts(cols);
  const std::vector<Index> all = Interval{0, cols}.numbers();
  const Index block_rows = std::clamp<Index>((Index{1} << 18) / cols, 1, 4096);
  std::vector<double> block(block_rows * cols);
  for (Index first = 0; first < array.rows(); first += block_rows) {
    const Interval rows{first, std::min(block_rows, array.rows() - first)};
    numbers->read(rows.numbers(), all, block.data());
    for (const Index col : all) facts[col].add(std::span(block).subspan(col * rows.count, rows.count));
  }
  TableData table{.source = path.string()};
  for (const Index col : all)
    table.columns.emplace_back(Column::named("", col)).mapped = {numbers, col, facts[col]};
  return table;
}

MappedArray map_array(const std::filesystem::path& path) {
  const InputFile readable(path);
  const std::shared_ptr<const MappedFile> file = map_npy(path);
  require(file != nullptr, "{} cannot be mapped: it must be an .npy file, and neither compressed nor a pipe",
          readable.name());
  const StoredArray array(path.string(), parse_npy_header(file->bytes(), path.string()), file->bytes());
  const std::optional<DType> dtype = view_type_of(array.fields()[0]);
  require(holds_plain_numbers(array) && dtype.has_value(),
          "{} cannot be mapped: it must hold float16, float32, float64, int32, int64 or uint8, in this "
          "machine's byte order",
          path.string());
  const Index size = element_size(dtype.value());
  const char* top = array.top_of(0);
  require(reinterpret_cast<std::uintptr_t>(top) % size == 0,
          "{} cannot be mapped: its numbers are not aligned; save it again with NumPy", path.string());
  MappedArray mapped{
      {static_cast<const double*>(nullptr), array.rows(), array.cols(),
       static_cast<Index>(array.row_step()) / size, array.cols() > 1 ? (array.top_of(1) - top) / size : 1},
      file};
  require(array.top_of(array.cols() - 1) - top == (array.cols() - 1) * mapped.view.col_stride * size,
          "{} cannot be mapped: with more than two dimensions, it must be in C order", path.string());
  mapped.view.data = top;
  mapped.view.dtype = dtype.value();
  return mapped;
}

}  // namespace hf
