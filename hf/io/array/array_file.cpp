#include "hf/api/array_file.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "hf/core/base/machine.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/io/array/stored_array.hpp"
#include "hf/io/array/zip_file.hpp"
#include "hf/io/csv/records.hpp"

namespace hf {
namespace {

/// The arrays of one file, each of which is unpacked only while it is used.
class ArrayFile {
 public:
  ArrayFile(InputFile& file, const std::vector<std::string>& chosen)
      : file_(file), source_(file.name()), format_(array_format_of(file)) {
    require(format_ != ArrayFormat::none, "{} is not an .npy, .npz or IDX file", source_);
    require(format_ == ArrayFormat::npz || chosen.empty(),
            "{} is no .npz file, so it has no arrays to choose", source_);
    if (format_ == ArrayFormat::npz) choose(archive_.emplace(file.read_all(), source_).names(), chosen);
  }

  /// An .npy or IDX file has one, without a name.
  const std::vector<std::string>& names() const { return names_; }

  /// The header comes first, so that an array which cannot fit is refused before it is unpacked.
  StoredArray open(std::size_t position, double numbers_so_far = 0) {
    const std::string source = archive_ ? fmt::format("{}, array '{}'", source_, names_[position]) : source_;
    const auto read = [&](std::size_t count) {
      archive_ ? archive_->read(bytes_, count, source) : static_cast<void>(file_.read(bytes_, count));
    };
    if (archive_) archive_->open(entries_[position]);
    bytes_.clear();
    read(ArrayHeader::most_bytes);
    const ArrayHeader header =
        (format_ == ArrayFormat::idx ? parse_idx_header : parse_npy_header)(bytes_, source);
    const double size = static_cast<double>(header.size) +
                        header.elements() * static_cast<double>(header.element_size),
                 numbers = numbers_so_far + header.elements() * static_cast<double>(header.fields.size());
    if (bytes_.size() == ArrayHeader::most_bytes && size >= ArrayHeader::most_bytes) {
      require_host_memory(size + numbers * sizeof(double), "reading " + source, "use a part of it");
      // One more byte shows whether the file ends there.
      bytes_.reserve(static_cast<std::size_t>(size) + 1);
      read(static_cast<std::size_t>(size) + 1 - bytes_.size());
    }
    return {source, header, bytes_};
  }

 private:
  void choose(const std::vector<std::string>& entries, const std::vector<std::string>& chosen) {
    std::vector<std::string> known;
    for (const std::string& entry : entries) {
      require(entry.ends_with(".npy"),
              "{} is a ZIP archive, but not NumPy's; unpack it or, if it is a spreadsheet, save it as CSV",
              source_);
      if (chosen.empty()) entries_.push_back(known.size());
      known.push_back(entry.substr(0, entry.size() - 4));
    }
    require(!known.empty(), "{} holds no arrays", source_);
    names_ = chosen.empty() ? known : chosen;
    for (const std::string& name : chosen) {
      const auto found = std::ranges::find(known, name);
      require(found != known.end(), "{} has no array '{}'; its arrays are: {}", source_, name,
              short_list(known));
      entries_.push_back(found - known.begin());
    }
  }

  InputFile& file_;
  std::string source_;
  ArrayFormat format_;
  std::optional<ZipFile> archive_;
  std::string bytes_;
  std::vector<std::string> names_{""};
  std::vector<std::size_t> entries_;  ///< Each name's position in the archive.
};

/// x_train and x_test are both x, so that a model of the one matches the other.
std::string without_split(std::string name) {
  for (const std::string split : {"train", "test", "val", "valid", "validation"}) {
    if (name.size() <= split.size() + 1) continue;
    if (case_folded(name).ends_with("_" + split)) return name.substr(0, name.size() - split.size() - 1);
    if (case_folded(name).starts_with(split + "_")) return name.substr(split.size() + 1);
  }
  return name;
}

void require_memory_for_numbers(double numbers, const std::string& source) {
  require_host_memory(numbers * sizeof(double), "reading " + source, "use a part of it");
}

/// Turns an array's elements into cells.
class CellMaker {
 public:
  CellMaker(const std::string& source, const std::string& encoding) : source_(source), of_bytes_(encoding) {}

  void add(Column& column, const ArrayField& field, const char* element) {
    if (field.is_text()) {
      Decoder& decoder = field.kind == 'S'     ? of_bytes_
                         : field.is_big_endian ? of_big_endian_
                                               : of_little_endian_;
      std::string bytes = field.bytes(element), text;
      if (!decoder.decode(bytes, text, true))
        decoder.reject_bytes_at(fmt::format("{}, row {}", source_, column.rows() + 1));
      return column.add_cell(text);
    }
    const double number = field.number(element);
    const bool loses_digits = field.kind != 'f' && std::abs(number) >= smallest_long_number;
    loses_digits ? column.add_cell(field.bytes(element)) : column.numbers.push_back(number);
  }

 private:
  const std::string& source_;
  Decoder of_bytes_, of_little_endian_{"UTF-32LE"}, of_big_endian_{"UTF-32BE"};
};

/// With a group's name, its columns are GROUP_1, GROUP_2, ... A record's have the names of its fields.
void append_columns(TableData& table, const StoredArray& array, const std::string& group, CellMaker& cells) {
  const std::size_t first = table.columns.size(), count = array.cols() * array.fields().size();
  require(count <= most_columns - first,
          "{} has {} columns, but the limit is {}; its first dimension must be the rows", table.source,
          first + count, most_columns);
  require_memory_for_numbers(static_cast<double>(first + count) * static_cast<double>(array.rows()),
                             table.source);
  for (std::size_t k = 0; k < count; ++k) {
    std::string name = array.cols() == 1 ? array.fields()[k].name : "";
    if (name.empty() && !group.empty()) name = count == 1 ? group : fmt::format("{}_{}", group, k + 1);
    table.has_header = table.has_header || !name.empty();
    Column& column = table.columns.emplace_back(Column::named(name, std::ssize(table.columns)));
    column.group = group;
    column.numbers.reserve(array.rows());
  }
  // In bands of rows, which stay in the cache while each column takes its part.
  constexpr Index band = 256;
  for (Index top = 0; top < array.rows(); top += band) {
    for (std::size_t k = 0; k < count; ++k) {
      const ArrayField& field = array.fields()[k % array.fields().size()];
      const char* element = array.top_of(static_cast<Index>(k / array.fields().size()));
      for (Index row = top; row < std::min(top + band, array.rows()); ++row)
        cells.add(table.columns[first + k], field, element + row * array.row_step());
    }
  }
}

}  // namespace

ArrayFormat array_format_of(InputFile& file) {
  const std::string_view start = file.peek(6);
  if (start == npy_magic) return ArrayFormat::npy;
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return ArrayFormat::npz;
  const bool is_idx = start.size() >= 4 && start[0] == 0 && start[1] == 0 && start[2] > 1 && start[3] != 0;
  return is_idx ? ArrayFormat::idx : ArrayFormat::none;
}

TableData read_array_table(InputFile& file, const std::vector<std::string>& chosen,
                           const std::string& encoding) {
  ArrayFile arrays(file, chosen);
  const std::vector<std::string>& names = arrays.names();
  TableData table{.source = file.name()};
  CellMaker cells(file.name(), encoding);
  std::set<std::string> groups;
  for (std::size_t k = 0; k < names.size(); ++k) {
    const StoredArray array = arrays.open(k, static_cast<double>(table.rows() * std::ssize(table.columns)));
    const std::string group = names.size() == 1 ? "" : without_split(names[k]);
    require(groups.insert(group).second,
            "{} has '{}' for several splits of the data; choose one split among {} (`arrays`)", table.source,
            group, short_list(names));
    if (k > 0 && array.rows() != table.rows()) {
      reject("{}: its array '{}', with {} rows, cannot lie beside '{}', with {}; choose among {} (`arrays`)",
             table.source, names[k], array.rows(), names[0], table.rows(), short_list(names));
    }
    append_columns(table, array, group, cells);
  }
  return table;
}

Matrix read_array(const std::filesystem::path& path, const std::string& name) {
  InputFile file(path);
  ArrayFile arrays(file, name.empty() ? std::vector<std::string>() : std::vector{name});
  require(arrays.names().size() == 1, "{} has several arrays, so name one of: {}", file.name(),
          short_list(arrays.names()));
  const StoredArray array = arrays.open(0);
  const std::vector<ArrayField>& fields = array.fields();
  require(std::ranges::none_of(fields, &ArrayField::is_text), "{} holds text, so read it as a table",
          file.name());
  const Index cols = array.cols() * std::ssize(fields);
  require_memory_for_numbers(static_cast<double>(cols) * static_cast<double>(array.rows()), file.name());
  Matrix matrix(array.rows(), cols);
  double* next = matrix.data();
  for (Index row = 0; row < array.rows(); ++row) {
    for (Index col = 0; col < array.cols(); ++col) {
      for (const ArrayField& field : fields)
        *next++ = field.number(array.top_of(col) + row * array.row_step());
    }
  }
  return matrix;
}

}  // namespace hf
