#include "gpu/runtime/context.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include <fmt/core.h>

#include "gpu/runtime/blas.hpp"
#include "gpu/runtime/launchers.hpp"
#include "hf/api/error.hpp"
#include "hf/core/ops/op.hpp"

namespace hf::gpu {
namespace {

void throw_if_set(const Fault& fault, void (*reject_row)(Index, Index, Index)) {
  if (fault.inverted_row_and_value == 0) return;
  const unsigned long long row_and_value = ~fault.inverted_row_and_value;
  reject_row(static_cast<Index>(row_and_value >> 32), static_cast<std::int32_t>(row_and_value), fault.limit);
}

}  // namespace

Memory allocate(std::size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, std::max<std::size_t>(bytes, 1));
  if (status == cudaErrorMemoryAllocation) {
    discard(status);
    std::size_t free = 0, total = 0;
    check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
    throw DeviceError(fmt::format("out of GPU memory: {} MB more are needed, and {} of {} MB are free",
                                  bytes / 1'000'000, free / 1'000'000, total / 1'000'000));
  }
  check(status, "cudaMalloc");
  return Memory(memory);
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return Stream(stream);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  return Event(event);
}

Context::Context(const BackendOptions& options, Math math, Limits limits)
    : own_stream_(options.stream ? Stream() : make_stream()),
      side_stream_(make_stream()),
      event_(make_event()),
      stream_(static_cast<cudaStream_t>(options.stream.value_or(own_stream_.get()))),
      math_(math),
      matmul_kernel_(options.matmul),
      limits_(std::move(limits)),
      shared_(allocate(sizeof(Shared))) {
  check(cudaMemsetAsync(shared(), 0, sizeof(Shared), stream_), "cudaMemsetAsync");
}

Context::~Context() = default;

cudaStream_t Context::redirect(cudaStream_t stream) noexcept { return std::exchange(stream_, stream); }

void Context::make_wait(cudaStream_t waiting, cudaStream_t awaited) {
  check(cudaEventRecord(event_.get(), awaited), "cudaEventRecord");
  check(cudaStreamWaitEvent(waiting, event_.get()), "cudaStreamWaitEvent");
}

void Context::run_aside(const std::function<void()>& work) {
  make_wait(side_stream_.get(), stream_);
  cudaStream_t usual = redirect(side_stream_.get());
  try {
    work();
  } catch (...) {
    redirect(usual);
    throw;
  }
  redirect(usual);
}

void Context::join() { make_wait(stream_, side_stream_.get()); }

cublasContext* Context::blas() {
  if (!blas_) blas_ = std::make_unique<Blas>();
  return blas_->on(stream_, stream_ == side_stream_.get());
}

Tensor Context::scratch(DType dtype, Index rows, Index cols) {
  const Index stride = padded_stride(cols, dtype);
  const std::size_t bytes = checked_bytes(rows, stride, dtype);
  if (scratch_.empty() || bytes > scratch_bytes_) {
    const std::size_t grown = std::max({bytes, 2 * scratch_bytes_, least_scratch_bytes});
    scratch_.push_back(allocate(grown));
    scratch_bytes_ = grown;
  }
  return {scratch_.back().get(), dtype, rows, cols, stride};
}

Fault* Context::bad_label() {
  may_have_faults_ = true;
  return &shared()->bad_label;
}

Fault* Context::bad_index() {
  may_have_faults_ = true;
  return &shared()->bad_index;
}

/// Page-locked host memory, which kernels can write.
struct Context::Mailbox {
  static constexpr Index capacity = 4096;

  alignas(16) std::array<std::byte, capacity> numbers;
  std::array<Fault, 2> faults;
};

Context::Mailbox& Context::mailbox() {
  if (!mailbox_) {
    void* memory = nullptr;
    check(cudaMallocHost(&memory, sizeof(Mailbox)), "cudaMallocHost");
    mailbox_.reset(memory);
  }
  return *static_cast<Mailbox*>(mailbox_.get());
}

bool Context::suits_mailbox(const Tensor& source) {
  return source.rows == 1 && source.cols > 0 && is_real(source.dtype) &&
         source.cols * element_size(source.dtype) <= Mailbox::capacity;
}

void Context::download_through_mailbox(const Tensor& source, const Tensor& host) {
  const Tensor row{mailbox().numbers.data(), source.dtype, 1, source.cols, source.cols};
  run(*this, op::Copy{source, row});
  synchronize();
  std::memcpy(host.data, row.data, row.cols * element_size(row.dtype));
}

void Context::synchronize() {
  static_assert(offsetof(Shared, bad_label) == 0 && offsetof(Shared, bad_index) == sizeof(Fault));
  if (!std::exchange(may_have_faults_, false))
    return check(cudaStreamSynchronize(stream_), "queued GPU work");
  std::array<Fault, 2>& faults = mailbox().faults;
  constexpr Index words = sizeof faults / sizeof(std::int32_t);
  run(*this,
      op::Copy{Tensor{shared(), DType::i32, 1, words, words}, Tensor{&faults, DType::i32, 1, words, words}});
  check(cudaStreamSynchronize(stream_), "queued GPU work");
  if (std::ranges::all_of(faults, [](const Fault& fault) { return fault.inverted_row_and_value == 0; }))
    return;
  check(cudaMemsetAsync(shared(), 0, sizeof faults, stream_), "cudaMemsetAsync");
  throw_if_set(faults[0], reject_label);
  throw_if_set(faults[1], reject_index);
}

}  // namespace hf::gpu
