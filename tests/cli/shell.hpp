#pragma once

// The real program, as a user's shell runs it.

#include <cstdlib>

#include <nlohmann/json.hpp>
#include <sys/wait.h>

#include "tests/support/testing.hpp"

namespace hf::test {

using Json = nlohmann::json;

struct Outcome {
  int status = 0;
  std::string out, err;
};

/// Runs a shell script in which `hfopt` is the program beside this one. Its temporary files go with it.
inline Outcome shell(const std::string& script) {
  const Folder folder;
  const std::string programs = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::string command = "PATH='" + programs + "':$PATH; export TMPDIR=" + folder.path("") + "; {\n" +
                              script + "\n} >" + folder.path("out") + " 2>" + folder.path("err");
  const int status = std::system(command.c_str());
  return {WEXITSTATUS(status), folder.read("out"), folder.read("err")};
}

inline std::string on_device() { return " --backend " + std::string(to_string(device())); }

inline Outcome hfopt(const std::string& arguments) { return shell("hfopt " + arguments + on_device()); }

inline Json result_of(const std::string& arguments) {
  const Outcome outcome = hfopt(arguments + " --json");
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return Json::parse(outcome.out);
}

inline double number(const Json& json, const char* pointer) {
  return json.at(Json::json_pointer(pointer)).get<double>();
}

inline Index occurrences(const std::string& text, const std::string& part) {
  Index count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

inline const std::string quick = "train " + bundled_table + " --hidden 8 --updates 4";

}  // namespace hf::test
