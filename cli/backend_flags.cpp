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
               "Where to compute. Default: auto, which uses the GPU if there is one, and otherwise the CPU.");
  flags.value("gpu", "INDEX", options.gpu_index, "Which GPU to use, counted from 0. Default: {}.");
  flags.value("threads", "N", options.threads,
              "The number of CPU threads. Default: OMP_NUM_THREADS if that is set, and otherwise one for "
              "each core that the process may use.");
  flags.action(
      "memory", "SIZE",
      "The most memory that the solver, the data and the activations may use, such as 500M or 4G. "
      "What does not fit is read or computed again when it is needed. Default: 85% of the GPU's "
      "memory, or on the CPU half of the machine's.",
      [&](const std::string& text) { options.memory_budget = parse_bytes(text); }, &options.memory_budget);
  flags.choice(
      "math", options.math, {{"exact", Math::exact}, {"tf32", Math::tf32}, {"bf16", Math::bf16}},
      "The precision of f32 matrix products. tf32 and bf16 round the operands to gain speed, if the device "
      "supports them. The CPU has only bf16, in a build for AMX or AVX-512 BF16. Default: exact.");
  flags.choice(
      "matmul", options.matmul, {{"cublas", MatMulKernel::cublas}, {"tiled", MatMulKernel::tiled}},
      "Whether the GPU multiplies matrices with cuBLAS or with hfopt's own tiled kernel. Default: cublas.");
  flags.toggle("no-graphs", options.graphs, false,
               "Drive the conjugate-gradient loop from the host, instead of running it as one CUDA graph.");
  flags.toggle("check", options.cross_check, true,
               "Repeat every operation on the CPU in f64, and stop with an error if the results differ by "
               "more than rounding. This is tens of times slower.");
  flags.action(
      "check-only", "OP[,OP]",
      "Like --check, but only for these operations. The table that --check prints at the end lists "
      "their names.",
      [&](const std::string& text) {
        options.cross_check = true;
        parse_value(text, options.checked_operations);
      },
      &options.checked_operations);
  flags.stand_for(options);
  options.log = [log = options.log](std::string_view message) { log(respelled(message)); };
}

}  // namespace hf::cli
