#pragma once

#include <functional>
#include <string>

#include "hf/equation/expression.hpp"

namespace hf {

/// What the names in an expression mean.
struct Names {
  std::vector<std::string> variables{};
  std::map<std::string, Expression, std::less<>> meanings{};  ///< Of all names, those of the variables too.
};

/// The meaning of a name that has two. Using it is an error.
inline constexpr Expression ambiguous_name = -1;

/// Whether it is one of the names, or spells a derivative of one.
bool has_meaning(std::string_view name, const Names& names);

/// Letters, digits and underscores, but no digit first. Any character beyond ASCII counts as a letter.
bool is_name(std::string_view text);

/// "; did you mean ...?" if one of the choices is near, and otherwise nothing.
std::string suggestion(std::string_view word, const std::vector<std::string>& choices);

// Both throw an InputError that shows the text, and points at the fault.

Expression parse_expression(std::string_view text, const Names& names, Expressions& expressions);
/// Returns its left side minus its right side.
Expression parse_equation(std::string_view text, const Names& names, Expressions& expressions);

}  // namespace hf
