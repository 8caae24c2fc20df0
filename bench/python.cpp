#include "bench/python.hpp"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sstream>

namespace hf::bench {
namespace {

/// One word for the shell.
std::string shell_word(const std::string& text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? "'\\''" : std::string(1, letter);
  return word + "'";
}

std::string output_of(const std::string& command) {
  std::string output;
  std::FILE* pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) return output;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) output += static_cast<char>(letter);
  pclose(pipe);
  return output;
}

}  // namespace

PythonScript::PythonScript(const Settings& settings, const std::string& name) {
  const std::string script = settings.peer_script.value_or("bench/peers/" + name);
  if (!std::filesystem::is_regular_file(script)) {
    throw InputError(
        fmt::format("there is no {}: run from the root of a checkout, or pass --peer-script", script));
  }
  const char* python = std::getenv("HFOPT_PYTHON");
  command_ = shell_word(python == nullptr ? "python3" : python) + " -B " + shell_word(script);
}

Results PythonScript::run(const std::vector<std::string>& arguments) const {
  std::string command = command_;
  for (const std::string& argument : arguments) command += ' ' + shell_word(argument);
  std::istringstream lines(output_of(command));
  Results rows = Results::array();
  for (std::string line; std::getline(lines, line);) {
    // A framework may print lines of its own.
    const Results row = Results::parse(line, nullptr, false);
    if (row.is_object()) rows.push_back(row);
  }
  return rows;
}

}  // namespace hf::bench
