#include "cli/backend_flags.hpp"

namespace hf::cli {

void add_backend_flags(Flags& flags, BackendOptions& options) {
  flags.section("Device");
  flags.choice("backend", options.device,
               {{"auto", Device::automatic}, {"cpu", Device::cpu}, {"gpu", Device::gpu}},
               "auto takes the GPU if there is one (auto)");
  flags.value("gpu", "INDEX", options.gpu_index, "which GPU ({})");
  flags.value("threads", "N", options.threads, "CPU threads (all cores)");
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
