// Single operations from the tests' own table, each run with the caches flushed.

#include "bench/bench.hpp"
#include "bench/cold_timer.hpp"
#include "hf/core/backend/backend_access.hpp"
#include "tests/support/op_cases.hpp"

namespace hf::bench {
namespace {

struct KernelCase {
  std::string name;  ///< Of a test::OpCase, or "scan" for 128 steps of X[t] = X[t-1] W.
  Index rows;
  Index cols;
  Index
      checked_rows;  ///< The host would take a minute over all rows. These take the same paths in the kernel.
  MatMulKernel kernel = MatMulKernel::cublas;
};

/// The sizes are for a GPU. The CPU takes a sixteenth of the rows.
std::vector<KernelCase> kernel_cases() {
  std::vector<KernelCase> all{{"scan", 4, 1152, 4}};
  for (const char* name : {"softmax_loss", "column_sum"}) {
    all.insert(all.end(), {{name, 4096, 10000, 1100}, {name, 65536, 1000, 4100}, {name, 1 << 20, 10, 65600}});
  }
  for (const char* name : {"dot", "add_bias", "multiply"}) all.push_back({name, 16384, 4096, 1100});
  for (const char* name : {"jacobian_product", "jacobian_product transposed"})
    all.push_back({name, 16384, 64, 1100});
  for (const char* name : {"matmul NN", "matmul NT", "matmul TN", "matmul TT"}) {
    all.insert(all.end(), {{name, 4096, 4096, 256}, {name, 4096, 4096, 256, MatMulKernel::tiled}});
  }
  return all;
}

Op make_op(const std::string& name, test::Operands& operands, Index rows, Index cols) {
  if (name == "scan") return test::linear_scan(operands, rows, cols, 128);
  return std::ranges::find(test::op_cases(), name, &test::OpCase::name)->make(operands, rows, cols);
}

/// If each operand is read or written once.
double bytes_moved(Op op) {
  Index bytes = 0;
  for (const Operand& operand : operands_of(op)) {
    bytes += operand.tensor->size() * element_size(operand.tensor->dtype) *
             (operand.is_read && operand.is_written ? 2 : 1);
  }
  return static_cast<double>(bytes);
}

/// Throws CheckError if the kernel, on that many rows, differs from the float64 reference.
void verify(const BackendHandle& handle, const KernelCase& workload, DType dtype, Index rows) {
  test::Operands operands(BackendAccess::backend(handle), dtype, test::Padding::none, false);
  const Op op = make_op(workload.name, operands, rows, workload.cols);
  handle.set_cross_check(true);
  operands.backend().run(op);
  handle.set_cross_check(false);
}

}  // namespace

Results time_kernels(const Settings& settings) {
  const auto family = [](const KernelCase& workload) {
    return workload.name.substr(0, workload.name.find(' '));
  };
  std::vector<std::string> names;
  for (const KernelCase& workload : kernel_cases()) {
    if (names.empty() || names.back() != family(workload)) names.push_back(family(workload));
  }
  require_known("workload", settings.only, names);

  const bool on_gpu = settings.is_on_gpu();
  Results results = Results::array();
  fmt::print("{:<28} {:>15} {:>12} {:>16}\n", "kernel", "size", "microseconds", "rate");
  for (const KernelCase& workload : kernel_cases()) {
    const bool tiled = workload.kernel == MatMulKernel::tiled;
    if (!settings.wants(family(workload)) || (tiled && !on_gpu)) continue;
    BackendOptions options = settings.backend;
    options.matmul = workload.kernel;
    const BackendHandle handle = make_backend(options);
    Backend& backend = BackendAccess::backend(handle);
    const Index rows = on_gpu || workload.rows < 16 ? workload.rows : workload.rows / 16;
    verify(handle, workload, settings.dtype, std::min(rows, workload.checked_rows));

    test::Operands operands(backend, settings.dtype, test::Padding::none, false);
    operands.repeat_large_ones();
    const Op op = make_op(workload.name, operands, rows, workload.cols);
    const double seconds = cold_seconds(backend, options.gpu_index, op);

    const std::string name = workload.name + (tiled ? " tiled" : "");
    const bool is_product = std::holds_alternative<op::MatMul>(op);
    const double work =
        is_product ? 2.0 * static_cast<double>(rows * workload.cols * workload.cols) : bytes_moved(op);
    fmt::print("{:<28} {:>15} {:>12.1f} {:>8.0f} {}\n", name, fmt::format("{} x {}", rows, workload.cols),
               1e6 * seconds, work / seconds / 1e9, is_product ? "GFLOP/s" : "GB/s");
    std::fflush(stdout);
    results.push_back({{"kernel", name},
                       {"rows", rows},
                       {"cols", workload.cols},
                       {"dtype", to_string(settings.dtype)},
                       {"seconds", seconds}});
  }
  return results;
}

}  // namespace hf::bench
