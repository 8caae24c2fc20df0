#include "cli/flags.hpp"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <sstream>

#include <boost/program_options.hpp>

namespace hf::cli {
namespace {

namespace po = boost::program_options;

template <class T>
void parse_number(const std::string& text, T& value, std::string_view expected) {
  const char* end = text.data() + text.size();
  const std::from_chars_result result = std::from_chars(text.data(), end, value);
  if (result.ec == std::errc::result_out_of_range) throw InputError(fmt::format("{} is out of range", text));
  if (result.ec != std::errc() || result.ptr != end)
    throw InputError(fmt::format("expected {}, not '{}'", expected, text));
}

/// Breaks the text at spaces into lines of at most 100 columns, and keeps its own line breaks. The first line
/// continues one that already has `indent` columns, and the others are indented to match. "Default:" stays
/// with its value.
std::string wrapped(std::string_view text, std::size_t indent) {
  const std::size_t width = 100 - indent;
  std::string lines;
  while (true) {
    std::size_t end = text.find('\n');
    if (std::min(end, text.size()) > width) {
      std::size_t space = text.rfind(' ', width);
      if (text.substr(0, space).ends_with(" Default:")) space = text.rfind(' ', space - 1);
      end = std::min(end, space);
    }
    lines.append(text.substr(0, end)).append("\n");
    if (end == std::string_view::npos) return lines;
    text.remove_prefix(end + 1);
    lines.append(indent, ' ');
  }
}

/// The flag of each field, for the one command that this process runs.
std::map<std::string, std::string, std::less<>>& spellings() {
  static std::map<std::string, std::string, std::less<>> all;
  return all;
}

std::string as_argument(std::string_view value) {
  if (value == "true" || value == "false") return value == "true" ? " yes" : " no";
  return fmt::format(" {}", value.starts_with('"') ? value.substr(1, value.size() - 2) : value);
}

}  // namespace

std::string respelled(std::string_view message) {
  std::string text(message);
  for (const auto& [field, flag] : spellings()) {
    const std::string opening = fmt::format("`{}", field);
    for (std::size_t at = 0; (at = text.find(opening, at)) != std::string::npos; ++at) {
      const std::size_t first = at + opening.size(), end = text.find('`', first);
      const std::string rest = text.substr(first, end - first);
      if (end == std::string::npos || !(rest.empty() || rest.starts_with(" = "))) continue;
      text.replace(at, end + 1 - at,
                   fmt::format("--{}{}", flag, rest.empty() ? "" : as_argument(rest.substr(3))));
    }
  }
  return text;
}

void parse_value(const std::string& text, std::string& value) { value = text; }
void parse_value(const std::string& text, double& value) { parse_number(text, value, "a number"); }
void parse_value(const std::string& text, int& value) { parse_number(text, value, "a whole number"); }
void parse_value(const std::string& text, Index& value) { parse_number(text, value, "a whole number"); }
void parse_value(const std::string& text, std::uint64_t& value) {
  parse_number(text, value, "a whole number of 0 or more");
}
void parse_value(const std::string& text, Activation& value) { value = Activation::named(text); }
void parse_value(const std::string& text, Loss& value) { value = Loss::named(text); }

void parse_value(const std::string& text, ParameterRange& value) {
  const std::size_t dash = text.find('-');
  Index first = 0, last = 0;
  parse_value(text.substr(0, dash), first);
  parse_value(dash == std::string::npos ? text : text.substr(dash + 1), last);
  if (first < 1 || last < first)
    throw InputError(fmt::format("expected FIRST-LAST, counted from 1, not '{}'", text));
  value = {first - 1, last - first + 1};
}

std::vector<std::string> split_at_commas(const std::string& text) {
  std::vector<std::string> items;
  std::istringstream list(text);
  for (std::string item; std::getline(list >> std::ws, item, ',');) items.push_back(item);
  return items;
}

void Flags::action(std::string name, std::string placeholder, std::string help, Action action,
                   const void* variable) {
  flags_.push_back(
      {section_, std::move(name), std::move(placeholder), std::move(help), std::move(action), variable});
}

void Flags::note_spelling(const std::string& field, const void* variable) const {
  const auto flag = std::ranges::find(flags_, variable, &Flag::variable);
  if (flag != flags_.end()) spellings().emplace(field, flag->name);
}

std::vector<std::pair<std::string, std::string>> Flags::split(const Arguments& arguments) const {
  po::options_description known;
  known.add_options()("help,h", "");
  for (const Flag& flag : flags_) {
    known.add_options()(flag.name.c_str(), flag.placeholder.empty() ? po::value<std::string>()->zero_tokens()
                                                                    : po::value<std::string>());
  }
  // Abbreviations are off: a flag added later could make a script's abbreviation ambiguous.
  constexpr int style = po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
  std::vector<std::pair<std::string, std::string>> given;
  try {
    for (const po::option& option :
         po::command_line_parser(arguments).options(known).style(style).run().options)
      given.emplace_back(option.string_key, option.value.empty() ? "" : option.value.front());
  } catch (const po::error& error) {
    throw InputError(fmt::format("{}; --help lists the options", error.what()));
  }
  return given;
}

std::map<std::string, std::string> Flags::given_in(const Arguments& arguments) const {
  std::map<std::string, std::string> given;
  for (const auto& flag : split(arguments)) given.insert(flag);
  given.erase("");
  return given;
}

void Flags::set(const std::string& name, const std::string& text) const {
  try {
    const auto flag = std::ranges::find(flags_, name, &Flag::name);
    if (flag == flags_.end()) throw InputError("there is no such flag");
    flag->action(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--{}: {}", name, error.what()));
  }
}

std::string Flags::section_of(const std::string& name) const {
  const auto flag = std::ranges::find(flags_, name, &Flag::name);
  return flag == flags_.end() ? "" : flag->section;
}

std::optional<Arguments> Flags::parse(const Arguments& arguments, std::size_t fewest,
                                      std::size_t most) const {
  const auto given = split(arguments);
  const auto times_given = [&](const std::string& name) {
    return std::ranges::count(given, name, &decltype(given)::value_type::first);
  };
  if (times_given("help") > 0) {
    fmt::print("{}", help());
    return std::nullopt;
  }
  Arguments plain;
  for (const auto& [name, text] : given) {
    if (!name.empty() && times_given(name) > 1)
      throw InputError(fmt::format("--{}: it is given more than once", name));
    name.empty() ? plain.push_back(text) : set(name, text);
  }
  if (plain.size() < fewest) throw InputError(fmt::format("an argument is missing; usage: {}", usage_));
  if (plain.size() > most)
    throw InputError(fmt::format("'{}' is an argument too many; usage: {}", plain[most], usage_));
  return plain;
}

std::string Flags::help() const {
  constexpr std::size_t help_column = 32;
  std::string text = fmt::format("Usage: {}\n\n{}", usage_, wrapped(purpose_, 0));
  if (!examples_.empty()) text += "\nExamples:";
  for (const Example& example : examples_)
    text += fmt::format("\n  # {}\n  {}\n", example.purpose, example.command);
  std::string section;
  for (const Flag& flag : flags_) {
    if (flag.section != section) text += fmt::format("\n{}:\n", section = flag.section);
    std::string form = fmt::format("  --{} {}", flag.name, flag.placeholder);
    if (form.size() >= help_column) form += "\n" + std::string(help_column, ' ');
    text += fmt::format("{:<{}}{}", form, help_column, wrapped(flag.help, help_column));
  }
  return text;
}

int run_program(std::string_view name, int argc, char** argv, int (*body)(const Arguments&, Ranks&)) {
  Ranks ranks;
  const auto fail = [&](std::string_view message, int status) {
    // fmt::print would throw if the stream has gone.
    if (ranks.is_first())
      std::fputs(fmt::format("{}: error: {}\n", name, printable(respelled(message))).c_str(), stderr);
    return status;
  };
  try {
    const int status = body(Arguments(argv + 1, argv + argc), ranks);
    return std::fflush(stdout) == 0 && std::ferror(stdout) == 0
               ? status
               : fail("writing to standard output failed", 1);
  } catch (const InputError& error) {
    return fail(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return fail("out of memory; use narrower layers, fewer rows or smaller batches", 2);
  } catch (const std::exception& error) {
    return fail(error.what(), 1);
  }
}

}  // namespace hf::cli
