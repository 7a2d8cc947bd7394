"""Print how many rounds of SITE/test.csv SciPy's least_squares solves in a second of CPU time.

Usage: ranges.py SITE

SciPy gets its fastest set-up: MINPACK, an exact Jacobian, the true height, and a start from the
linear solution. Only the calls of least_squares are timed.
"""

import csv
import sys
import time
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

Floats = NDArray[np.float64]


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def residuals(xy: Floats, anchors: Floats, rises_m2: Floats, ranges: Floats) -> Floats:
    return np.sqrt(((xy - anchors) ** 2).sum(axis=1) + rises_m2) - ranges


def jacobian(xy: Floats, anchors: Floats, rises_m2: Floats, _ranges: Floats) -> Floats:
    steps = xy - anchors
    return steps / np.sqrt((steps**2).sum(axis=1) + rises_m2)[:, None]


def linear_solution(anchors: Floats, rises_m2: Floats, ranges: Floats) -> Floats:
    constants = (anchors**2).sum(axis=1) + rises_m2 - ranges**2
    return np.linalg.lstsq(2 * (anchors - anchors.mean(axis=0)), constants - constants.mean())[0]


def rounds_per_second(site: Path) -> float:
    places = {
        row["anchor"]: [float(row[column]) for column in ("x_m", "y_m", "z_m")]
        for row in read_rows(site / "anchors.csv")
    }
    problems = []
    for _, group in groupby(read_rows(site / "test.csv"), lambda row: (row["time_s"], row["tag"])):
        rows = list(group)
        if len(rows) >= 3:
            anchors = np.array([places[row["anchor"]] for row in rows])
            ranges = np.array([float(row["range_m"]) for row in rows])
            problem = (anchors[:, :2].copy(), (anchors[:, 2] - float(rows[0]["z_m"])) ** 2, ranges)
            problems.append((linear_solution(*problem), problem))
    started_s = time.process_time()
    for start, problem in problems:
        least_squares(residuals, start, jac=jacobian, method="lm", args=problem)
    return len(problems) / (time.process_time() - started_s)


if __name__ == "__main__":
    print(rounds_per_second(Path(sys.argv[1])))
