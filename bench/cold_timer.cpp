// The method of Triton's do_bench, which times the peers: zero 256 MB, then time the operation alone. It thus
// pays for writing back the zeros that it evicts, as theirs do, and not for what it leaves in the cache.

#include "bench/cold_timer.hpp"

#include "bench/bench.hpp"
#include "hf/core/backend/buffer.hpp"

#if HFOPT_WITH_CUDA
#include "gpu/runtime/driver.hpp"
#include "gpu/runtime/status.hpp"
#endif

namespace hf::bench {
namespace {

#if HFOPT_WITH_CUDA
using Event = gpu::Owned<cudaEvent_t, cudaEventDestroy>;

Event record_event(const Backend& backend) {
  cudaEvent_t made = nullptr;
  gpu::check(cudaEventCreate(&made), "cudaEventCreate");
  Event event(made);
  gpu::check(cudaEventRecord(made, static_cast<cudaStream_t>(backend.stream())), "cudaEventRecord");
  return event;
}

/// Nothing waits until the end, so the host runs ahead, and the time that it takes to launch is left out.
double median_on_gpu(Backend& backend, int gpu_index, const Op& flush, const Op& op) {
  const gpu::DeviceScope scope{gpu::PrimaryContext(gpu_index)};
  std::vector<std::pair<Event, Event>> spans(41);
  for (auto& [start, end] : spans) {
    backend.run(flush);
    start = record_event(backend);
    backend.run(op);
    end = record_event(backend);
  }
  backend.synchronize();
  std::vector<double> times;
  for (const auto& [start, end] : spans) {
    float milliseconds = 0;
    gpu::check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "cudaEventElapsedTime");
    times.push_back(1e-3 * milliseconds);
  }
  return median(times);
}
#endif

double median_on_cpu(Backend& backend, const Op& flush, const Op& op) {
  std::vector<double> times(5);
  for (double& seconds : times) {
    backend.run(flush);
    seconds = seconds_of([&] { backend.run(op); });
  }
  return median(times);
}

}  // namespace

double cold_seconds(Backend& backend, [[maybe_unused]] int gpu_index, const Op& op) {
  const Buffer larger_than_cache(backend, DType::f32, 1, Index{1} << 26);
  const op::Fill flush{larger_than_cache, 0};
#if HFOPT_WITH_CUDA
  if (backend.info().device == Device::gpu) return median_on_gpu(backend, gpu_index, flush, op);
#endif
  return median_on_cpu(backend, flush, op);
}

}  // namespace hf::bench
