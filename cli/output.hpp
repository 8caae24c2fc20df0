#pragma once

// What the commands print: progress on standard error, and results, as text or JSON, on standard output.

#include <optional>

#include "hf/hf.hpp"

namespace hf::cli {

/// Prints a line for each update, under a heading, and names the stages of the run.
class Progress {
 public:
  void print(const Update& update);

 private:
  bool has_validation_ = false;
  Update last_;
};

struct TrainResult {
  Device device = Device::cpu;
  Index rows = 0;
  Index parameters = 0;
  Fit fit;
  std::optional<Metrics> test;
};

void print_result(const TrainResult& result, bool json);
void print_metrics(const Metrics& metrics, bool json);

}  // namespace hf::cli
