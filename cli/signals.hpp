#pragma once

namespace hf::cli {

/// From now on a signal that asks the program to end is only noted, however often it comes, so that the run
/// can finish its update and save. Only a second Ctrl-C ends the program at once.
void defer_stop_signals();

/// From now on a closed pipe or a limit on file sizes only makes a write fail.
void survive_failed_writes();

/// From now on SIGBUS, which a mapped file raises when it shrinks, ends the program with a message.
void explain_lost_pages();

/// The first signal that was noted, or 0.
int stop_signal();

}  // namespace hf::cli
