// read_equations: from TOML to an Equations. Whether the equations make sense is the System's affair.

#include <algorithm>

// toml++ 3.3 asserts that a key begins well before it checks that, so a header such as "[;]" would abort.
// Under NDEBUG it lets the compiler assume the same. Its own error comes through only if it does neither.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")

#include "hf/api/equations.hpp"
#include "hf/api/table_file.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/equation/parser.hpp"
#include "hf/io/file/text_encoding.hpp"

namespace hf {
namespace {

class EquationsFile {
 public:
  EquationsFile(const std::filesystem::path& path, const ReadOptions& reading)
      : path_(path), reading_(reading) {}

  Equations read() {
    const toml::table root = parse();
    Equations equations;
    for (const auto& [key, value] :
         entries_of(root, {"fields", "periodic", "inside", "domain", "constants", "unknowns", "condition"})) {
      if (key == "fields") equations.fields = texts_in(*value);
      if (key == "periodic") equations.periodic = texts_in(*value);
      if (key == "inside") equations.inside = text_in(*value);
      if (key == "domain") equations.domain = axes_in(*value);
      if (key == "constants") equations.constants = definitions_in(*value);
      if (key == "unknowns") equations.unknowns = definitions_in(*value);
      if (key != "condition") continue;
      for (const toml::node* item : items_of(*value)) equations.conditions.push_back(condition_in(*item));
    }
    return equations;
  }

  std::vector<std::filesystem::path> table_paths;

 private:
  using Entry = std::pair<std::string, const toml::node*>;

  toml::table parse() const {
    constexpr std::size_t most_bytes = std::size_t{1} << 24;
    InputFile file(path_);
    Decoder decoder(reading_.encoding, marked_encoding(file));
    std::string bytes;
    while (file.read(bytes, most_bytes))
      require(bytes.size() <= most_bytes, "{} is too large for a file of equations", file.name());
    try {
      return toml::parse(decoder.decode(std::move(bytes), file.name()));
    } catch (const toml::parse_error& error) {
      reject("{}, line {}, column {}: it is not TOML: {}", file.name(), error.source().begin.line,
             error.source().begin.column, error.description());
    }
  }

  void expect(bool holds, const toml::node& node, std::string_view what) const {
    require(holds, "{}, line {}: expected {}", path_.string(), node.source().begin.line, what);
  }

  /// In the order of the file. If there are known keys, it may have no others.
  std::vector<Entry> entries_of(const toml::node& node, const std::vector<std::string>& known = {}) const {
    expect(node.is_table(), node, "a table of names and values");
    std::vector<Entry> entries;
    for (const auto& [key, value] : *node.as_table()) {
      const std::string& name = entries.emplace_back(key.str(), &value).first;
      require(
          known.empty() || std::ranges::count(known, name) > 0, "{}, line {}: there is no key '{}' here{}",
          path_.string(), key.source().begin.line, excerpt(name),
          suggestion(name, known).empty() ? "; choose from: " + short_list(known) : suggestion(name, known));
    }
    std::ranges::sort(entries, {}, [](const Entry& entry) {
      return std::pair(entry.second->source().begin.line, entry.second->source().begin.column);
    });
    return entries;
  }

  /// A lone value stands for a list of one.
  static std::vector<const toml::node*> items_of(const toml::node& node) {
    if (!node.is_array()) return {&node};
    std::vector<const toml::node*> items;
    for (const toml::node& item : *node.as_array()) items.push_back(&item);
    return items;
  }

  std::string text_in(const toml::node& node) const {
    expect(node.is_string(), node, "a text in quotes");
    return node.as_string()->get();
  }

  std::vector<std::string> texts_in(const toml::node& node) const {
    std::vector<std::string> texts;
    for (const toml::node* item : items_of(node)) texts.push_back(text_in(*item));
    return texts;
  }

  double number_in(const toml::node& node, std::string_view expected) const {
    const double number = node.is_integer()          ? static_cast<double>(node.as_integer()->get())
                          : node.is_floating_point() ? node.as_floating_point()->get()
                                                     : NAN;
    expect(std::isfinite(number), node, expected);
    return number;
  }

  ExpressionText formula_in(const toml::node& node) const {
    return node.is_string() ? ExpressionText(text_in(node))
                            : ExpressionText(number_in(node, "a finite number, or an expression in quotes"));
  }

  std::vector<Axis> axes_in(const toml::node& node) const {
    std::vector<Axis> axes;
    for (const auto& [name, value] : entries_of(node)) {
      const std::vector<const toml::node*> ends = items_of(*value);
      expect(ends.size() == 2, *value,
             "a variable's range, such as [0, 1]; the keys fields, periodic and inside go above [domain]");
      axes.push_back({name, formula_in(*ends[0]), formula_in(*ends[1])});
    }
    return axes;
  }

  std::vector<Definition> definitions_in(const toml::node& node) const {
    std::vector<Definition> definitions;
    for (const auto& [name, value] : entries_of(node)) definitions.push_back({name, formula_in(*value)});
    return definitions;
  }

  Condition condition_in(const toml::node& node) {
    Condition condition;
    for (const auto& [key, value] : entries_of(node, {"equation", "at", "points", "where"})) {
      if (key == "equation") condition.equation = text_in(*value);
      if (key == "where") condition.where = text_in(*value);
      if (key == "points")
        condition.points = value->is_table() ? table_in(*value) : table_at(text_in(*value));
      if (key != "at") continue;
      for (const auto& [variable, values] : entries_of(*value)) {
        Faces& faces = condition.at.emplace_back(Faces{variable, {}});
        for (const toml::node* item : items_of(*values)) faces.values.push_back(formula_in(*item));
      }
    }
    expect(!condition.equation.empty(), node, "the key 'equation' in this condition");
    return condition;
  }

  Table table_at(const std::string& name) {
    return read_table(table_paths.emplace_back(path_.parent_path() / name), reading_);
  }

  Table table_in(const toml::node& node) const {
    const std::vector<Entry> entries = entries_of(node);
    expect(!entries.empty(), node, "a column for each variable");
    Matrix numbers(std::ssize(items_of(*entries.front().second)), std::ssize(entries));
    std::vector<std::string> names;
    for (const auto& [name, column] : entries) {
      const std::vector<const toml::node*> cells = items_of(*column);
      expect(std::ssize(cells) == numbers.rows(), *column, "as many numbers in each column");
      for (Index row = 0; row < numbers.rows(); ++row)
        numbers(row, std::ssize(names)) = number_in(*cells[row], "a finite number");
      names.push_back(name);
    }
    return Table(numbers, names);
  }

  const std::filesystem::path& path_;
  const ReadOptions& reading_;
};

}  // namespace

Equations read_equations(const std::filesystem::path& path, const ReadOptions& reading,
                         std::vector<std::filesystem::path>* table_paths) {
  EquationsFile file(path, reading);
  Equations equations = file.read();
  if (table_paths != nullptr) *table_paths = file.table_paths;
  return equations;
}

}  // namespace hf
