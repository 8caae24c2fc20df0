#include "cli/signals.hpp"

#include <atomic>
#include <chrono>
#include <csignal>
#include <string_view>
#include <tuple>

#include <unistd.h>

namespace hf::cli {
namespace {

std::atomic<int> noted_signal = 0;
std::atomic<double> first_interrupt = 0;

/// `timeout` signals both the program and its group, so one request may arrive twice. A terminal's Ctrl-C
/// comes from the kernel, and only once.
bool is_second_ctrl_c(const siginfo_t& signal) {
  constexpr double echo_seconds = 0.1;
  if (signal.si_signo != SIGINT) return false;
  const double now =
      std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  double first = 0;
  return !first_interrupt.compare_exchange_strong(first, now) &&
         (signal.si_code == SI_KERNEL || now > first + echo_seconds);
}

void note_signal(int number, siginfo_t* signal, void* /*context*/) {
  int none = 0;
  noted_signal.compare_exchange_strong(none, number);
  if (is_second_ctrl_c(*signal)) _exit(128 + SIGINT);
}

}  // namespace

void defer_stop_signals() {
  struct sigaction action {};
  action.sa_sigaction = note_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  // Batch systems warn of their limits with the last three.
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU}) sigaction(signal, &action, nullptr);
  // nohup leaves that one ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
}

void survive_failed_writes() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
}

void explain_lost_pages() {
  std::signal(SIGBUS, [](int /*signal*/) {
    constexpr std::string_view message =
        "hfopt: error: a mapped file has been cut short or cannot be read; leave the data as it is during a "
        "run\n";
    std::ignore = write(STDERR_FILENO, message.data(), message.size());
    _exit(1);
  });
}

int stop_signal() { return noted_signal; }

}  // namespace hf::cli
