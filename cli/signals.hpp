#pragma once

namespace hf::cli {

/// From now on the first SIGINT, SIGTERM, SIGHUP or SIGUSR1 is only noted, so that the run can finish its
/// update and save. A second of the same kind ends the program at once. A closed pipe or a limit on file
/// sizes only makes a write fail.
void defer_stop_signals();

/// The signal that was noted, or 0.
int stop_signal();

}  // namespace hf::cli
