"""scikit-learn with its defaults, for `hfopt-bench tables`. Each split's result is a line of JSON on stdout.

  mlp    its multi-layer perceptron, on standardised inputs and targets
  trees  its histogram gradient boosting

As in hfopt, a last column of whole numbers that cover 0 to K-1 holds classes.
"""

import argparse
import json
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def make_model(method: str, has_classes: bool) -> Any:
    if method == "trees":
        return (HistGradientBoostingClassifier if has_classes else HistGradientBoostingRegressor)(random_state=0)
    net = make_pipeline(StandardScaler(), (MLPClassifier if has_classes else MLPRegressor)(random_state=0))
    return net if has_classes else TransformedTargetRegressor(net, transformer=StandardScaler())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("method", choices=("mlp", "trees"))
    parser.add_argument("table", type=Path)
    parser.add_argument("splits", type=Path)
    parser.add_argument("--runs", type=int, default=20)
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    table = np.loadtxt(args.table)
    inputs, targets = table[:, :-1], table[:, -1]
    values = np.unique(targets)
    has_classes = np.array_equal(values, np.arange(len(values)))
    for line in args.splits.read_text().splitlines()[: args.runs]:
        is_test = np.isin(np.arange(len(table)), [int(word) for word in line.split()])
        start = time.perf_counter()
        model = make_model(args.method, has_classes).fit(inputs[~is_test], targets[~is_test])
        seconds = time.perf_counter() - start
        misses = model.predict(inputs[is_test]) - targets[is_test]
        error = np.mean(misses != 0) if has_classes else np.sqrt(np.mean(misses**2))
        print(json.dumps({"method": f"sklearn {args.method}", "error": error, "seconds": seconds}), flush=True)


if __name__ == "__main__":
    main()
