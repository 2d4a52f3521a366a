"""The time of one training epoch, beside FANN, scikit-learn and PyTorch.

All follow the classic rule with momentum, in float32, through their public interfaces. Online runs
use sigmoid units and squared error, as FANN does; the others use ReLU and cross-entropy. An epoch's
time is the difference between a long run and a short one, so that nobody's setting up counts.

The peers are not dependencies: apt install libfann-dev, and pip install torch.
"""

import argparse
import ctypes
import ctypes.util
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import torch
from scipy.stats import gmean
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from benchmarks.tables import load_tables
from pellucid import PerceptronClassifier

NETWORKS = {"letter": (16, 64, 26), "magic": (8, 8, 2), "usps": (256, 128, 10)}
ROWS = 8192
BATCHES = {"online": 1, "32": 32, "256": 256, "offline": ROWS}
RATE, MOMENTUM = 0.01, 0.9


def pellucid_run(X, y, shape, batch, threads):
    units = {"activation": "sigmoid", "loss": "squared_error"} if batch == 1 else {}
    estimator = PerceptronClassifier(
        hidden_layer_sizes=shape[1:-1],
        solver="sgd",
        batch_size=batch,
        learning_rate=RATE,
        momentum=MOMENTUM,
        early_stopping=False,
        false_alarm_rate=None,
        n_jobs=threads,
        **units,
    )
    return lambda epochs: estimator.set_params(max_iter=epochs).fit(X, y)


def sklearn_run(X, y, shape, batch, threads):
    estimator = MLPClassifier(
        shape[1:-1],
        solver="sgd",
        alpha=0,
        batch_size=batch,
        learning_rate_init=RATE,
        momentum=MOMENTUM,
        nesterovs_momentum=False,
        shuffle=batch < len(X),
        n_iter_no_change=np.inf,
    )
    return lambda epochs: estimator.set_params(max_iter=epochs).fit(X, y)


def torch_run(X, y, shape, batch, threads):
    torch.set_num_threads(threads)
    X, y, nn = torch.from_numpy(X), torch.from_numpy(y), torch.nn

    def run(epochs):
        net = nn.Sequential(nn.Linear(*shape[:2]), nn.ReLU(), nn.Linear(*shape[1:]))
        optimiser = torch.optim.SGD(net.parameters(), RATE, MOMENTUM, fused=True)
        for _ in range(epochs):
            order = torch.randperm(len(X)) if batch < len(X) else slice(None)
            for rows, labels in zip(X[order].split(batch), y[order].split(batch), strict=True):
                optimiser.zero_grad()
                nn.functional.cross_entropy(net(rows), labels).backward()
                optimiser.step()

    return run


def fann_run(X, y, shape, batch, threads):
    fann = ctypes.CDLL(ctypes.util.find_library("floatfann"))
    fann.fann_create_standard.restype = fann.fann_read_train_from_file.restype = ctypes.c_void_p
    with tempfile.TemporaryDirectory() as folder:
        path, table = Path(folder, "rows"), np.hstack([X, np.eye(shape[-1])[y]])
        np.savetxt(path, table, "%.6g", header=f"{len(X)} {shape[0]} {shape[-1]}", comments="")
        rows = ctypes.c_void_p(fann.fann_read_train_from_file(bytes(path)))

    def run(epochs):
        net, incremental, sigmoid = ctypes.c_void_p(fann.fann_create_standard(3, *shape)), 0, 3
        fann.fann_set_training_algorithm(net, incremental)
        fann.fann_set_train_error_function(net, 0)  # plain squared error
        fann.fann_set_activation_function_hidden(net, sigmoid)
        fann.fann_set_activation_function_output(net, sigmoid)
        fann.fann_set_learning_rate(net, ctypes.c_float(RATE))
        fann.fann_set_learning_momentum(net, ctypes.c_float(MOMENTUM))
        for _ in range(epochs):
            fann.fann_train_epoch(net, rows)
        fann.fann_destroy(net)

    return run


def epoch_seconds(run, clock):
    def seconds(epochs):
        started = clock()
        run(epochs)
        return clock() - started

    short = min(seconds(1), seconds(1))
    extra = 1
    while (long := seconds(1 + extra)) < short + 0.15:
        extra *= 3
    return (min(long, seconds(1 + extra)) - short) / extra


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1, help="with one, CPU time is measured")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    clock = time.process_time if options.threads == 1 else time.perf_counter
    runs = {"Pellucid": pellucid_run, "FANN": fann_run}
    runs |= {"sklearn": sklearn_run, "PyTorch": torch_run}

    print(f"{'ms an epoch':<20}" + "".join(f"{name:>10}" for name in [*runs, "ratio"]))
    ratios = {mode: [] for mode in BATCHES}
    for table in load_tables(options.data, "classification", list(NETWORKS)):
        shape, rows = NETWORKS[table.name], np.random.default_rng(0).permutation(len(table.y))
        X = table.X.to_numpy(np.float32)[rows[:ROWS], : shape[0]]
        X = np.ascontiguousarray((X - X.mean(0)) / X.std(0))
        y = np.unique(table.y[rows[:ROWS]], return_inverse=True)[1]
        for mode, batch in BATCHES.items():
            peers = ["FANN"] if batch == 1 else ["sklearn", "PyTorch"]
            task = (X, y, shape, batch, options.threads)
            with threadpool_limits(options.threads):
                ms = {k: 1000 * epoch_seconds(runs[k](*task), clock) for k in ["Pellucid", *peers]}
            ratios[mode].append(min(ms[name] for name in peers) / ms["Pellucid"])
            cells = "".join(f"{ms[name]:>10.2f}" if name in ms else " " * 10 for name in runs)
            print(f"{'-'.join(map(str, shape)):<12}{mode:<8}{cells}{ratios[mode][-1]:>10.1f}")
    print("\nTimes faster than the fastest peer (geometric mean)")
    for mode, found in ratios.items():
        print(f"{mode:<8}{gmean(found):>6.1f}")


if __name__ == "__main__":
    main()
