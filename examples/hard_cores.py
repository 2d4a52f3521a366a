"""Maksimushkin's experiment: a 2-10-1 perceptron against three hard cores, on 25 points.

Both learn by classic online backpropagation until they recognise every point. The perceptron has
one output, with the classes coded 0.1, 0.5 and 0.9; in the paper it took 16 min 48 s on average.
"""

import time
from pathlib import Path

import numpy as np
import polars as pl

from pellucid import HardCoreClassifier, PerceptronRegressor

CODES = {"A": 0.1, "B": 0.5, "C": 0.9}
CLASSIC = {
    "activation": "sigmoid",
    "solver": "sgd",
    "batch_size": 1,
    "learning_rate": 0.5,
    "momentum": 0.5,
    "max_iter": 100_000,
    "early_stopping": False,
    "target_recognised": 1.0,
    "false_alarm_rate": None,
    "n_jobs": 1,
}
NEAR = 0.05  # a point is recognised once each output is this near to what it should be

points = pl.read_csv(Path(__file__).with_name("three_classes.csv"))
X, y = points.select("x", "y"), points["class"].to_numpy()
codes = np.array([CODES[label] for label in y])


def perceptron(seed):
    net = PerceptronRegressor(hidden_layer_sizes=(10,), output="sigmoid", **CLASSIC)
    net.set_params(tolerance=NEAR**2, random_state=seed).fit(X, codes)
    return net.n_iter_, (abs(net.predict(X) - codes) < NEAR).sum()


def three_cores(seed):
    net = HardCoreClassifier(hidden_layer_sizes=(3,), **CLASSIC)
    net.set_params(tolerance=2 * NEAR**2, random_state=seed).fit(X, y)  # "it is" and "it is not"
    return net.n_iter_, (net.predict(X) == y).sum()


def timed(run, seed):
    started = time.perf_counter()
    epochs, right = run(seed)
    return 1000 * (time.perf_counter() - started), epochs, right


timed(perceptron, 0), timed(three_cores, 0)  # the first fits load the kernels
runs = np.array([timed(perceptron, seed) + timed(three_cores, seed) for seed in range(10)])
print(f"{'2-10-1 perceptron':>29}{'three cores':>24}")
print("run  " + f"{'ms':>8}{'epochs':>8}{'right':>8}" * 2)
for name, row in [*enumerate(runs, 1), ("mean", runs.mean(0))]:
    print(f"{name:<5}" + ("{:8.1f}{:8.0f}{:8.0f}" * 2).format(*row))
