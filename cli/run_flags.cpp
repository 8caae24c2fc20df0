#include "cli/run_flags.hpp"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

namespace hf::cli {
namespace {

using FlagTexts = std::map<std::string, std::string>;

/// The model file has what these chose. The library itself notices any other change to a run.
bool shapes_model(const Flags& flags, const std::string& name) {
  constexpr std::array names{
      "literal",     "weights",         "class-weights", "target",         "ignore",
      "categorical", "verbatim",        "cell",          "sequence",       "horizon",
      "warm-up",     "spectral-radius", "no-orthogonal", "time-constants", "learn-initial-state"};
  return flags.section_of(name) == "Model" || std::ranges::count(names, name) > 0;
}

/// Paths and devices belong to one call.
bool defines_run(const Flags& flags, const std::string& name) {
  constexpr std::array sections{"Data",     "Model",  "Series and sequences",
                                "Training", "Solver", "Adam and SGD"};
  return std::ranges::count(sections, flags.section_of(name)) > 0 && name != "seconds" && name != "labels" &&
         !name.starts_with("test");
}

/// A file that the library saved has none.
FlagTexts saved_flags(const Flags& flags, const std::string& path) {
  const auto note = nlohmann::json::parse(saved_note(path), nullptr, false);
  FlagTexts saved;
  if (!note.contains("flags")) return saved;
  for (const auto& entry : note["flags"].items()) {
    if (entry.value().is_string() && defines_run(flags, entry.key())) saved[entry.key()] = entry.value();
  }
  return saved;
}

}  // namespace

void settle_run_flags(const Flags& flags, const Arguments& arguments, TrainRequest& request) {
  if (request.resume && request.from)
    throw InputError("--resume goes on with a run and --from begins a new one; choose one");
  FlagTexts run = flags.given_in(arguments);
  std::erase_if(run, [&](const auto& flag) { return !defines_run(flags, flag.first); });
  if (const std::optional<std::string>& path = request.resume ? request.resume : request.from) {
    FlagTexts saved = saved_flags(flags, *path);
    for (const auto& [name, text] : run) {
      if (!shapes_model(flags, name) || (saved.contains(name) && saved[name] == text)) continue;
      throw InputError(fmt::format(
          "--{}: the model in {} was made {}, which cannot change; leave the flag out", name, *path,
          saved.contains(name) ? fmt::format("with --{} {}", name, saved[name]) : "without it"));
    }
    for (const auto& [name, text] : saved) {
      if ((request.resume || shapes_model(flags, name)) && run.emplace(name, text).second)
        flags.set(name, text);
    }
  }
  request.note =
      nlohmann::json{{"flags", run}}.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace hf::cli
