#include "hf/api/table_file.hpp"

#include <algorithm>
#include <cctype>
#include <ostream>

#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/io/array/stored_array.hpp"
#include "hf/io/csv/text_table.hpp"
#include "hf/model/preprocessing.hpp"

namespace hf {
namespace {

void validate(const ReadOptions& options) {
  const char separator = options.separator.value_or(',');
  require(separator == '\t' || separator == ' ' ||
              (std::ispunct(static_cast<unsigned char>(separator)) != 0 && separator != '"'),
          "the separator must be a tab, a space or a punctuation mark other than a quote");
  require(options.decimal_mark.value_or('.') == '.' || options.decimal_mark == ',',
          "the decimal mark must be '.' or ','");
  require(!options.encoding.empty(), "the encoding needs a name, such as windows-1252");
  require(options.skipped_lines >= 0, "`skipped_lines` must be 0 or more, not {}", options.skipped_lines);
}

TableData read_any_table(const std::filesystem::path& path, const ReadOptions& options,
                         const TableHints& hints) {
  if (std::optional<TableData> mapped = map_array_table(path, options.arrays.empty() ? options.maps : false))
    return *std::move(mapped);
  InputFile file(path);
  return array_format_of(file) == ArrayFormat::none && options.arrays.empty()
             ? read_text_table(file, options, hints)
             : read_array_table(file, options.arrays, options.encoding);
}

void append_labels(TableData& table, TableData labels) {
  require(labels.rows() == table.rows(), "{} has {} rows, but the labels in {} have {}", table.source,
          table.rows(), labels.source, labels.rows());
  require(labels.empty_rows.empty() || table.empty_rows.empty() || labels.empty_rows == table.empty_rows,
          "{} and the labels in {} have empty rows in different places; write NA in them, or delete them",
          table.source, labels.source);
  for (Column& column : table.columns) column.group.clear();
  for (Index k = 1; Column & column : labels.columns) {
    if (!column.is_named) column.name = labels.columns.size() == 1 ? "label" : fmt::format("label_{}", k++);
    column.is_named = true;
    column.group = "label";
    table.columns.push_back(std::move(column));
  }
  table.notes.insert(table.notes.end(), labels.notes.begin(), labels.notes.end());
}

std::string as_csv_cell(const std::string& text) {
  std::string cell = looks_like_formula(text) && !parse_cell(text) ? "'" + text : text;
  if (cell.find_first_of(",;|\t\"\r\n") == std::string::npos && !cell.starts_with('#')) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

TableHints hints_from(const Preprocessing& model) {
  TableHints hints{.needed_names = std::max<std::size_t>(model.inputs.size(), 1),
                   .has_decimal_commas = model.has_decimal_commas};
  for (const std::vector<Variable>* variables : {&model.inputs, &model.targets}) {
    for (const Variable& variable : *variables) {
      hints.names.insert(case_folded(variable.name));
      for (const std::string& category : variable.classes) hints.categories.insert(case_folded(category));
    }
  }
  return hints;
}

Table read_with_labels(const std::filesystem::path& path, const ReadOptions& options,
                       const TableHints& hints) {
  validate(options);
  TableData table = read_any_table(path, options, hints);
  if (options.labels)
    append_labels(table, read_any_table(*options.labels,
                                        {.header = options.header,
                                         .decimal_mark = options.decimal_mark,
                                         .maps = options.maps,
                                         .encoding = options.encoding},
                                        hints));
  return std::move(table).share();
}

}  // namespace

Table read_table(const std::filesystem::path& path, const ReadOptions& options) {
  return read_with_labels(path, options, {});
}

Table read_table_for(const Model& model, const std::filesystem::path& path, const ReadOptions& options) {
  return read_with_labels(path, options, hints_from(ModelAccess::preprocessing(model)));
}

void write_table(const Table& table, std::ostream& out) {
  const auto write_row = [&](auto cell_of) {
    std::string line;
    for (Index col = 0; col < table.cols(); ++col) line.append(col == 0 ? "" : ",").append(cell_of(col));
    // A line with only separators would be read as no row at all.
    out << (line.size() + 1 == static_cast<std::size_t>(table.cols()) ? "NaN" : "") << line << '\n';
  };
  write_row([&](Index col) { return as_csv_cell(table.name(col)); });
  auto empty = table.empty_rows().begin();
  for (Index row = 0; row < table.rows(); ++row) {
    for (; empty != table.empty_rows().end() && *empty == row; ++empty)
      write_row([](Index /*col*/) { return ""; });
    write_row([&](Index col) { return as_csv_cell(table.text(row, col)); });
  }
  if (!out.flush()) throw Error("writing the table failed");
}

}  // namespace hf
