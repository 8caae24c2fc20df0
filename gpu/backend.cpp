#include <bit>
#include <deque>
#include <utility>

#include <fmt/core.h>

#include "gpu/graph_loop.hpp"
#include "gpu/runtime/driver.hpp"
#include "gpu/runtime/feeder.hpp"
#include "gpu/runtime/launchers.hpp"
#include "hf/api/error.hpp"
#include "hf/core/backend/block_pool.hpp"
#include "hf/core/backend/factories.hpp"

namespace hf {
namespace gpu {
namespace {

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "cudaGetDeviceProperties");
  return properties;
}

std::string describe(const cudaDeviceProp& gpu) {
  return fmt::format("{} (sm_{}{}, {} GiB)", static_cast<const char*>(gpu.name), gpu.major, gpu.minor,
                     gpu.totalGlobalMem >> 30);
}

/// Throws DeviceError, with the reason, rather than return 0.
int count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  discard(status);
  if (status == cudaErrorInsufficientDriver) {
    int driver = 0;
    discard(cudaDriverGetVersion(&driver));
    if (driver == 0) throw NoGpu("no GPU driver was found");
    throw DeviceError(fmt::format("its driver is for CUDA {}.{}, but this build needs one for CUDA {}",
                                  driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000));
  }
  if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0)) throw NoGpu("no GPU was found");
  check(status, "looking for a GPU");
  return count;
}

/// The mode that was asked for, or else the nearest stricter one that there is. It throws DeviceError if the
/// build has no code that this GPU runs.
Math math_for(const BackendOptions& options, const Limits& limits) {
  if (std::min(built_architecture(), limits.architecture) < 80 || options.matmul == MatMulKernel::tiled)
    return Math::exact;
  return options.math == Math::bf16 && !limits.is_hopper() ? Math::tf32 : options.math;
}

BackendInfo info_for(const BackendOptions& options, const cudaDeviceProp& gpu, const Limits& limits) {
  return {Device::gpu,
          math_for(options, limits),
          describe(gpu) + (limits.imitated.empty() ? "" : " as " + limits.imitated) +
              (options.matmul == MatMulKernel::tiled ? " with the tiled matrix product" : ""),
          static_cast<double>(gpu.totalGlobalMem),
          options.gpu_index,
          std::bit_cast<DeviceId>(gpu.uuid)};
}

/// Shares an object that must be destroyed with that GPU current.
template <class T>
std::shared_ptr<T> shared_on(const PrimaryContext& gpu, std::unique_ptr<T> object) {
  return {object.release(), [gpu](T* owned) {
            const DeviceScope scope(gpu);
            delete owned;
          }};
}

class GpuBackend final : public Backend {
 public:
  GpuBackend(const BackendOptions& options, const PrimaryContext& device, const cudaDeviceProp& gpu,
             const Limits& limits)
      : device_(device),
        info_(info_for(options, gpu, limits)),
        use_graphs_(options.graphs && limits.can_record_loops),
        context_(options, info_.math, limits) {
    context_.blas();  // It cannot be started while a graph is being recorded.
  }

  const BackendInfo& info() const override { return info_; }
  void* stream() const override { return context_.stream(); }

  bool fuses(const Op& composite) const override {
    return std::visit(
        [&](const auto& op) {
          if constexpr (requires { can_fuse(context_, op); }) {
            const DeviceScope scope(device_);
            return can_fuse(context_, op);
          }
          return true;
        },
        composite);
  }

  Index workspace_for(const Op& composite) const override {
    return std::visit(
        [&](const auto& op) {
          if constexpr (requires { op.workspace; }) {
            if (can_fuse(context_, op)) return gpu::workspace_for(context_, op);
          }
          return Backend::workspace_for(composite);
        },
        composite);
  }

  SweepNeeds needs_of_sweeps(const std::vector<op::MlpLayer>& layers, DType dtype) const override {
    return gpu::needs_of_sweeps(context_.limits(), layers, dtype);
  }

  void prepare(const op::MlpProduct& product) override {
    const DeviceScope scope(device_);
    if (can_fuse(context_, product)) gpu::prepare(context_, product);
  }

  void* allocate(std::size_t bytes) override {
    const DeviceScope scope(device_);
    void* memory = pool_.take(bytes);
    const cudaError_t status = cudaMemsetAsync(memory, 0, bytes, context_.stream());
    if (status != cudaSuccess) pool_.give_back(memory);
    check(status, "cudaMemsetAsync");
    return memory;
  }

  // Queued work may still use the memory. Its next owner's work comes later in the stream, and cudaFree
  // waits.
  void release(void* memory) noexcept override {
    const DeviceScope scope(device_);
    pool_.give_back(memory);
  }

  // A copy from page-locked memory would otherwise still be reading it after the call.
  void upload(const Tensor& host, const Tensor& target) override {
    copy_and_wait(host, target, cudaMemcpyHostToDevice);
  }

  void download(const Tensor& source, const Tensor& host) override {
    if (!Context::suits_mailbox(source)) return copy_and_wait(source, host, cudaMemcpyDeviceToHost);
    const DeviceScope scope(device_);
    context_.download_through_mailbox(source, host);
  }

  void feed(const std::vector<Tensor>& targets, const Filler& fill) override {
    const DeviceScope scope(device_);
    feeder_.feed(context_, targets, fill);
  }

  void synchronize() override {
    const DeviceScope scope(device_);
    context_.synchronize();
  }

  Loop make_loop(const Tensor& condition, std::function<void()> body) override {
    return [this, condition, body = std::move(body), loop = shared_on(device_, std::make_unique<Loop>())] {
      const DeviceScope scope(device_);
      if (!*loop) *loop = build_loop(condition, body);
      (*loop)();
    };
  }

  // Each lane is a context of its own, with a stream, scratch memory and library handles.
  void run_side_by_side(Index count, const std::function<void(Index)>& work) override {
    constexpr Index most_lanes = 8;
    if (listed_ || count < 2 || running_ != &context_) return Backend::run_side_by_side(count, work);
    const DeviceScope scope(device_);
    const Index used = std::min(count, most_lanes);
    while (std::ssize(lanes_) < used)
      lanes_.emplace_back(BackendOptions{.matmul = context_.matmul_kernel()}, info_.math, context_.limits());
    const auto join = [&] {
      running_ = &context_;
      for (Index lane = 0; lane < used; ++lane) context_.wait_for(lanes_[lane]);
    };
    for (Index lane = 0; lane < used; ++lane) lanes_[lane].wait_for(context_);
    try {
      for (Index piece = 0; piece < count; ++piece) {
        running_ = &lanes_[piece % used];
        work(piece);
      }
    } catch (...) {
      join();
      throw;
    }
    join();
  }

  bool is_device_pointer(const void* pointer) const override {
    const DeviceScope scope(device_);
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, pointer), "cudaPointerGetAttributes");
    return attributes.type == cudaMemoryTypeManaged ||
           (attributes.type == cudaMemoryTypeDevice && attributes.device == info_.gpu_index);
  }

 protected:
  void execute(const Op& op) override {
    if (listed_) return listed_->push_back(op);
    const DeviceScope scope(device_);
    try {
      std::visit([&](const auto& operation) { gpu::run(*running_, operation); }, op);
    } catch (const DeviceError& error) {
      throw DeviceError(fmt::format("{}: {}", hf::describe(op), error.what()));
    }
  }

 private:
  /// The operations that `work` runs, without running them.
  std::vector<Op> list_operations(const std::function<void()>& work) {
    listed_.emplace();
    try {
      work();
    } catch (...) {
      listed_.reset();
      throw;
    }
    return *std::exchange(listed_, std::nullopt);
  }

  Loop build_loop(const Tensor& condition, const std::function<void()>& body) {
    if (Loop kernel = fuse_loop(context_, condition, list_operations(body))) return kernel;
    return use_graphs_ ? record_loop(context_, condition, body) : make_host_loop(condition, body);
  }

  void copy_and_wait(const Tensor& from, const Tensor& to, cudaMemcpyKind direction) {
    const DeviceScope scope(device_);
    const auto bytes = [&](Index elements) {
      return static_cast<std::size_t>(elements * element_size(from.dtype));
    };
    if (from.size() == 0) return context_.synchronize();
    if (from.is_contiguous() && to.is_contiguous()) {
      check(cudaMemcpyAsync(to.data, from.data, bytes(from.size()), direction, context_.stream()),
            "cudaMemcpyAsync");
    } else if (const bool is_upload = direction == cudaMemcpyHostToDevice;
               (is_upload ? from : to).is_contiguous() && from.dtype != DType::bf16 &&
               bytes(from.size()) <= Context::least_scratch_bytes) {
      // CUDA copies narrow rows one by one, at 0.1 us each. A kernel adds or drops their padding far sooner.
      const Tensor packed =
          context_.scratch(from.dtype, 1, from.size()).carve(0, from.rows, from.cols, from.cols);
      if (!is_upload) gpu::run(context_, op::Copy{from, packed});
      check(cudaMemcpyAsync(is_upload ? packed.data : to.data, is_upload ? from.data : packed.data,
                            bytes(from.size()), direction, context_.stream()),
            "cudaMemcpyAsync");
      if (is_upload) gpu::run(context_, op::Copy{packed, to});
    } else {
      check(cudaMemcpy2DAsync(to.data, bytes(to.stride), from.data, bytes(from.stride), bytes(from.cols),
                              from.rows, direction, context_.stream()),
            "cudaMemcpy2DAsync");
    }
    context_.synchronize();
  }

  PrimaryContext device_;
  BackendInfo info_;
  bool use_graphs_;
  Context context_;
  BlockPool pool_{[](std::size_t bytes) { return gpu::allocate(bytes).release(); },
                  [](void* block) { discard(cudaFree(block)); }};
  Feeder feeder_;
  std::deque<Context> lanes_;
  Context* running_ = &context_;  ///< Where operations go.
  std::optional<std::vector<Op>> listed_;
};

}  // namespace
}  // namespace gpu

std::shared_ptr<Backend> make_gpu_backend(const BackendOptions& options) {
  const int count = gpu::count_gpus();
  if (options.gpu_index >= count) {
    throw DeviceError(fmt::format("there is no GPU {}: the last is {}", options.gpu_index, count - 1));
  }
  const cudaDeviceProp properties = gpu::properties_of(options.gpu_index);
  const gpu::Limits limits = gpu::limits_of(options.gpu_index, properties);
  if (limits.architecture < 75)
    throw DeviceError(fmt::format("{} is too old: sm_75 or newer is needed", gpu::describe(properties)));
  const gpu::PrimaryContext device(options.gpu_index);
  const gpu::DeviceScope scope(device);
  return gpu::shared_on(device, std::make_unique<gpu::GpuBackend>(options, device, properties, limits));
}

GpuSurvey survey_gpus() {
  GpuSurvey survey;
  survey.toolkit = fmt::format("CUDA {}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
  try {
    for (int device = 0, count = gpu::count_gpus(); device < count; ++device) {
      survey.descriptions.push_back(gpu::describe(gpu::properties_of(device)));
    }
  } catch (const DeviceError& error) {
    survey.why_none = error.what();
  }
  return survey;
}

}  // namespace hf
