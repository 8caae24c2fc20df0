#include "hf/core/host_threads.hpp"

#include <exception>
#include <vector>

#include <omp.h>
#include <pthread.h>

namespace hf {
namespace {

/// A forked child would wait for ever for its parent's OpenMP threads. Once ended, they start anew in both.
void end_threads_before_forks() {
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
}

}  // namespace

int host_threads(int asked) {
  end_threads_before_forks();
  return asked > 0 ? asked : omp_get_max_threads();
}

void run_on_host(int threads, Index count, const std::function<void(Index)>& work) {
  std::vector<std::exception_ptr> failures(count);
#pragma omp parallel for num_threads(threads) schedule(dynamic) if (count > 1)
  for (Index piece = 0; piece < count; ++piece) {
    try {
      work(piece);
    } catch (...) {
      failures[piece] = std::current_exception();
    }
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace hf
