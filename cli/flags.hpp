#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "cli/ranks.hpp"
#include "hf/fields.hpp"

namespace hf::cli {

using Arguments = std::vector<std::string>;

// Each throws an InputError that says what it expected.
void parse_value(const std::string& text, std::string& value);
void parse_value(const std::string& text, double& value);
void parse_value(const std::string& text, int& value);
void parse_value(const std::string& text, Index& value);
void parse_value(const std::string& text, std::uint64_t& value);
void parse_value(const std::string& text, Activation& value);
void parse_value(const std::string& text, Loss& value);
/// FIRST-LAST, counted from 1.
void parse_value(const std::string& text, ParameterRange& value);

template <class T>
void parse_value(const std::string& text, std::optional<T>& value) {
  parse_value(text, value.emplace());
}

std::vector<std::string> split_at_commas(const std::string& text);

template <class T>
void parse_value(const std::string& text, std::vector<T>& values) {
  values.clear();
  for (const std::string& item : split_at_commas(text)) parse_value(item, values.emplace_back());
}

/// One command's flags, each bound to the variable that it sets. A flag that is not given leaves its variable
/// alone, so defaults stay where the library defines them.
class Flags {
 public:
  using Action = std::function<void(const std::string&)>;

  /// A command line for the help, and a sentence that says what it does.
  struct Example {
    std::string purpose, command;
  };

  Flags(std::string usage, std::string purpose, std::vector<Example> examples = {})
      : usage_(std::move(usage)), purpose_(std::move(purpose)), examples_(std::move(examples)) {}

  /// Starts a section of the help.
  void section(std::string title) { section_ = std::move(title); }

  /// `variable` is the option that the action sets, if messages may name it.
  void action(std::string name, std::string placeholder, std::string help, Action action,
              const void* variable = nullptr);

  void toggle(std::string name, bool& variable, bool value_if_given, std::string help) {
    action(
        std::move(name), "", std::move(help),
        [&variable, value_if_given](const std::string&) { variable = value_if_given; }, &variable);
  }

  /// "{}" in the help stands for the variable's present value.
  template <class T>
  void value(const std::string& name, const std::string& placeholder, T& variable, std::string help) {
    if constexpr (std::is_arithmetic_v<T>) help = fmt::format(fmt::runtime(help), variable);
    action(
        name, placeholder, std::move(help),
        [&variable](const std::string& text) { parse_value(text, variable); }, &variable);
  }

  template <class T>
  void choice(const std::string& name, T& variable,
              const std::vector<std::pair<std::string, std::type_identity_t<T>>>& choices,
              const std::string& help) {
    std::string names;
    for (const auto& each : choices) names.append(names.empty() ? "" : "|").append(each.first);
    action(
        name, names, help,
        [&variable, choices, names](const std::string& text) {
          for (const auto& [word, meaning] : choices) {
            if (word != text) continue;
            variable = meaning;
            return;
          }
          throw InputError(fmt::format("expected {}, not '{}'", names, text));
        },
        &variable);
  }

  /// Has `respelled` name the fields of these options by the flags that set them.
  template <class... Options>
  void stand_for(Options&... options) const {
    (for_each_field(options,
                    [&](const std::string& field, const auto& variable) { note_spelling(field, &variable); }),
     ...);
  }

  /// Sets the variables and returns the arguments that are not flags, or prints the help and returns nothing.
  std::optional<Arguments> parse(const Arguments& arguments, std::size_t fewest, std::size_t most) const;

  /// Each flag among the arguments, with its text. They must have been parsed.
  std::map<std::string, std::string> given_in(const Arguments& arguments) const;
  /// As if it had been given.
  void set(const std::string& name, const std::string& text) const;
  /// Empty if there is no such flag.
  std::string section_of(const std::string& name) const;

 private:
  struct Flag {
    std::string section, name, placeholder, help;
    Action action;
    const void* variable;
  };

  void note_spelling(const std::string& field, const void* variable) const;
  /// Each flag's name and text. An argument that is no flag has no name.
  std::vector<std::pair<std::string, std::string>> split(const Arguments& arguments) const;
  std::string help() const;

  std::string usage_, purpose_, section_;
  std::vector<Example> examples_;
  std::vector<Flag> flags_;
};

/// The library names an option as `field` or `field = value`. This writes --flag or --flag value in its
/// place.
std::string respelled(std::string_view message);

/// Runs a program's body, and turns its exceptions into a message and the exit status: 2 for bad usage or
/// input, 1 for any other failure.
int run_program(std::string_view name, int argc, char** argv, int (*body)(const Arguments&, Ranks&));

}  // namespace hf::cli
