#pragma once

// The results that the commands print on standard output, as text or JSON.

#include <optional>

#include "hf/hf.hpp"

namespace hf::cli {

struct TrainResult {
  Device device = Device::cpu;
  Index rows = 0;
  Index parameters = 0;
  Fit fit;
  std::optional<Metrics> test{};
  std::optional<std::string> model_path{};
};

void print_result(const TrainResult& result, bool json);
void print_solution(const Solution& solution, const std::optional<std::string>& model_path, bool json);
void print_metrics(const Metrics& metrics, bool json);

}  // namespace hf::cli
