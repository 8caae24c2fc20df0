#pragma once

namespace hf::cli {

/// From now on the first SIGINT, SIGTERM, SIGHUP or SIGUSR1 is only noted, so that the run can finish its
/// update and save. A second of the same kind, but for SIGUSR1, ends the program at once. A closed pipe or a
/// limit on file sizes only makes a write fail.
void defer_stop_signals();

/// From now on SIGBUS, which a mapped file raises when it shrinks, ends the program with a message.
void explain_lost_pages();

/// The signal that was noted, or 0.
int stop_signal();

}  // namespace hf::cli
