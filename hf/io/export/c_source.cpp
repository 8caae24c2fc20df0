// hf::to_c: a model's description and its program, as text between the parts of the runtime.

#include <algorithm>

#include <fmt/format.h>

#include "hf/api/export.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/io/export/c_runtime.hpp"
#include "hf/io/export/model_program.hpp"
#include "hf/model/signature.hpp"
#include "hf/plan/join.hpp"

namespace hf {
namespace {

/// A user's text in quotes, on one line. No part of it can end a comment, begin one, or form a trigraph.
std::string for_comment(std::string_view text) {
  std::string safe;
  for (char before = ' '; const char c : text) {
    const bool forms_pair =
        (before == '*' && c == '/') || (before == '/' && c == '*') || (before == '?' && c == '?');
    if (forms_pair || c == '"' || c == '\\' || c == '\n') safe += '\\';
    safe += c == '\n' ? 'n' : c;
    before = c;
  }
  return '"' + printable(safe) + '"';
}

/// It reads back as the very same double. Without a point or an exponent, it could overflow an integer.
std::string c_literal(double number) {
  if (std::isfinite(number)) return fmt::format("{:#}", number);
  return std::isnan(number) ? "NAN" : number < 0 ? "-HUGE_VAL" : "HUGE_VAL";
}

std::string input_comment(Index position, const Variable& input) {
  std::string text = fmt::format("     inputs[{}]  {}", position, for_comment(input.name));
  if (input.date_format)
    text += input.date_format->empty() ? ", as a fraction of the day" : ", in days since the start of 1970";
  if (std::isfinite(input.low)) text += fmt::format(", trained from {:g} to {:g}", input.low, input.high);
  for (const double code : input.missing_codes) text += fmt::format("; {} counts as missing", code);
  if (!input.classes.empty()) text += ", as one of these numbers; any other counts as missing";
  for (std::size_t k = 0; const double code : category_codes(input))
    text += fmt::format("\n       {} for {}", code, for_comment(input.classes[k++]));
  return text + "\n";
}

std::string heading_comment(const Preprocessing& preprocessing, const Network& network) {
  std::string text =
      fmt::format("/* A model that hfopt {} exported. Its net has {} parameters:\n     {}\n", version(),
                  network.parameter_count(), for_comment(describe_joined(network.architecture())));
  if (!preprocessing.equations.empty()) text += "\n   It solves:\n";
  for (const std::string& equation : preprocessing.equations) text += "     " + for_comment(equation) + "\n";
  for (const auto& [name, value] : preprocessing.unknowns)
    text += fmt::format("     with {} = {}\n", for_comment(name), value);
  text += "\n   It takes raw numbers, with NAN for a missing one:\n";
  for (Index k = 0; const Variable& input : preprocessing.inputs) text += input_comment(k++, input);
  text += "\n   It gives:\n";
  for (Index k = 0; const ModelOutput& output : model_outputs(preprocessing, network.architecture().loss))
    text += fmt::format("     outputs[{}]  {}\n", k++, for_comment(output.name));
  return text;
}

std::string program_tables(const VectorProgram& program) {
  constexpr std::size_t numbers_in_line = 5;
  std::string text = "\nstatic const struct hfopt_operation hfopt_operations[HFOPT_OPERATIONS] = {\n";
  for (const auto& [kind, result, size, a, b, constants] : program.operations())
    text += fmt::format("  {{hfopt_{}, {}, {}, {}, {}, {}}},\n", kind, result, size, a, b, constants);
  text += "};\n\nstatic const double hfopt_constants[] = {";
  for (std::size_t k = 0; const double number : program.constants())
    text.append(k++ % numbers_in_line == 0 ? "\n  " : " ").append(c_literal(number)).append(",");
  return text + "\n};\n";
}

std::string c_macro(std::string_view name, Index value) {
  return fmt::format("#define HFOPT_{} {}\n", name, value);
}

std::string c_code(const Preprocessing& preprocessing, const Network& network) {
  VectorProgram program;
  const ModelProgram model = write_program(preprocessing, network, program);
  const Index initial_state = program.keep(model.initial_state);
  const bool has_state = !model.initial_state.empty();
  std::string code(c_runtime::end_of_heading);
  code += c_macro("INPUTS", model.inputs) + c_macro("OUTPUTS", model.outputs) +
          c_macro("STATES", std::ssize(model.initial_state));
  if (has_state) code += c_macro("WARM_UP", model.targets > 0 ? preprocessing.warm_up : 0);
  code.append(c_runtime::declarations).append(has_state ? c_runtime::recurrent_declarations : "");
  code += c_runtime::types;
  code += c_macro("VALUES", program.size()) + c_macro("MEASURED", model.targets) +
          c_macro("RESULTS", model.results) + c_macro("INITIAL_STATE", initial_state) +
          c_macro("OPERATIONS", std::ssize(program.operations()));
  code += program_tables(program);
  code.append(c_runtime::interpreter).append(has_state ? c_runtime::recurrent_functions : "");
  return code.append(c_runtime::ending);
}

std::string with_replaced(std::string_view text, std::string_view old, std::string_view replacement) {
  std::string result;
  for (std::size_t at = text.find(old); at != std::string_view::npos; at = text.find(old)) {
    result.append(text.substr(0, at)).append(replacement);
    text.remove_prefix(at + old.size());
  }
  return result.append(text);
}

std::string c_file(const Preprocessing& preprocessing, const Network& network, const std::string& prefix) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const auto fits_name = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; };
  require(!prefix.empty() && is_letter(prefix.front()) && std::ranges::all_of(prefix, fits_name),
          "the prefix must begin with a letter and have only ASCII letters, digits and underscores, not '{}'",
          excerpt(prefix));
  std::string capitals = prefix;
  for (char& c : capitals) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return heading_comment(preprocessing, network) +
         with_replaced(with_replaced(c_code(preprocessing, network), "HFOPT_", capitals + "_"), "hfopt_",
                       prefix + "_");
}

}  // namespace

std::string to_c(const Model& model, const std::string& prefix) {
  return c_file(ModelAccess::preprocessing(model), model.network(), prefix);
}

std::string to_c(const Network& network, const std::string& prefix) {
  return c_file(identity_preprocessing(network.architecture()), network, prefix);
}

}  // namespace hf
