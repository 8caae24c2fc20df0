#include "hf/io/array_file.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "hf/core/memory_limit.hpp"
#include "hf/core/require.hpp"
#include "hf/io/array_table.hpp"
#include "hf/io/records.hpp"
#include "hf/io/stored_array.hpp"
#include "hf/io/zip_file.hpp"
#include "hf/model/text.hpp"

namespace hf {
namespace {

/// The arrays of one file, each of which is unpacked only while it is used.
class ArrayFile {
 public:
  ArrayFile(InputFile& file, const std::vector<std::string>& chosen)
      : source_(file.name()), format_(array_format_of(file)) {
    require(format_ != ArrayFormat::none, "{} is not an .npy, .npz or IDX file", source_);
    require(format_ == ArrayFormat::npz || chosen.empty(),
            "{} is no .npz file, so it has no arrays to choose", source_);
    bytes_ = file.read_all();
    if (format_ == ArrayFormat::npz) choose(list_zip(bytes_, source_), chosen);
  }

  /// An .npy or IDX file has one, without a name.
  const std::vector<std::string>& names() const { return names_; }

  StoredArray open(std::size_t position) {
    if (format_ == ArrayFormat::idx) return parse_idx(bytes_, source_);
    if (format_ == ArrayFormat::npy) return parse_npy(bytes_, source_);
    const std::string source = fmt::format("{}, array '{}'", source_, names_[position]);
    return parse_npy(unzip(entries_[position], room_, source), source);
  }

 private:
  void choose(const std::vector<ZipEntry>& all, const std::vector<std::string>& chosen) {
    std::vector<std::string> known;
    for (const ZipEntry& entry : all) {
      require(entry.name.ends_with(".npy"),
              "{} is a ZIP archive, but not NumPy's; unpack it or, if it is a spreadsheet, save it as CSV",
              source_);
      known.push_back(entry.name.substr(0, entry.name.size() - 4));
    }
    require(!known.empty(), "{} holds no arrays", source_);
    names_ = chosen.empty() ? known : chosen;
    if (chosen.empty()) entries_ = all;
    for (const std::string& name : chosen) {
      const auto found = std::ranges::find(known, name);
      require(found != known.end(), "{} has no array '{}'; its arrays are: {}", source_, name,
              short_list(known));
      entries_.push_back(all[found - known.begin()]);
    }
  }

  std::string source_;
  ArrayFormat format_;
  std::string bytes_, room_;
  std::vector<std::string> names_{""};
  std::vector<ZipEntry> entries_;
};

/// x_train and x_test are both x, so that a model of the one matches the other.
std::string without_split(std::string name) {
  for (const std::string split : {"train", "test", "val", "valid", "validation"}) {
    if (name.size() <= split.size() + 1) continue;
    if (lower_case(name).ends_with("_" + split)) return name.substr(0, name.size() - split.size() - 1);
    if (lower_case(name).starts_with(split + "_")) return name.substr(split.size() + 1);
  }
  return name;
}

void require_room_for(double numbers, const std::string& source) {
  require_host_memory(numbers * sizeof(double), "reading " + source, "use a part of it");
}

void add_element(Column& column, const Field& field, const char* element) {
  const double number = field.is_text() ? 0 : field.number(element);
  const bool loses_digits = field.kind != 'f' && std::abs(number) >= smallest_long_number;
  field.is_text() || loses_digits ? column.add_cell(field.text(element)) : column.numbers.push_back(number);
}

/// With a group's name, its columns are GROUP_1, GROUP_2, ... A record's have the names of its fields.
void append_columns(TableData& table, const StoredArray& array, const std::string& group) {
  const std::size_t first = table.columns.size(), count = array.cols() * array.fields().size();
  require(count <= most_columns - first,
          "{} has {} columns, but the limit is {}; its first dimension must be the rows", table.source,
          first + count, most_columns);
  require_room_for(static_cast<double>(first + count) * static_cast<double>(array.rows()), table.source);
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
      const Field& field = array.fields()[k % array.fields().size()];
      const char* element = array.top_of(static_cast<Index>(k / array.fields().size()));
      for (Index row = top; row < std::min(top + band, array.rows()); ++row)
        add_element(table.columns[first + k], field, element + row * array.row_step());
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

TableData read_array_table(InputFile& file, const std::vector<std::string>& chosen) {
  ArrayFile arrays(file, chosen);
  const std::vector<std::string>& names = arrays.names();
  TableData table{.source = file.name()};
  std::set<std::string> groups;
  for (std::size_t k = 0; k < names.size(); ++k) {
    const StoredArray array = arrays.open(k);
    const std::string group = names.size() == 1 ? "" : without_split(names[k]);
    require(groups.insert(group).second,
            "{} has '{}' for several splits of the data; choose one split among {} (--arrays)", table.source,
            group, short_list(names));
    if (k > 0 && array.rows() != table.rows()) {
      reject("{}: its array '{}', with {} rows, cannot lie beside '{}', with {}; choose among {} (--arrays)",
             table.source, names[k], array.rows(), names[0], table.rows(), short_list(names));
    }
    append_columns(table, array, group);
  }
  return table;
}

Matrix read_array(const std::filesystem::path& path, const std::string& name) {
  InputFile file(path);
  ArrayFile arrays(file, name.empty() ? std::vector<std::string>() : std::vector{name});
  require(arrays.names().size() == 1, "{} has several arrays, so name one of: {}", file.name(),
          short_list(arrays.names()));
  const StoredArray array = arrays.open(0);
  const std::vector<Field>& fields = array.fields();
  require(std::ranges::none_of(fields, &Field::is_text), "{} holds text, so read it as a table", file.name());
  const Index cols = array.cols() * std::ssize(fields);
  require_room_for(static_cast<double>(cols) * static_cast<double>(array.rows()), file.name());
  Matrix matrix(array.rows(), cols);
  double* next = matrix.data();
  for (Index row = 0; row < array.rows(); ++row) {
    for (Index col = 0; col < array.cols(); ++col) {
      for (const Field& field : fields) *next++ = field.number(array.top_of(col) + row * array.row_step());
    }
  }
  return matrix;
}

}  // namespace hf
