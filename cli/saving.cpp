#include "cli/saving.hpp"

#include <cstdlib>
#include <filesystem>

#include <unistd.h>

namespace hf::cli {
namespace {

namespace fs = std::filesystem;

bool are_one_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  if (fs::exists(a, ignored)) return fs::is_regular_file(a, ignored) && fs::equivalent(a, b, ignored);
  return fs::weakly_canonical(fs::absolute(a, ignored), ignored) ==
         fs::weakly_canonical(fs::absolute(b, ignored), ignored);
}

}  // namespace

void check_outputs(const TrainRequest& request) {
  std::vector<std::pair<std::optional<fs::path>, std::string>> taken{
      {request.data, "the data"},
      {request.test, "the data"},
      {request.reading.labels, "the data"},
      {request.test_reading.labels, "the data"}};
  const auto check = [&](const std::string& flag, const std::optional<std::string>& path) {
    if (!path) return;
    check_can_save(*path);
    for (const auto& [other, what] : taken) {
      if (other && are_one_file(*path, *other))
        throw InputError(fmt::format("{}: saving to {} would overwrite {}", flag, *path, what));
    }
    taken.emplace_back(path, "the file of " + flag);
  };
  check("--out", request.out);
  taken.emplace_back(request.resume ? request.resume : request.from, "the model");
  check("--report", request.report);
  check("--history", request.history);
}

bool Saver::is_due() const {
  return std::chrono::duration<double>(Clock::now() - saved_at_).count() >= request_.checkpoint_seconds;
}

void Saver::save_checkpoint() {
  // A pipe takes one model. Without a run's state, a file would get weights that are not the best so far.
  std::error_code ignored;
  if (!request_.out || !request_.saves_run ||
      (fs::exists(*request_.out, ignored) && !fs::is_regular_file(*request_.out, ignored)))
    return;
  try {
    save(model_, *request_.out, request_.note);
  } catch (const Error& error) {
    request_.backend.log(fmt::format("no checkpoint was saved, and the run goes on: {}", error.what()));
  }
  saved_at_ = Clock::now();
}

void Saver::save_at_end() const {
  if (!request_.out) return;
  try {
    save(model_, *request_.out, request_.note);
  } catch (const Error& error) {
    std::error_code ignored;
    std::string refuge = fs::temp_directory_path(ignored) / "hfopt-model-XXXXXX";
    const int descriptor = mkstemp(refuge.data());
    if (descriptor < 0) throw Error(error.what());
    close(descriptor);
    try {
      save(model_, refuge, request_.note);
    } catch (const Error&) {
      fs::remove(refuge, ignored);
      throw Error(error.what());
    }
    throw Error(fmt::format("{}; the model is saved to {} instead", error.what(), refuge));
  }
}

}  // namespace hf::cli
