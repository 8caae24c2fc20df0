#include "bench/peers.hpp"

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

Peers::Peers(const Settings& settings) {
  const std::string script = settings.peer_script.value_or("bench/peers/cg_iteration.py");
  if (!std::filesystem::is_regular_file(script)) {
    throw InputError(
        fmt::format("there is no {}: run from the root of a checkout, or pass --peer-script", script));
  }
  const char* python = std::getenv("HFOPT_PYTHON");
  program_ = shell_word(python == nullptr ? "python3" : python) + " -B " + shell_word(script);
  options_ =
      fmt::format("--backend {} --gpu {} --threads {} --scale {} --math", to_string(settings.backend.device),
                  settings.backend.gpu_index, settings.backend.threads, settings.scale);
  for (const Math math : maths_to_time(settings)) options_ += fmt::format(" {}", to_string(math));
  if (!settings.only.empty()) options_ += " --only";
  for (const std::string& name : settings.only) options_ += fmt::format(" {}", shell_word(name));
}

Results Peers::run(const std::string& peer) const {
  fmt::print(stderr, "timing the peer '{}'\n", peer);
  std::istringstream lines(output_of(fmt::format("{} {} {}", program_, shell_word(peer), options_)));
  Results rows = Results::array();
  for (std::string line; std::getline(lines, line);) {
    // A framework may print lines of its own.
    const Results row = Results::parse(line, nullptr, false);
    if (row.is_object() && row.contains("math")) rows.push_back(row);
  }
  return rows;
}

}  // namespace hf::bench
