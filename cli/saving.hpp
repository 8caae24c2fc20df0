#pragma once

#include <chrono>

#include "cli/train_flags.hpp"

namespace hf::cli {

/// Throws InputError if an output cannot be written, or would replace the data, another output, or any file
/// of another kind than its own.
void check_outputs(const TrainRequest& request);

/// Tries every step, so that one which fails does not cost the user the others. Then it throws for all that
/// failed.
void try_all(std::initializer_list<std::function<void()>> steps);

/// Saves the model to `--out`. Without that flag, a run that is worth keeping goes to the folder for
/// temporary files.
class Saver {
 public:
  explicit Saver(const TrainRequest& request);

  /// Between updates. A failure is only reported, since there may be space again later.
  void save_checkpoint(const Model& model);
  bool is_due() const { return seconds_since(saved_at_) >= request_.checkpoint_seconds; }
  /// If `--out` fails, it tries the folder for temporary files, and then throws either way.
  void save_at_end(const Model& model);

  /// Where the model is, once `save_at_end` has saved it.
  const std::optional<std::string>& final_path() const { return final_path_; }
  /// A line that says so, or how to keep the model.
  std::string last_words() const;

 private:
  using Clock = std::chrono::steady_clock;

  static double seconds_since(Clock::time_point then) {
    return std::chrono::duration<double>(Clock::now() - then).count();
  }
  void save_if_wanted(const Model& model);
  std::string save_among_temporary_files(const Model& model) const;

  const TrainRequest& request_;
  std::optional<std::string> path_, final_path_;
  bool is_stream_ = false;  ///< A pipe or a descriptor, which takes only one model.
  Clock::time_point started_at_ = Clock::now(), saved_at_ = started_at_;
};

}  // namespace hf::cli
