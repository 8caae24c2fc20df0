#include "cli/saving.hpp"

#include <cstdlib>
#include <filesystem>

#include <unistd.h>

namespace hf::cli {
namespace {

namespace fs = std::filesystem;

/// A shorter run is repeated sooner than its file is found.
constexpr double seconds_worth_keeping = 2;

bool are_one_file(const fs::path& output, const fs::path& other) {
  std::error_code ignored;
  if (!fs::exists(output, ignored)) return output == other;
  return fs::is_regular_file(output, ignored) &&
         fs::equivalent(output, other == "-" ? "/dev/stdin" : other, ignored);
}

}  // namespace

void check_outputs(const TrainRequest& request) {
  if (!(request.checkpoint_seconds >= 0)) throw InputError("--checkpoint-seconds must be 0 or more");
  std::vector<std::pair<std::optional<fs::path>, std::string>> taken{
      {request.data, "the data"},
      {request.test, "the data"},
      {request.reading.labels, "the data"},
      {request.test_reading.labels, "the data"}};
  for (const fs::path& input : request.further_inputs) taken.emplace_back(input, "the data");
  const auto check = [&](const std::string& flag, const std::optional<std::string>& path, auto check_kind) {
    if (!path) return;
    const auto require_apart = [&](const fs::path& file) {
      for (const auto& [other, what] : taken) {
        if (other && are_one_file(file, *other))
          throw InputError(fmt::format("{}: saving to {} would overwrite {}", flag, *path, what));
      }
    };
    require_apart(*path);
    const fs::path file = check_kind(*path);
    require_apart(file);
    taken.emplace_back(file, "the file of " + flag);
  };
  check("--out", request.out, check_can_save);
  check("--report", request.report, check_can_save_report);
  check("--history", request.history, check_can_save_history);
}

void try_all(std::initializer_list<std::function<void()>> steps) {
  std::vector<std::string> failures;
  for (const std::function<void()>& step : steps) {
    try {
      step();
    } catch (const std::exception& error) {
      failures.emplace_back(error.what());
    }
  }
  if (!failures.empty()) throw Error(fmt::format("{}", fmt::join(failures, "; and ")));
}

Saver::Saver(const TrainRequest& request) : request_(request), path_(request.out) {
  if (!path_) return;
  const fs::file_status target = fs::symlink_status(check_can_save(*path_));
  is_stream_ = fs::exists(target) && !fs::is_regular_file(target);
}

std::string Saver::save_among_temporary_files(const Model& model) const {
  constexpr std::string_view suffix = ".safetensors";
  std::error_code error;
  const fs::path folder = fs::temp_directory_path(error);
  std::string path = (error ? "/tmp" : folder) / fmt::format("hfopt-model-XXXXXX{}", suffix);
  const int descriptor = mkstemps(path.data(), suffix.size());
  if (descriptor < 0)
    throw Error(fmt::format("cannot write {}: {}", path, std::generic_category().message(errno)));
  close(descriptor);
  try {
    save(model, path, request_.note);
  } catch (const Error&) {
    fs::remove(path, error);
    throw;
  }
  return path;
}

void Saver::save_if_wanted(const Model& model) {
  if (path_) return save(model, *path_, request_.note);
  if (request_.fit.group.rank() != 0 || seconds_since(started_at_) < seconds_worth_keeping) return;
  path_ = save_among_temporary_files(model);
  request_.backend.log(fmt::format("there is no --out, so the model is saved to {}", *path_));
}

void Saver::save_checkpoint(const Model& model) {
  // Without a run's state, a file would get weights that are not the best so far.
  if (!request_.saves_run || is_stream_) return;
  try {
    save_if_wanted(model);
  } catch (const Error& error) {
    request_.backend.log(fmt::format("no checkpoint was saved, and the run goes on: {}", error.what()));
  }
  saved_at_ = Clock::now();
}

void Saver::save_at_end(const Model& model) {
  try {
    save_if_wanted(model);
    final_path_ = path_;
  } catch (const Error& error) {
    try {
      final_path_ = save_among_temporary_files(model);
    } catch (const Error&) {
      throw Error(error.what());
    }
    throw Error(fmt::format("{}; the model is saved to {} instead", error.what(), *final_path_));
  }
}

std::string Saver::last_words() const {
  if (final_path_) return "Saved the model to " + *final_path_ + "\n";
  return request_.out ? "" : "To keep the model, add --out MODEL.\n";
}

}  // namespace hf::cli
