#include "cli/backend_flags.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace hf::cli {
namespace {

double parse_bytes(const std::string& text) {
  constexpr std::string_view units = "KMGT";
  const std::size_t digits = text.find_first_not_of("0123456789.");
  std::string unit = text.substr(std::min(digits, text.size()));
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::toupper(c); });
  const std::string_view rest = std::string_view(unit).substr(unit.empty() ? 0 : 1);
  if (digits == 0 || unit.empty() || units.find(unit[0]) == std::string_view::npos ||
      !(rest.empty() || rest == "B" || rest == "IB"))
    throw InputError(fmt::format("expected a size such as 500M, 1.5G or 2GiB, not '{}'", text));
  double number = 0;
  parse_value(text.substr(0, digits), number);
  return number * std::pow(rest == "IB" ? 1024 : 1000, units.find(unit[0]) + 1);
}

}  // namespace

void add_backend_flags(Flags& flags, BackendOptions& options) {
  flags.section("Device");
  flags.choice("backend", options.device,
               {{"auto", Device::automatic}, {"cpu", Device::cpu}, {"gpu", Device::gpu}},
               "auto takes the GPU if there is one (auto)");
  flags.value("gpu", "INDEX", options.gpu_index, "which GPU ({})");
  flags.value("threads", "N", options.threads, "CPU threads (all cores that it may use)");
  flags.action("memory", "SIZE",
               "the budget for data and activations, such as 4G (85% of the GPU, or half of the RAM)",
               [&](const std::string& text) { options.memory_budget = parse_bytes(text); });
  flags.choice("math", options.math, {{"exact", Math::exact}, {"tf32", Math::tf32}, {"bf16", Math::bf16}},
               "precision of f32 products on the GPU (exact)");
  flags.choice("matmul", options.matmul, {{"cublas", MatMulKernel::cublas}, {"tiled", MatMulKernel::tiled}},
               "the GPU's matrix product (cublas)");
  flags.toggle("no-graphs", options.graphs, false, "run CG without CUDA graphs");
  flags.toggle("check", options.cross_check, true, "repeat every operation on the CPU and compare");
  flags.action("check-only", "OP[,OP]", "as --check, for these operations only",
               [&](const std::string& text) {
                 options.cross_check = true;
                 parse_value(text, options.checked_operations);
               });
}

}  // namespace hf::cli
