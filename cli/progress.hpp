#pragma once

#include <string>

#include "hf/hf.hpp"

namespace hf::cli {

/// Shows a run on standard error: on a terminal as one live line, and otherwise as a plain line for each
/// update, or for some once there are many. If that stream has gone, the run goes on without it.
class Progress {
 public:
  Progress(const TrainOptions& limits, bool is_quiet);

  void show(const Update& update);
  /// Prints whole lines above any live one.
  void print(const std::string& text);
  /// Removes the live line.
  void clear();

 private:
  void show_plainly(const Update& update);
  void show_live(const Update& update);
  std::string time_left(const Update& update) const;

  std::optional<Index> max_updates_;
  std::optional<double> max_seconds_;
  bool is_quiet_, is_live_;
  bool has_live_line_ = false;
  std::optional<Update> first_;
  Stage stage_ = Stage::first;
  double shown_at_ = 0;
};

}  // namespace hf::cli
