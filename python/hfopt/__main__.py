"""Starts the hfopt command, which is a program of its own beside this file."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("hfopt"), ["hfopt", *sys.argv[1:]])


if __name__ == "__main__":
    main()
