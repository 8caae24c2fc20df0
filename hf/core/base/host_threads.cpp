// A kernel of a small net takes microseconds, so a worker cannot sleep between two of them. But a thread that
// spins on a core which another thread needs holds up both. OpenMP's runtimes offer only the one or the
// other, and wait for every thread at the end of a loop. Here a waiting thread gives its core away whenever
// another wants it, and the caller never waits for a worker that has not begun.

#include "hf/core/base/host_threads.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <pthread.h>

#include "hf/core/base/machine.hpp"

namespace hf {
namespace {

/// A thread that does one part of each parallel loop, if it gets to it before the caller does.
class alignas(64) Worker : Immovable {
 public:
  explicit Worker(int part) : part_(part), thread_([this] { serve(); }) {}
  ~Worker() {
    announce(State::dismissed);
    thread_.join();
  }

  void offer(const std::function<void(int)>& work) {
    work_ = &work;
    announce(State::offered);
  }
  /// False if the worker has already begun.
  bool take_back() { return claim(State::idle); }
  void await_end() {
    await([](State state) { return state == State::idle; });
  }

 private:
  enum class State { idle, offered, working, dismissed };

  void serve() {
    while (await([](State state) { return state != State::idle; }) != State::dismissed) {
      if (!claim(State::working)) continue;
      (*work_)(part_);
      announce(State::idle);
    }
  }

  bool claim(State next) {
    State expected = State::offered;
    return state_.compare_exchange_strong(expected, next);
  }

  void announce(State state) {
    state_ = state;
    if (sleepers_ == 0) return;
    const std::scoped_lock lock(mutex_);
    changed_.notify_all();
  }

  /// Returns the state that passed the test.
  template <class Test>
  State await(const Test& test) {
    // The serial work between two loops of an update is shorter than this, and waking takes a tenth of it.
    constexpr std::chrono::microseconds before_sleep(500);
    State state{};
    const auto has_come = [&] { return test(state = state_); };
    const auto end = std::chrono::steady_clock::now() + before_sleep;
    for (; std::chrono::steady_clock::now() < end; std::this_thread::yield()) {
      for (int look = 0; look < 2000; ++look) {
        if (has_come()) return state;
      }
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, has_come);
    --sleepers_;
    return state;
  }

  std::atomic<State> state_ = State::idle;
  std::atomic<int> sleepers_ = 0;
  const std::function<void(int)>* work_ = nullptr;
  int part_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread thread_;
};

/// Worker k does part k + 1.
thread_local std::vector<std::unique_ptr<Worker>> workers;
thread_local bool is_in_loop = false;

/// Returns how many of them there are, which is fewer if the system allows no more threads.
int start_workers(int count) {
  // A forked child has none of its parent's threads. Ended before the fork, they start anew in both.
  [[maybe_unused]] static const int registered = pthread_atfork([] { workers.clear(); }, nullptr, nullptr);
  try {
    while (std::ssize(workers) < count) workers.push_back(std::make_unique<Worker>(workers.size() + 1));
  } catch (const std::system_error&) {
    return static_cast<int>(workers.size());
  }
  return count;
}

/// Keeps the exception of the lowest part, so that the message does not depend on a race.
class FirstFailure {
 public:
  template <class Work>
  void guard(Index part, const Work& work) {
    try {
      work();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (failure_ && part_ < part) return;
      failure_ = std::current_exception();
      part_ = part;
    }
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::mutex mutex_;
  std::exception_ptr failure_;
  Index part_ = 0;
};

}  // namespace

int host_threads(int asked) {
  if (asked > 0) return asked;
  // Job scripts and joblib limit every numerical library through this variable.
  const char* variable = std::getenv("OMP_NUM_THREADS");
  const long limit = variable == nullptr ? 0 : std::strtol(variable, nullptr, 10);
  return limit > 0 ? static_cast<int>(std::min<long>(limit, most_threads)) : usable_cores();
}

void run_in_parallel(int parts, const std::function<void(int)>& work) {
  FirstFailure failure;
  const std::function<void(int)> guarded = [&](int part) {
    const bool was_in_loop = std::exchange(is_in_loop, true);
    failure.guard(part, [&] { work(part); });
    is_in_loop = was_in_loop;
  };
  const int helpers = is_in_loop ? 0 : start_workers(parts - 1);
  for (int k = 0; k < helpers; ++k) workers[k]->offer(guarded);
  for (int part = 0; part < parts; ++part) {
    if (part == 0 || part > helpers || workers[part - 1]->take_back()) guarded(part);
  }
  for (int k = 0; k < helpers; ++k) workers[k]->await_end();
  failure.rethrow();
}

void run_on_host(int threads, Index count, const std::function<void(Index)>& work) {
  FirstFailure failure;
  std::atomic<Index> next = 0;
  run_in_parallel(static_cast<int>(std::min<Index>(threads, count)), [&](int /*part*/) {
    for (Index piece = next++; piece < count; piece = next++) failure.guard(piece, [&] { work(piece); });
  });
  failure.rethrow();
}

}  // namespace hf
