#include "cli/signals.hpp"

#include <atomic>
#include <csignal>
#include <string_view>
#include <tuple>

#include <unistd.h>

namespace hf::cli {
namespace {

std::atomic<int> noted_signal = 0;

}  // namespace

void defer_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { noted_signal = signal; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &action, nullptr);
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // nohup leaves that one ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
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
