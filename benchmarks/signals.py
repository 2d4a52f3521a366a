"""Accuracy, size, speed and firmware on raw recordings, beside the peers.

python -m benchmarks.signals --data FOLDER [--quick]

The peers' scores come from the data folder. If aeon is installed, MiniRocket is timed in this run.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.recordings import Recorded, load_recordings
from pellucid import Model, NoveltyDetector, PrototypeClassifier, RBFRegressor, Windows, export
from pellucid.export.signals import reference

QUICK = ["motor_itsc", "ECG200", "Epilepsy", "RacketSports"]
PEERS = ["minirocket", "forest", "spectral16", "spectral64"]
TIMED_WINDOWS = 500  # that MiniRocket predicts


def timed(call: Callable[[], object], clock: Callable[[], float]) -> float:
    started = clock()
    call()
    return clock() - started


def integer_accuracy(model: Model, X: Windows, y: np.ndarray) -> float:
    """From 16-bit counts, by the reference that integer C matches."""
    integers = export.quantise(model)
    measured = reference.measurements(model.signals, X)
    outputs = integers.outputs(reference.Scaling.of(model.signals, integers)(measured))
    return float((model.classes_[outputs.argmax(1)] == y).mean())


def padded(X: Windows, length: int) -> np.ndarray:
    out = np.zeros((len(X), X.n_channels, length), np.float32)
    for row, window in zip(out, X, strict=True):
        row[:, : window.shape[1]] = window[:, :length]
    return out


def minirocket_times(recorded: Recorded, clock: Callable[[], float]) -> dict[str, float]:
    from aeon.transformations.collection.convolution_based import MiniRocket

    length = int(np.quantile(recorded.train.X.lengths, 0.9))
    train, test = padded(recorded.train.X, length), padded(recorded.test.X[:TIMED_WINDOWS], length)
    ridge = RidgeCV if recorded.task == "regression" else RidgeClassifierCV
    steps = MiniRocket(n_jobs=1, random_state=0), StandardScaler(with_mean=False)
    peer = make_pipeline(*steps, ridge(np.logspace(-3, 3, 10)))
    steps[0].fit_transform(train[:4])  # compiles it
    fit = timed(lambda: peer.fit(train, recorded.train.y), clock)
    return {"peer_fit": fit, "peer_rate": len(test) / timed(lambda: peer.predict(test), clock)}


def warm_up() -> None:
    """Load the kernels, so that no timing includes that."""
    X, y = np.random.default_rng(0).normal(size=(60, 1, 32)).astype(np.float32), np.arange(60) % 3
    for kind in (PrototypeClassifier, RBFRegressor):
        kind(n_jobs=1).fit(X, y).predict(X)


def measure(recorded: Recorded, clock: Callable[[], float], peer: bool) -> tuple[dict, Model]:
    train, test = recorded.train, recorded.test
    kind = RBFRegressor if recorded.task == "regression" else PrototypeClassifier
    estimator = kind(n_jobs=1)
    seconds = timed(lambda: estimator.fit(train.X, train.y), clock)
    model = estimator.model_
    row = {
        "dataset": recorded.name,
        "score": estimator.score(test.X, test.y),
        "bytes": model.size_bytes,
        "features": len(model.features),
        "fit": seconds,
        "rate": len(test.y)
        / min(timed(lambda: estimator.predict(test.X), clock) for _ in range(3)),
    }
    if recorded.task == "classification":
        row["integers"] = integer_accuracy(model, test.X, test.y)
    if recorded.healthy:
        detector = NoveltyDetector(n_jobs=1).fit(train.X[np.isin(train.y, recorded.healthy)])
        row["auroc"] = roc_auc_score(
            np.isin(test.y, recorded.healthy), detector.score_samples(test.X)
        )
    return row | (minirocket_times(recorded, clock) if peer else {}), model


def on_cortex(model: Model, X: Windows) -> None:
    for to in (export.to_c, export.to_c_int):
        with tempfile.TemporaryDirectory() as folder:
            to(model).write(folder)
            (verdict,) = export.verify(folder, X[::20], chip="cortex-m4")
        print(f"hapt, {to.__name__}: {verdict.notes[0]}", *verdict.problems)


def summarise(results: pl.DataFrame) -> None:
    def geometric(values: pl.Series) -> float:
        return float(np.exp(values.log().mean()))

    classes = results.filter(pl.col("integers").is_not_null())
    behind = classes["best_peer"] - classes["score"]
    print(f"Mean accuracy, {len(classes)} sets: {classes['score'].mean():.2%}")
    print(f"Size, geometric mean: {geometric(classes['bytes']):,.0f} bytes")
    print(f"Worst behind a peer: {behind.max():.1%}, {classes['dataset'][behind.arg_max()]}")
    print(f"Accuracy lost to integers: {(classes['score'] - classes['integers']).mean():.2%}")
    if "auroc" in results:
        print(
            f"Healthy only, mean AUROC of {results['auroc'].count()}: {results['auroc'].mean():.3f}"
        )
    if "peer_fit" in results:
        speed = geometric(results["rate"] / results["peer_rate"])
        fits, total = (
            results["fit"] / results["peer_fit"],
            results["fit"].sum() / results["peer_fit"].sum(),
        )
        print(
            f"Against MiniRocket, fit time: {geometric(fits):.2f} (geometric), {total:.2f} (total)"
        )
        print(f"Windows a second: {speed:.0f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--quick", action="store_true", help="four small sets")
    parser.add_argument("--sets", nargs="+", help="these sets alone")
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, for a busy machine")
    given = parser.parse_args()
    clock, rows = time.process_time if given.cpu else time.perf_counter, []
    with threadpool_limits(1):
        warm_up()
        for recorded in load_recordings(given.data, QUICK if given.quick else given.sets):
            row, model = measure(recorded, clock, peer=bool(find_spec("aeon")))
            rows.append(row)
            if recorded.name == "hapt":
                on_cortex(model, recorded.test.X)
    peers = pl.read_csv(given.data / "signals" / "peers.csv").filter(pl.col("peer").is_in(PEERS))
    best = peers.group_by("dataset").agg(best_peer=pl.max("score"))
    results = pl.from_dicts(rows).join(best, "dataset", maintain_order="left")
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=160, float_precision=3):
        print(results)
    summarise(results)


if __name__ == "__main__":
    main()
