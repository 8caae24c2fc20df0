"""The command's defaults on series: free runs of measured systems, and forecasts beside the naive ones and
statsforecast's. The figures are means over the seeds and, for forecasts, over three origins.

The data's folder has sequences/, with the files that SYSTEMS and SERIES name.
"""

import argparse
import csv
import gzip
import json
import math
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

HORIZON = SEASON = 12
ORIGINS = (36, 24, 12)  # In rows before the end.
SECONDS_FOR_A_SYSTEM = 120

Forecaster = Callable[[list[str], int], list[float]]
"""From a table's lines and a seed to the next values."""


@dataclass(frozen=True)
class System:
    training_file: str
    test_file: str
    warm_up: int
    training_rows: tuple[int, int | None] = (0, None)
    test_rows: tuple[int, int | None] = (0, None)


SYSTEMS = {
    "wiener-hammerstein": System("wiener-hammerstein-train.csv.gz", "wiener-hammerstein-test.csv.gz", 50),
    "silverbox": System("silverbox_SNLS80mV.csv", "silverbox_SNLS80mV.csv", 50, (40650, 105712), (105712, 127400)),
    "emps": System("emps-train.csv.gz", "emps-test.csv.gz", 20),
}
SERIES = {
    "airline": "airline-passengers.csv",
    "champagne": "monthly-champagne-sales.csv",
    "temperature": "monthly-mean-temp.csv",
}


@dataclass(frozen=True)
class Command:
    program: Path
    backend: str
    folder: Path

    def __call__(self, *arguments: object) -> str:
        words = [str(word) for word in (self.program.resolve(), *arguments, "--backend", self.backend)]
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        return done.stdout

    def write(self, name: str, lines: list[str]) -> str:
        (self.folder / name).write_text("\n".join(lines) + "\n")
        return name

    def forecast(self, lines: list[str], seed: int) -> list[float]:
        past = self.write("past.csv", lines)
        self("train", past, "--horizon", HORIZON, "--seed", seed, "--out", "model.safetensors")
        return values_of(self("predict", "model.safetensors", past, "--future").splitlines())


def lines_of(path: Path, rows: tuple[int, int | None] = (0, None)) -> list[str]:
    """The header, and those rows."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        header, *lines = file.read().strip().splitlines()
    return [header, *lines[slice(*rows)]]


def values_of(lines: list[str]) -> list[float]:
    return [float(row[1]) for row in csv.reader(lines[1:])]


def report(name: str, method: str, errors: list[float], seconds: list[float]) -> None:
    print(f"{name:<20} {method:<20} {fmean(errors):>10.4g} {max(errors):>10.4g} {fmean(seconds):>8.2f}", flush=True)


def simulate(hfopt: Command, data: Path, name: str, seeds: range) -> None:
    """The errors are in thousandths of the output's unit, as the published ones are."""
    system = SYSTEMS[name]
    training = hfopt.write("training.csv", lines_of(data / system.training_file, system.training_rows))
    test = hfopt.write("test.csv", lines_of(data / system.test_file, system.test_rows))
    options = ["--cell", "auto", "--warm-up", system.warm_up, "--seconds", SECONDS_FOR_A_SYSTEM]
    errors, seconds = [], []
    for seed in seeds:
        start = time.perf_counter()
        hfopt("train", training, *options, "--seed", seed, "--out", "model.safetensors")
        seconds.append(time.perf_counter() - start)
        errors.append(1000 * json.loads(hfopt("eval", "model.safetensors", test, "--json"))["rmse"])
    report(name, "hfopt", errors, seconds)


def last_year(lines: list[str], _seed: int) -> list[float]:
    return values_of(lines)[-SEASON:]


def last_year_with_drift(lines: list[str], _seed: int) -> list[float]:
    values = values_of(lines)
    drift = fmean(later - earlier for earlier, later in zip(values, values[SEASON:], strict=False))
    return [value + drift for value in values[-SEASON:]]


def statsforecast_models() -> dict[str, Forecaster]:
    import numpy as np
    from statsforecast.models import AutoARIMA, AutoETS

    def forecaster(model: AutoARIMA | AutoETS) -> Forecaster:
        return lambda lines, _seed: list(model.forecast(np.array(values_of(lines)), HORIZON)["mean"])

    return {kind.__name__: forecaster(kind(season_length=SEASON)) for kind in (AutoETS, AutoARIMA)}


def forecast(lines: list[str], name: str, method: str, forecaster: Forecaster, seeds: range) -> None:
    errors, seconds = [], []
    for seed in seeds:
        for origin in ORIGINS:
            start = time.perf_counter()
            answers = forecaster(lines[:-origin], seed)
            seconds.append(time.perf_counter() - start)
            errors.append(math.dist(answers, values_of(lines)[-origin:][:HORIZON]) / math.sqrt(HORIZON))
    report(name, method, errors, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("hfopt", type=Path, help="the command")
    parser.add_argument("--data", type=Path, default=os.getenv("HFOPT_DATA"), required="HFOPT_DATA" not in os.environ)
    parser.add_argument("--only", nargs="+", choices=[*SYSTEMS, *SERIES], default=[*SYSTEMS, *SERIES])
    parser.add_argument("--backend", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--runs", type=int, default=3, help="the number of seeds")
    parser.add_argument("--no-peer", action="store_true", help="leave statsforecast out")
    args = parser.parse_args()
    data, seeds = args.data / "sequences", range(args.runs)
    peers = {"last year": last_year, "last year, drifting": last_year_with_drift}
    others = peers | ({} if args.no_peer else statsforecast_models())
    print(f"{'data':<20} {'method':<20} {'mean rmse':>10} {'worst':>10} {'seconds':>8}")
    with tempfile.TemporaryDirectory() as folder:
        hfopt = Command(args.hfopt, args.backend, Path(folder))
        for name in args.only:
            if name in SYSTEMS:
                simulate(hfopt, data, name, seeds)
                continue
            lines = lines_of(data / SERIES[name])
            forecast(lines, name, "hfopt", hfopt.forecast, seeds)
            for method, forecaster in others.items():
                forecast(lines, name, method, forecaster, range(1))


if __name__ == "__main__":
    main()
