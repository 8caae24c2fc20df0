"""The peers' side of a race to some errors (bench/race.hpp). Each result is a line of JSON on stdout."""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

Weights = TypeVar("Weights")


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--goals", type=float, nargs="+", required=True)
    return parser


def run(
    method: str,
    seed: int,
    training: Iterator[Weights],
    error_of: Callable[[Weights], float],
    other_error_of: Callable[[Weights], float],
    args: argparse.Namespace,
) -> None:
    """The clock runs only inside `training`, which must wait for its device before it yields."""
    goals = sorted(args.goals)
    seconds, resumed = 0.0, time.perf_counter()

    def report(goal: float | None) -> None:
        row = {"method": method, "seed": seed, "goal": goal, "seconds": seconds}
        print(json.dumps(row | {"error": error, "other_error": other_error_of(weights)}), flush=True)

    for weights in training:
        seconds += time.perf_counter() - resumed
        error = error_of(weights)
        while goals and error <= goals[-1]:
            report(goals.pop())
        if not goals or seconds >= args.seconds:
            break
        resumed = time.perf_counter()
    report(None)
