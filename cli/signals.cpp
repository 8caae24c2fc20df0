#include "cli/signals.hpp"

#include <atomic>
#include <csignal>

namespace hf::cli {
namespace {

std::atomic<int> noted_signal = 0;

}  // namespace

void defer_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { noted_signal = signal; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) sigaction(signal, &action, nullptr);
  // nohup leaves that one ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
}

int stop_signal() { return noted_signal; }

}  // namespace hf::cli
