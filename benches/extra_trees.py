"""Benchmark `bayes` beside scikit-learn's extra trees, on sites with a survey.csv and a test.csv.

    pip install pandas scikit-learn
    cargo build --release
    python benches/extra_trees.py SITE...

Times are CPU times, the least of several runs. Training and locating a file include reading it.
For Plils they are those of the whole command, and a live fix is the file's time over its rows.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesRegressor

HEARD = ["heard_m18", "heard_m12", "heard_m6", "heard_0"]
LIVE_FIXES = 30


@dataclass(frozen=True)
class Result:
    train_s: float
    file_s: float
    fix_s: float
    mean_m: float


def read_windows(path: Path, anchors: list[str]) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Give each window's share heard, by anchor and level, and its true position."""
    rows = pd.read_csv(path, dtype={"anchor": str}).dropna(subset="anchor")
    window = rows.groupby(["time_s", "tag"], sort=False).ngroup().to_numpy()
    anchor = pd.Categorical(rows["anchor"], categories=anchors).codes
    shares = np.zeros((window.max() + 1, len(anchors), len(HEARD)), np.float32)
    shares[window, anchor] = rows[HEARD].to_numpy() / rows[["sent"]].to_numpy()
    truth = rows.groupby(window)[["x_m", "y_m"]].first().to_numpy()
    return shares.reshape(len(shares), -1), truth


def least_cpu_s(work: Callable[[], object], runs: int) -> float:
    def cpu_s() -> float:
        start_s = time.process_time()
        work()
        return time.process_time() - start_s

    return min(cpu_s() for _ in range(runs))


def extra_trees(site: Path, runs: int) -> Result:
    anchors = list(pd.read_csv(site / "anchors.csv", dtype=str)["anchor"])
    trees = ExtraTreesRegressor(100, max_features=1 / 3, random_state=0)
    train_s = least_cpu_s(lambda: trees.fit(*read_windows(site / "survey.csv", anchors)), runs)
    file_s = least_cpu_s(lambda: trees.predict(read_windows(site / "test.csv", anchors)[0]), runs)
    shares, truth = read_windows(site / "test.csv", anchors)
    fix_s = least_cpu_s(lambda: trees.predict(shares[:1]), LIVE_FIXES)
    mean_m = float(np.linalg.norm(trees.predict(shares) - truth, axis=1).mean())
    return Result(train_s, file_s, fix_s, mean_m)


def command_cpu_s(command: list[str | Path]) -> float:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime


def bayes(plils: Path, site: Path, runs: int) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        model, test = Path(folder) / "model.plils", site / "test.csv"
        train_s = min(command_cpu_s([plils, "train", site, "--out", model]) for _ in range(runs))
        file_s = min(command_cpu_s([plils, "locate", "--model", model, test]) for _ in range(runs))
        evaluate = [plils, "evaluate", "--json", "--no-filter", "--model", model, test]
        accuracy = json.loads(subprocess.check_output(evaluate))
    return Result(train_s, file_s, file_s / accuracy["observations"], accuracy["mean_m"])


def main() -> None:
    parser = argparse.ArgumentParser(description="Benchmark bayes beside extra trees.")
    parser.add_argument("sites", nargs="+", type=Path)
    parser.add_argument("--plils", type=Path, default=Path("target/release/plils"))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print("| Site | Method | Training, s | Whole file, s | Live fix, µs | Mean error alone, m |")
    print("| --- | --- | --- | --- | --- | --- |")
    for site in arguments.sites:
        for name, result in {
            "bayes": bayes(arguments.plils.resolve(), site, arguments.runs),
            "extra trees": extra_trees(site, arguments.runs),
        }.items():
            times = f"{result.train_s:.2f} | {result.file_s:.3f} | {1e6 * result.fix_s:.0f}"
            print(f"| {site.name} | {name} | {times} | {result.mean_m:.3f} |", flush=True)


if __name__ == "__main__":
    main()
