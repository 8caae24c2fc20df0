#pragma once

#include <chrono>

#include "cli/train_flags.hpp"

namespace hf::cli {

/// Throws InputError if an output cannot be written, or would replace the data, another output, or any file
/// of another kind than its own.
void check_outputs(const TrainRequest& request);

/// Saves the model to `--out`. Without that flag, a run that is worth keeping goes to the folder for
/// temporary files.
class Saver {
 public:
  Saver(const TrainRequest& request, const Model& model);

  /// Between updates. A failure is only reported, since there may be space again later.
  void save_checkpoint();
  bool is_due() const { return seconds_since(saved_at_) >= request_.checkpoint_seconds; }
  /// If `--out` fails, it tries the folder for temporary files, and then throws either way.
  void save_at_end();

  /// Where the model is, once `save_at_end` has saved it.
  const std::optional<std::string>& final_path() const { return final_path_; }

 private:
  using Clock = std::chrono::steady_clock;

  static double seconds_since(Clock::time_point then) {
    return std::chrono::duration<double>(Clock::now() - then).count();
  }
  void save_if_wanted();
  std::string save_among_temporary_files() const;

  const TrainRequest& request_;
  const Model& model_;
  std::optional<std::string> path_, final_path_;
  bool is_stream_ = false;  ///< A pipe or a descriptor, which takes only one model.
  Clock::time_point started_at_ = Clock::now(), saved_at_ = started_at_;
};

}  // namespace hf::cli
