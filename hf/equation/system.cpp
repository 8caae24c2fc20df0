#include "hf/equation/system.hpp"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/table/table_data.hpp"

namespace hf {
namespace {

constexpr std::size_t most_variables = 1000, most_fields = 64, most_conditions = 256;

/// Puts the place in front of any message.
template <class Work>
auto in_part(const std::string& place, Work work) {
  try {
    return work();
  } catch (const InputError& error) {
    reject("{}: {}", place, error.what());
  }
}

/// "k(x, y)" gives k, x and y.
std::vector<std::string> name_and_arguments(std::string text) {
  std::erase(text, ' ');
  if (!text.ends_with(')')) return {text};
  std::vector<std::string> words;
  for (std::size_t first = 0; first < text.size();) {
    const std::size_t end = std::min(text.find(words.empty() ? '(' : ',', first), text.size() - 1);
    words.push_back(text.substr(first, end - first));
    first = end + 1;
  }
  return words;
}

class SystemBuilder {
 public:
  SystemBuilder(const Equations& given, System& system)
      : given_(given), system_(system), all_(system.expressions) {}

  // A constant may be a bound of the domain, or an expression in its variables. So all names come first.
  void build() {
    require(!given_.domain.empty() && given_.domain.size() <= most_variables,
            "the domain must have from 1 to {} variables, not {}", most_variables, given_.domain.size());
    require(!given_.fields.empty(), "there are no fields; name the functions to solve for, such as \"u\"");
    require(!given_.conditions.empty() && given_.conditions.size() <= most_conditions,
            "there must be from 1 to {} conditions, not {}", most_conditions, given_.conditions.size());
    for (const Axis& axis : given_.domain) {
      define(axis.variable, all_.column(static_cast<int>(system_.names.variables.size())));
      system_.names.variables.push_back(axis.variable);
    }
    for (const std::string& field : given_.fields) add_field(field);
    for (const Definition& unknown : given_.unknowns) name_unknown(unknown.name);
    for (const auto& [name, value] : given_.constants)
      define(name, in_part(fmt::format("the constant '{}'", excerpt(name)),
                           [&, &text = value.text] { return parse_expression(text, system_.names, all_); }));

    for (const Axis& axis : given_.domain)
      in_part(fmt::format("the range of '{}'", axis.variable), [&] { add_side(axis); });
    for (const std::string& name : given_.periodic)
      in_part("periodic", [&] { system_.sides[variable_named(name)].is_periodic = true; });
    system_.inside = in_part("inside", [&] { return region_of(given_.inside, system_.names); });
    for (int number = 1; const Condition& condition : given_.conditions)
      in_part(fmt::format("condition {}", number++), [&] { add_condition(condition); });
    require_all_used();
    for (std::size_t count = 0; const Definition& unknown : given_.unknowns)
      in_part(fmt::format("the unknown '{}'", excerpt(unknown.name)), [&] { guess_unknown(unknown, count); });
  }

 private:
  using Kind = Expressions::Node::Kind;

  void define(const std::string& name, Expression meaning) {
    require(is_name(name), "'{}' cannot be a name, which has letters, digits and '_', but no digit first",
            excerpt(name));
    require(system_.names.meanings.emplace(name, meaning).second, "the name '{}' is given twice",
            excerpt(name));
  }

  void add_field(const std::string& name) {
    require(system_.fields.size() < most_fields, "there may be up to {} fields", most_fields);
    define(name, all_.field(static_cast<int>(system_.fields.size()), {}));
    system_.fields.push_back(name);
    system_.guesses.emplace_back();
  }

  void name_unknown(const std::string& text) {
    const std::vector<std::string> words = name_and_arguments(text);
    if (words.size() > 1) return add_field(words.front());
    require(system_.unknowns.size() < most_fields, "there may be up to {} unknown constants", most_fields);
    define(text, all_.unknown(static_cast<int>(system_.unknowns.size())));
    system_.unknowns.push_back({text});
  }

  // One net gives all fields from all variables, so it takes a condition to keep a field from depending on
  // one.
  void guess_unknown(const Definition& unknown, std::size_t& constants) {
    const double guess = number_of(unknown.value);
    const std::vector<std::string> words = name_and_arguments(unknown.name);
    if (words.size() == 1) {
      system_.unknowns[constants++].value = guess;
      return;
    }
    system_.guesses[all_[system_.names.meanings.at(words.front())].a] = guess;
    std::vector<std::string> others = system_.names.variables;
    for (const std::string& argument : std::span(words).subspan(1))
      std::erase(others, system_.names.variables[variable_named(argument)]);
    for (const std::string& other : others)
      add_condition({fmt::format("diff({}, {}) = 0", words.front(), other)});
  }

  double number_of(const ExpressionText& formula) const {
    const Expressions::Node node = all_[parse_expression(formula.text, system_.names, all_)];
    require(node.kind == Kind::number && std::isfinite(node.number), "'{}' is no finite number",
            excerpt(formula.text));
    return node.number;
  }

  int variable_named(const std::string& name) const {
    const std::vector<std::string>& variables = system_.names.variables;
    const auto found = std::ranges::find(variables, name);
    require(found != variables.end(), "'{}' is no variable of the domain{}", excerpt(name),
            suggestion(name, variables));
    return static_cast<int>(found - variables.begin());
  }

  void add_side(const Axis& axis) {
    const double low = number_of(axis.low), high = number_of(axis.high);
    require(low < high, "it must rise, but goes from {} to {}", low, high);
    system_.sides.push_back({low / 2 + high / 2, high / 2 - low / 2});
  }

  Expression region_of(const std::string& text, const Names& names) const {
    if (text.empty()) return all_.number(1);
    const Expression region = parse_expression(text, names, all_);
    require(all_[region].is_known, "it must not depend on a field or an unknown");
    return region;
  }

  void add_condition(const Condition& given) {
    require(given.at.empty() || !given.points, "it has both faces and points; give one of them");
    Names names = system_.names;
    if (given.points) name_columns(TableData::of(*given.points), names);
    Requirement condition{given.equation, "inside", parse_equation(given.equation, names, all_),
                          in_part("where", [&] { return region_of(given.where, names); })};
    const auto is_field = [&](Expression part) { return all_[part].kind == Kind::field; };
    require(std::ranges::any_of(all_.parts_of({&condition.residual, 1}, true), is_field),
            "'{}' depends on no field", excerpt(given.equation));
    given.points ? read_points(TableData::of(*given.points), condition) : add_faces(given.at, condition);
    if (!given.where.empty()) condition.place += ", where " + given.where;
    system_.conditions.push_back(std::move(condition));
  }

  void add_faces(const std::vector<Faces>& at, Requirement& condition) const {
    std::vector<std::string> places;
    for (const auto& [name, values] : at) {
      const int variable = variable_named(name);
      const Side& side = system_.sides[variable];
      require(!values.empty(), "it has no value of '{}'", name);
      for (const ExpressionText& formula : values) {
        const double value = number_of(formula), slack = 1e-12 * (std::abs(side.centre) + side.half_width);
        require(std::abs(value - side.centre) <= side.half_width + slack, "{} = {} lies outside the domain",
                name, value);
        condition.faces.push_back({variable, value});
        places.push_back(fmt::format("{} = {:g}", name, value));
      }
    }
    if (!places.empty())
      condition.place = places.size() > 6 ? fmt::format("on {} faces", places.size())
                                          : fmt::format("at {}", fmt::join(places, " or "));
    condition.region = all_.apply(tape::Code::min, condition.region, system_.inside);
  }

  // A column such as u or u_x would be mistaken for the field or its derivative.
  void name_columns(const TableData& table, Names& names) const {
    for (int col = 0; col < std::ssize(table.columns); ++col) {
      const std::string& name = table.columns[col].name;
      if (!is_name(name) || std::ranges::count(names.variables, name) > 0) continue;
      names.meanings[name] = has_meaning(name, system_.names)
                                 ? ambiguous_name
                                 : all_.column(static_cast<int>(system_.dimensions()) + col);
    }
  }

  /// For each column of a point, the table's column if the condition needs it.
  std::vector<std::optional<Index>> needed_columns(const TableData& table,
                                                   const Requirement& condition) const {
    std::vector<std::string> headings(table.columns.size());
    std::ranges::transform(table.columns, headings.begin(), &Column::name);
    std::vector<std::optional<Index>> needed;
    for (const std::string& name : system_.names.variables) {
      const auto found = std::ranges::find(headings, name);
      require(found != headings.end(), "{} has no column '{}'; its columns are {}", table.source, name,
              short_list(headings));
      needed.emplace_back(found - headings.begin());
    }
    for (const Expression part : all_.parts_of(std::array{condition.residual, condition.region})) {
      const Expressions::Node& node = all_[part];
      if (node.kind != Kind::column || node.a < system_.dimensions()) continue;
      needed.resize(std::max<std::size_t>(needed.size(), node.a + 1));
      needed[node.a] = node.a - system_.dimensions();
    }
    return needed;
  }

  // An empty cell is a measurement that was not made, so its row is left out.
  void read_points(const TableData& table, Requirement& condition) const {
    const std::vector<std::optional<Index>> needed = needed_columns(table, condition);
    Matrix all(table.rows(), std::ssize(needed));
    for (Index col = 0; col < all.cols(); ++col) {
      for (Index row = 0; row < all.rows() && needed[col]; ++row)
        all(row, col) = cell_of(table, row, needed[col].value_or(0), col);
    }
    const Matrix counts = all_.evaluate({&condition.region, 1}, all);
    std::vector<Index> rows;
    for (Index row = 0; row < all.rows(); ++row) {
      const std::span<const double> cells(&all(row, 0), all.cols());
      if (counts(row, 0) > 0 && std::ranges::none_of(cells, [](double x) { return std::isnan(x); }))
        rows.push_back(row);
    }
    require(!rows.empty(), "{} has no whole row that it applies to", table.source);
    condition.table = Matrix(std::ssize(rows), all.cols());
    for (Index k = 0; const Index row : rows) std::copy_n(&all(row, 0), all.cols(), &condition.table(k++, 0));
    condition.place = fmt::format("at {} point{}", rows.size(), rows.size() == 1 ? "" : "s");
  }

  /// Points may lie a little outside the domain, as rounding leaves them.
  double cell_of(const TableData& table, Index row, Index col, Index col_of_point) const {
    const Column& column = table.columns[col];
    const double number = column.number(row);
    if (column.is_word(row) || std::isinf(number))
      reject("{}: '{}' is no finite number", table.locate(row, col), excerpt(column.text(row)));
    if (col_of_point >= system_.dimensions()) return number;
    const Side& side = system_.sides[col_of_point];
    if (!side.is_periodic && std::abs(number - side.centre) > 1.01 * side.half_width)
      reject("{}: {} lies outside the domain", table.locate(row, col), number);
    return number;
  }

  void require_all_used() const {
    std::vector<Expression> residuals;
    std::ranges::transform(system_.conditions, std::back_inserter(residuals), &Requirement::residual);
    std::vector<std::string> unused = system_.fields;
    for (const NamedNumber& unknown : system_.unknowns) unused.push_back(unknown.name);
    for (const Expression part : all_.parts_of(residuals, true)) {
      const Expressions::Node& node = all_[part];
      if (node.kind == Kind::field) std::erase(unused, system_.fields[node.a]);
      if (node.kind == Kind::unknown) std::erase(unused, system_.unknowns[node.a].name);
    }
    require(unused.empty(), "no condition depends on {}", short_list(unused));
  }

  const Equations& given_;
  System& system_;
  Expressions& all_;
};

}  // namespace

ExpressionText::ExpressionText(double number) : text(number_as_text(number)) {}

System::System(const Equations& equations) : expressions(static_cast<int>(equations.domain.size())) {
  SystemBuilder(equations, *this).build();
}

bool System::has_measurements() const {
  return !unknowns.empty() ||
         std::ranges::any_of(guesses, [](const auto& guess) { return guess.has_value(); }) ||
         std::ranges::all_of(conditions, &Requirement::has_table);
}

}  // namespace hf
