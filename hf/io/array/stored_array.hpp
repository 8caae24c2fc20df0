#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hf/api/types.hpp"
#include "hf/io/file/input_file.hpp"
#include "hf/table/table_data.hpp"

namespace hf {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// One number or word within an array's element. Most arrays have one, and NumPy's records several.
struct ArrayField {
  std::string name;
  char kind = 'f';  ///< NumPy's: b for bool, i, u, f, S for bytes and U for UTF-32.
  std::size_t size = 8;
  bool is_big_endian = false;
  std::size_t offset = 0;

  bool is_text() const { return kind == 'S' || kind == 'U'; }
  double number(const char* element) const;
  /// An integer with all its digits, or the bytes of a text without the zeros that pad it.
  std::string bytes(const char* element) const;
};

/// What a file's first bytes say of its array.
struct ArrayHeader {
  /// No header is longer.
  static constexpr std::size_t most_bytes = std::size_t{1} << 24;

  std::vector<std::uint64_t> shape;
  bool is_column_major;
  std::vector<ArrayField> fields;
  std::size_t element_size;
  std::size_t size;  ///< Its own, in bytes.

  /// In double, which cannot overflow and is exact for any size that a file can have.
  double elements() const;
};

/// An array among the bytes of a file. Its first dimension is the rows, and the others together the columns,
/// with the last changing fastest.
class StoredArray {
 public:
  /// Throws InputError unless the data has exactly the size that the rest promises, and is not empty.
  StoredArray(const std::string& source, ArrayHeader header, std::string_view file);

  Index rows() const { return static_cast<Index>(shape_.front()); }
  /// Of elements, each of which has all the fields.
  Index cols() const { return cols_; }
  const std::vector<ArrayField>& fields() const { return fields_; }

  /// The element of that column in the first row. Each later row's is `row_step()` further.
  const char* top_of(Index col) const;
  std::size_t row_step() const { return element_size_ * (is_column_major_ ? 1 : cols_); }

 private:
  std::vector<std::uint64_t> shape_;
  bool is_column_major_;
  std::vector<ArrayField> fields_;
  std::size_t element_size_;
  std::string_view data_;
  Index cols_ = 1;
};

/// An unsigned integer of up to 8 bytes.
std::uint64_t load_integer(std::string_view bytes, bool is_big_endian);

// Both throw an InputError that starts with `source`.
ArrayHeader parse_npy_header(std::string_view bytes, const std::string& source);
ArrayHeader parse_idx_header(std::string_view bytes, const std::string& source);

enum class ArrayFormat { none, npy, npz, idx };

/// By the file's first bytes.
ArrayFormat array_format_of(InputFile& file);

/// The chosen arrays of an .npz file, or else all of a file's, side by side.
TableData read_array_table(InputFile& file, const std::vector<std::string>& chosen,
                           const std::string& encoding);

/// A table whose numbers stay in their .npy file, or nothing if it is not to be, or cannot be, mapped.
/// `is_wanted` is ReadOptions::maps.
std::optional<TableData> map_array_table(const std::filesystem::path& path, std::optional<bool> is_wanted);

}  // namespace hf
