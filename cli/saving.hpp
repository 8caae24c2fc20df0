#pragma once

#include <chrono>

#include "cli/train_flags.hpp"

namespace hf::cli {

/// Throws InputError if an output cannot be written, or would replace the data or another output.
void check_outputs(const TrainRequest& request);

/// Saves the model to `--out`, if there is one.
class Saver {
 public:
  Saver(const TrainRequest& request, const Model& model) : request_(request), model_(model) {}

  /// Between updates. A failure is only reported, since there may be room again later.
  void save_checkpoint();
  bool is_due() const;
  /// If that fails, it tries the folder for temporary files, and then throws either way.
  void save_at_end() const;

 private:
  using Clock = std::chrono::steady_clock;

  const TrainRequest& request_;
  const Model& model_;
  Clock::time_point saved_at_ = Clock::now();
};

}  // namespace hf::cli
