#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "gpu/runtime/limits.hpp"
#include "gpu/runtime/status.hpp"
#include "hf/api/backend_handle.hpp"
#include "hf/core/base/tensor.hpp"

struct cublasContext;

namespace hf::gpu {

class Blas;

/// Where a kernel, which cannot throw, leaves word of an index that is out of range.
struct Fault {
  unsigned long long
      inverted_row_and_value;  ///< Inverted, so that the highest is the first row and 0 is none.
  Index limit;
};

/// Device memory that all kernels share. Those that use it run one after another.
struct Shared {
  static constexpr int most_blocks = 1024;
  static constexpr int most_sums = 4;
  /// One more for each row of an op::CgOrthogonalize, and one for its z'r.
  static constexpr int all_sums = most_sums + 64 + 1;

  Fault bad_label;
  Fault bad_index;
  unsigned blocks_done;
  unsigned arrivals;                         ///< For a Barrier. A kernel leaves it at 0.
  double block_sums[all_sums][most_blocks];  // NOLINT(modernize-avoid-c-arrays): device code indexes it
};

using Memory = Owned<void*, cudaFree>;
using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;

/// Throws DeviceError, with the sizes, if the GPU's memory is used up.
Memory allocate(std::size_t bytes);
Stream make_stream();
Event make_event();

/// What every operation needs: the stream, cuBLAS, scratch memory and the user's choices.
/// Its GPU must be current whenever it is used.
class Context : Immovable {
 public:
  Context(const BackendOptions& options, Math math, Limits limits);
  ~Context();

  cudaStream_t stream() const { return stream_; }
  /// Sends later work to another stream, and returns the one before.
  cudaStream_t redirect(cudaStream_t stream) noexcept;

  /// Queues the work on a second stream, after all that is queued so far. Until `join`, what follows runs
  /// beside it, and must leave the scratch memory and Shared to it.
  void run_aside(const std::function<void()>& work);
  void join();
  /// Makes later work wait for all that the other context has queued.
  void wait_for(const Context& other) { make_wait(stream_, other.stream_); }

  /// It is for the present stream, and is started at the first call.
  cublasContext* blas();
  Math math() const { return math_; }
  MatMulKernel matmul_kernel() const { return matmul_kernel_; }
  const Limits& limits() const { return limits_; }
  Shared* shared() const { return static_cast<Shared*>(shared_.get()); }

  /// A matrix for one operation's intermediate results. The next call may return the same memory.
  Tensor scratch(DType dtype, Index rows, Index cols);
  static constexpr std::size_t least_scratch_bytes = std::size_t{1} << 22;

  /// Where to report a fault. Asking makes the next `synchronize` look.
  Fault* bad_label();
  Fault* bad_index();

  /// Waits for the stream. Throws InputError if a kernel met a bad label or index.
  void synchronize();

  /// A few numbers reach the host soonest if a kernel writes them into its memory.
  static bool suits_mailbox(const Tensor& source);
  /// Waits as `synchronize` does.
  void download_through_mailbox(const Tensor& source, const Tensor& host);

 private:
  struct Mailbox;

  Mailbox& mailbox();
  void make_wait(cudaStream_t waiting, cudaStream_t awaited);

  Stream own_stream_;
  Stream side_stream_;
  Event event_;
  cudaStream_t stream_;
  Math math_;
  MatMulKernel matmul_kernel_;
  Limits limits_;
  Memory shared_;
  Owned<void*, cudaFreeHost> mailbox_;
  std::vector<Memory> scratch_;  ///< Outgrown blocks stay, because a graph may have recorded them.
  std::size_t scratch_bytes_ = 0;
  std::unique_ptr<Blas> blas_;
  bool may_have_faults_ = false;
};

}  // namespace hf::gpu
