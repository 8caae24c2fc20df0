#pragma once

#include "cli/flags.hpp"

namespace hf::cli {

struct TrainRequest {
  std::string data;
  std::optional<std::string> test;
  std::vector<std::filesystem::path> further_inputs;
  std::optional<std::string> out, report, history;
  std::optional<std::string> resume, from;
  double checkpoint_seconds = 60;
  bool saves_run = true;
  std::string note;  ///< For the model file.
  bool json = false;
  bool quiet = false;
  ReadOptions reading, test_reading;
  BackendOptions backend;
  ModelOptions model;
  FitOptions fit;
};

/// Nothing if the arguments only asked for the help.
std::optional<TrainRequest> parse_train_flags(const Arguments& arguments);

}  // namespace hf::cli
