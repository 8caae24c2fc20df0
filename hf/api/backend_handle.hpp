#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hf/api/types.hpp"

namespace hf {

/// Which code multiplies matrices on the GPU.
enum class MatMulKernel {
  cublas,
  tiled,  ///< The library's own shared-memory kernel. Its math is always exact.
};

/// Writes the message to standard error, as a line of its own.
void log_to_stderr(std::string_view message);

struct BackendOptions {
  Device device = Device::automatic;  ///< automatic: the GPU if there is one, otherwise the CPU.
  int gpu_index = 0;
  /// CPU threads. 0: as many as the process may use at once, or OMP_NUM_THREADS if that is set.
  int threads = 0;
  Math math = Math::exact;
  MatMulKernel matmul = MatMulKernel::cublas;
  bool graphs = true;  ///< Run the CG loop as one CUDA graph, where the driver can.
  /// A cudaStream_t for all GPU work. Without one the backend makes its own.
  std::optional<void*> stream{};
  /// Repeat every operation on the CPU and compare. HFOPT_CHECK=1 in the environment does the same.
  bool cross_check = false;
  /// Limits the cross-check to these operations, as HFOPT_CHECK=matmul,dot does. Empty: all.
  std::vector<std::string> checked_operations{};
  /// Receives notices of fallbacks, and the cross-check's closing table. Empty: silence.
  std::function<void(std::string_view)> log = log_to_stderr;
  /// The bytes of the device's memory that one call may use for the solver, the cases and their activations.
  /// What does not fit is read or computed again when it is needed, which changes only speed and rounding.
  /// Default: 85% of a GPU's memory, or half of the machine's.
  std::optional<double> memory_budget{};
};

/// A device to compute on. Copies share it, and it lives as long as any copy or any network on it.
/// One thread may use it at a time; give each thread its own.
class BackendHandle {
 public:
  /// cpu or gpu, never automatic.
  Device device() const;
  /// The math that float32 products use, which is stricter than the one asked for if the device lacks that.
  Math math() const;
  std::string description() const;
  /// The cudaStream_t that GPU work is queued on. Null on the CPU.
  void* stream() const;
  /// Waits for queued work, and throws if any of it failed.
  void synchronize() const;

  /// Switches the cross-check on, for the named operations or for all, or off.
  void set_cross_check(bool on, const std::vector<std::string>& operations = {}) const;
  /// The table of checked calls and their worst errors so far.
  std::string cross_check_report() const;

 private:
  struct State;
  friend struct BackendAccess;
  explicit BackendHandle(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// Throws DeviceError if a GPU is demanded and cannot be had.
BackendHandle make_backend(const BackendOptions& options = {});

/// The library's version, such as "0.1.0".
std::string_view version();

/// A few lines on how the library was built and which devices it sees.
std::string describe_system();

}  // namespace hf
