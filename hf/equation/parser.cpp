// Recursive descent, with a method for each level of this grammar. The loosest comes first.
//
//     either     = both {"or" both}
//     both       = comparison {"and" comparison}
//     comparison = sum {("<" | "<=" | ">" | ">=") sum}
//     sum        = product {("+" | "-") product}
//     product    = signed {("*" | "/") signed}
//     signed     = ("+" | "-") signed | atom {"'"} [("^" | "**") signed]
//     atom       = number | name | name "(" arguments ")" | "(" either ")"

#include "hf/equation/parser.hpp"

#include <algorithm>
#include <charconv>
#include <numbers>
#include <numeric>

#include <fmt/format.h>

#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/core/ops/jet_ops.hpp"

namespace hf {
namespace {

constexpr std::size_t longest_expression = 20'000;
constexpr int deepest_expression = 100;

const std::map<std::string_view, tape::Code>& functions() {
  using enum tape::Code;
  static const std::map<std::string_view, tape::Code> all{
      {"sin", sin},   {"cos", cos},   {"tan", tan},   {"asin", asin},   {"acos", acos}, {"atan", atan},
      {"sinh", sinh}, {"cosh", cosh}, {"tanh", tanh}, {"exp", exp},     {"log", log},   {"sqrt", sqrt},
      {"abs", abs},   {"erf", erf},   {"min", min},   {"atan2", atan2}, {"max", max}};
  return all;
}

bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (c & 0x80) != 0;
}
bool begins_character(char c) { return (c & 0xC0) != 0x80; }

/// Formulas that are pasted from a page have its spaces and signs. Each becomes one ASCII character, so that
/// a pointer keeps its column.
std::string with_plain_signs(std::string_view text) {
  static const std::map<std::string_view, char> plain{
      {"\u00a0", ' '}, {"\u2009", ' '}, {"\u202f", ' '}, {"\u2212", '-'},  {"\u2013", '-'},
      {"\u00b7", '*'}, {"\u22c5", '*'}, {"\u00d7", '*'}, {"\u2032", '\''}, {"\u2019", '\''}};
  std::string result;
  while (!text.empty()) {
    const std::string_view character(text.begin(),
                                     std::find_if(text.begin() + 1, text.end(), begins_character));
    const auto found = plain.find(character);
    result += found == plain.end() ? character : std::string_view(&found->second, 1);
    text.remove_prefix(character.size());
  }
  return result;
}

/// The fewest insertions, deletions, changes and swaps of neighbours that turn one word into the other.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older = std::exchange(old, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

// NOLINTBEGIN(misc-no-recursion): `most` and `signed_power` limit the depth.

/// The ways to read it as the names of variables, one after another. It may stop once it has two.
std::vector<std::vector<int>> readings_of(std::string_view suffix, const Names& names,
                                          int most = op::highest_jet_order) {
  if (suffix.empty()) return {{}};
  std::vector<std::vector<int>> readings;
  for (int k = 0; k < std::ssize(names.variables) && most > 0 && readings.size() < 2; ++k) {
    if (!suffix.starts_with(names.variables[k])) continue;
    for (std::vector<int>& rest : readings_of(suffix.substr(names.variables[k].size()), names, most - 1))
      readings.emplace_back(std::move(rest)).push_back(k);
  }
  return readings;
}

class Parser {
  using Code = tape::Code;

 public:
  Parser(std::string_view text, const Names& names, Expressions& expressions)
      : text_(text), names_(names), all_(expressions) {}

  /// Any fault is at `mark_`, which is the start of the token that was looked at last, or of its function.
  Expression whole(bool is_equation) {
    require(text_.size() <= longest_expression, "an expression may have up to {} characters, but this has {}",
            longest_expression, text_.size());
    try {
      Expression result = either();
      if (is_equation) {
        if (!takes("=")) reject_token("'=' and a right-hand side");
        result = all_.apply(Code::subtract, result, either());
      }
      if (!is_at_end()) reject_token("an operator or the end");
      return result;
    } catch (const InputError& error) {
      reject("{}\n{}", error.what(), pointer());
    }
  }

 private:
  Expression either() {
    Expression result = both();
    while (takes_word("or")) result = all_.apply(Code::max, result, both());
    return result;
  }

  Expression both() {
    Expression result = comparison();
    while (takes_word("and")) result = all_.apply(Code::min, result, comparison());
    return result;
  }

  // A comparison is 1 where it holds, and else 0. In a chain such as 0 < x < 1, all must hold.
  Expression comparison() {
    Expression left = sum();
    std::optional<Expression> holds;
    for (bool is_less = false; (is_less = takes("<")) || takes(">");) {
      const bool may_be_equal = takes("=");
      const Expression right = sum();
      const Expression strict =
          is_less != may_be_equal ? all_.apply(Code::less, left, right) : all_.apply(Code::less, right, left);
      const Expression next = may_be_equal ? all_.apply(Code::subtract, all_.number(1), strict) : strict;
      holds = all_.apply(Code::multiply, holds.value_or(all_.number(1)), next);
      left = right;
    }
    return holds.value_or(left);
  }

  Expression sum() {
    Expression result = product();
    for (bool adds = false; (adds = takes("+")) || takes("-");)
      result = all_.apply(adds ? Code::add : Code::subtract, result, product());
    return result;
  }

  Expression product() {
    Expression result = signed_power();
    for (bool multiplies = false; (multiplies = takes("*")) || takes("/");)
      result = all_.apply(multiplies ? Code::multiply : Code::divide, result, signed_power());
    return result;
  }

  Expression signed_power() {
    require(++depth_ <= deepest_expression, "an expression may be nested up to {} deep", deepest_expression);
    const bool is_negative = takes("-");
    Expression result = is_negative || takes("+") ? signed_power() : power();
    if (is_negative) result = all_.apply(Code::subtract, all_.number(0), result);
    --depth_;
    return result;
  }

  Expression power() {
    Expression base = atom();
    while (takes("'")) {
      require(names_.variables.size() == 1,
              "a prime needs a domain of one variable; name the variable, as in u_x");
      base = all_.derivative(base, 0);
    }
    return takes("^") || takes("**") ? all_.apply(Code::power, base, signed_power()) : base;
  }

  Expression atom() {
    if (takes("(")) {
      const Expression inner = either();
      close();
      return inner;
    }
    if (!is_at_end() && (is_decimal_digit(text_[next_]) || text_[next_] == '.')) return number();
    const std::string_view name = next_name();
    if (name.empty()) reject_token("a number, a name or '('");
    const std::size_t start = mark_;
    const bool is_call = takes("(");
    mark_ = start;
    return is_call ? call(name) : meaning_of(name);
  }

  Expression number() {
    double value = 0;
    const auto [end, error] = std::from_chars(&text_[next_], text_.data() + text_.size(), value);
    require(error == std::errc(), "this is no number that float64 can hold");
    next_ = end - text_.data();
    return all_.number(value);
  }

  Expression call(std::string_view name) {
    if (name == "diff" || name == "laplacian") return call_of_derivative(name == "diff");
    const auto function = functions().find(name);
    if (function == functions().end()) reject_function(name);
    const Expression a = either();
    const bool has_two = function->second < Code::sin;
    if (has_two && !takes(",")) reject_token("',' and a second argument");
    const Expression b = has_two ? either() : a;
    close();
    return all_.apply(function->second, a, b);
  }

  Expression call_of_derivative(bool is_diff) {
    const std::size_t start = mark_;
    Expression result = either();
    std::vector<int> variables;
    while (takes(",")) {
      const std::string_view name = next_name();
      if (name.empty()) reject_token("a variable");
      variables.push_back(variable_named(name).value_or(-1));
      require(variables.back() >= 0, "'{}' is no variable of the domain{}", excerpt(name),
              suggestion(name, names_.variables));
    }
    if (is_diff && variables.empty()) reject_token("',' and a variable");
    close();
    mark_ = start;
    if (!is_diff)
      return all_.laplacian(result, variables.empty() ? spatial_variables() : different(variables));
    for (const int variable : variables) result = all_.derivative(result, variable);
    return result;
  }

  std::vector<int> spatial_variables() const {
    std::vector<int> variables;
    for (int k = 0; k < std::ssize(names_.variables); ++k) {
      if (names_.variables[k] != "t" && names_.variables[k] != "time") variables.push_back(k);
    }
    require(!variables.empty(), "the domain has no variable but time");
    return variables;
  }

  static std::vector<int> different(std::vector<int> variables) {
    std::ranges::sort(variables);
    require(std::ranges::adjacent_find(variables) == variables.end(), "a Laplacian takes each variable once");
    return variables;
  }

  std::optional<int> variable_named(std::string_view name) const {
    const auto found = std::ranges::find(names_.variables, name);
    return found == names_.variables.end() ? std::nullopt
                                           : std::optional<int>(found - names_.variables.begin());
  }

  Expression meaning_of(std::string_view name) {
    const auto meaning = [](const auto& entry) {
      require(entry->second != ambiguous_name, "'{}' is also a column of the points; rename that column",
              entry->first);
      return entry->second;
    };
    if (const auto found = names_.meanings.find(name); found != names_.meanings.end()) return meaning(found);
    if (name == "pi" || name == "π") return all_.number(std::numbers::pi);
    const std::size_t bar = name.rfind('_');
    const auto base =
        bar == std::string_view::npos ? names_.meanings.end() : names_.meanings.find(name.substr(0, bar));
    if (base == names_.meanings.end() || bar + 1 == name.size()) reject_name(name);
    const std::vector<std::vector<int>> readings = readings_of(name.substr(bar + 1), names_);
    if (readings.empty()) mark_ += bar + 1;
    require(!readings.empty(), "after '_' come up to {} of the variables, which are {}",
            op::highest_jet_order, short_list(names_.variables));
    require(readings.size() == 1, "'{}' can be read in two ways; write it with diff, as in diff(u, x, y)",
            excerpt(name));
    Expression result = meaning(base);
    using Kind = Expressions::Node::Kind;
    require(all_[result].kind != Kind::number && all_[result].kind != Kind::unknown,
            "'{}' is not known, and '{}' is a constant, which has no derivative", excerpt(name), base->first);
    for (const int variable : readings.front()) result = all_.derivative(result, variable);
    return result;
  }

  [[noreturn]] void reject_name(std::string_view name) const {
    require(!functions().contains(name), "'{0}' is a function, so write {0}(...)", name);
    require(!name.starts_with('d') || !names_.meanings.contains(name.substr(1)),
            "'{}' is not known; write a derivative as u_x or diff(u, x)", excerpt(name));
    require(name != "e", "'e' is not known; for a power of Euler's number, write exp(...)");
    const std::size_t bar = std::min(name.rfind('_'), name.size());
    const bool is_derivative = bar < name.size() && !readings_of(name.substr(bar + 1), names_).empty();
    std::vector<std::string> choices;
    for (const auto& [known, meaning] : names_.meanings) {
      choices.push_back(known);
      if (meaning == ambiguous_name || all_[meaning].kind != Expressions::Node::Kind::field) continue;
      if (is_derivative) choices.push_back(known + std::string(name.substr(bar)));
      // The underscore may be missing, as in uxx.
      if (name.starts_with(known) && !readings_of(name.substr(known.size()), names_).empty())
        choices.insert(choices.begin(), fmt::format("{}_{}", known, name.substr(known.size())));
    }
    choices.emplace_back("pi");
    reject("'{}' is not known{}", excerpt(name), suggestion(name, choices));
  }

  [[noreturn]] void reject_function(std::string_view name) const {
    require(!names_.meanings.contains(name),
            "'{}' is no function; write it without arguments, or put '*' before the '('", excerpt(name));
    std::vector<std::string> choices{"log", "diff", "laplacian"};
    for (const auto& function : functions()) choices.emplace_back(function.first);
    reject("there is no function '{}'{}", excerpt(name),
           name == "ln" ? "; did you mean 'log'?" : suggestion(name, choices));
  }

  [[noreturn]] void reject_token(std::string_view expected) {
    const bool is_operand =
        !is_at_end() && (is_letter(text_[next_]) || is_decimal_digit(text_[next_]) || text_[next_] == '(');
    reject("expected {}{}", expected, is_operand ? "; a product needs '*'" : "");
  }

  void close() {
    if (!takes(")")) reject_token("')'");
  }

  /// Moves to the next token.
  bool is_at_end() {
    mark_ = next_ = std::min(text_.find_first_not_of(" \t\r\n", next_), text_.size());
    return next_ == text_.size();
  }

  bool takes(std::string_view token) {
    if (is_at_end() || !text_.substr(next_).starts_with(token)) return false;
    next_ += token.size();
    return true;
  }

  bool takes_word(std::string_view word) {
    if (next_name() == word) return true;
    next_ = mark_;
    return false;
  }

  std::string_view next_name() {
    if (is_at_end() || !is_letter(text_[next_])) return {};
    while (next_ < text_.size() && (is_letter(text_[next_]) || is_decimal_digit(text_[next_]))) ++next_;
    return text_.substr(mark_, next_ - mark_);
  }

  /// Two lines: the text around the mark, and a caret under it.
  std::string pointer() const {
    constexpr std::size_t reach = 48;
    std::size_t first = mark_ - std::min(mark_, reach), end = std::min(mark_ + reach, text_.size());
    while (first < mark_ && !begins_character(text_[first])) ++first;
    while (end < text_.size() && end > mark_ && !begins_character(text_[end])) --end;
    std::string line(text_.substr(first, end - first));
    std::ranges::replace_if(
        line, [](char c) { return c >= 0 && c < ' '; }, ' ');
    const auto before = std::ranges::count_if(text_.substr(first, mark_ - first), begins_character);
    return fmt::format("{:>4}{}{}\n{:>{}}", first > 0 ? "..." : "", line, end < text_.size() ? "..." : "",
                       '^', before + 5);
  }

  std::string_view text_;
  const Names& names_;
  Expressions& all_;
  std::size_t next_ = 0, mark_ = 0;
  int depth_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

bool has_meaning(std::string_view name, const Names& names) {
  const std::size_t bar = name.rfind('_');
  return names.meanings.contains(name) ||
         (bar < name.size() - 1 && names.meanings.contains(name.substr(0, bar)) &&
          !readings_of(name.substr(bar + 1), names).empty());
}

bool is_name(std::string_view text) {
  return !text.empty() && is_letter(text.front()) &&
         std::ranges::all_of(text, [](char c) { return is_letter(c) || is_decimal_digit(c); });
}

// Letter case does not count, and one edit is allowed for about every three letters.
std::string suggestion(std::string_view word, const std::vector<std::string>& choices) {
  constexpr std::size_t longest_word = 64;
  const std::string folded = case_folded(word.substr(0, longest_word));
  std::size_t least = 1 + (folded.size() + 1) / 3;
  const std::string* best = nullptr;
  for (const std::string& choice : choices) {
    const std::size_t distance = edit_distance(folded, case_folded(choice.substr(0, longest_word)));
    if (distance < least) least = distance, best = &choice;
  }
  return best == nullptr ? "" : fmt::format("; did you mean '{}'?", excerpt(*best));
}

Expression parse_expression(std::string_view text, const Names& names, Expressions& expressions) {
  return Parser(with_plain_signs(text), names, expressions).whole(false);
}

Expression parse_equation(std::string_view text, const Names& names, Expressions& expressions) {
  return Parser(with_plain_signs(text), names, expressions).whole(true);
}

}  // namespace hf
