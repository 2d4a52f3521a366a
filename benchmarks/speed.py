"""Prediction, the nearest-centre kernel, threads, large fits and start-up, beside the peers."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification

from benchmarks.tables import load_tables
from pellucid import PrototypeClassifier
from pellucid.export.onnx.graph import onnx_content
from pellucid.kernels.nearest import nearest_centres

SHAPES = [(500_000, 8, 16), (500_000, 16, 256), (200_000, 36, 64), (200_000, 64, 256)]
MILLION = 1_000_000


def best_ms(action: Callable[[], object], repeats: int = 3) -> float:
    time.sleep(0.15)  # the last peer's threads spin for a while
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - started))
    return min(times)


def show(rows: dict[str, dict[str, float]]) -> None:
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    print(table.round(3).to_string(), end="\n\n", flush=True)


def nearest(options: argparse.Namespace) -> None:
    import faiss

    faiss.omp_set_num_threads(options.threads)
    rng, rows = np.random.default_rng(0), {}
    for n, width, k in SHAPES:
        X, centres = (rng.standard_normal((m, width), np.float32) for m in (n, k))
        index = faiss.IndexFlatL2(width)
        index.add(centres)
        kmeans = KMeans(k, init=centres, n_init=1, max_iter=1).fit(centres)
        ms = {
            "pellucid": best_ms(partial(nearest_centres, X, centres, options.threads), 7),
            "faiss": best_ms(partial(index.search, X, 1), 5),
            "kmeans": best_ms(partial(kmeans.predict, X), 5),
        }
        rows[f"{n}x{width}x{k}"] = ms | {"lead": min(ms["faiss"], ms["kmeans"]) / ms["pellucid"]}
    show(rows)


def predict(options: argparse.Namespace) -> None:
    """Milliseconds for a million rows (the slow peers run fewer, scaled up); µs for one row."""
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    rows = {}
    for table in load_tables(options.data, "classification", options.tables):
        if table.X.select_dtypes("number").shape != table.X.shape:
            continue
        X, y = table.X.to_numpy(np.float32), np.unique(table.y, return_inverse=True)[1]
        model = PrototypeClassifier().fit(X, y).model_
        trees = LGBMClassifier(reg_lambda=1, n_jobs=options.threads, verbose=-1).fit(X, y)
        session = onnxruntime.InferenceSession(onnx_content(model, "model", False), settings)
        many = X[np.random.default_rng(0).integers(len(X), size=MILLION)]
        fed = many[:100_000].astype(
            np.float64 if any(c.shifted for c in model.columns) else X.dtype
        )

        def runtime(block: int, session=session, fed=fed) -> None:
            for start in range(0, len(fed), block):
                session.run(["label"], {"X": fed[start : start + block]})

        one, feed = many[:1], {"X": fed[:1]}
        ms = {
            "pellucid": best_ms(partial(model.predict, many, options.threads)),
            "1 thread": best_ms(partial(model.predict, many, 1)),
            "onnx": 10 * min(best_ms(partial(runtime, block), 2) for block in (2000, len(fed))),
            "lightgbm": 50 * best_ms(partial(trees.predict, many[:20_000]), 1),
            "row µs": 1000 * best_ms(partial(model.predict, one), 2000),
            "onnx row µs": 1000 * best_ms(partial(session.run, ["label"], feed), 2000),
        }
        rows[table.name] = ms
    show(rows)


def large(options: argparse.Namespace) -> None:
    """Seconds and accuracy on synthetic tables of 20 columns."""
    rows = {}
    for classes, clusters in ((2, 4), (5, 3)):
        X, y = make_classification(
            MILLION + 100_000, 20, n_informative=10, n_classes=classes,
            n_clusters_per_class=clusters, random_state=0,
        )  # fmt: skip
        for name, estimator in (
            ("pellucid", PrototypeClassifier(n_jobs=options.threads)),
            ("1 thread", PrototypeClassifier(n_jobs=1)),
            ("lightgbm", LGBMClassifier(reg_lambda=1, n_jobs=options.threads, verbose=-1)),
        ):
            seconds = best_ms(partial(estimator.fit, X[:MILLION], y[:MILLION]), 1) / 1000
            accuracy = 100 * estimator.score(X[MILLION:], y[MILLION:])
            rows.setdefault(f"{classes} classes", {}).update(
                {f"{name} s": seconds, f"{name} %": accuracy}
            )
    show(rows)


def start(options: argparse.Namespace) -> None:
    """Milliseconds for whole processes."""
    program = Path(sys.executable).with_name("pellucid")
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "cache"))}
        run = partial(subprocess.run, cwd=folder, env=environment, check=True, capture_output=True)
        ms = {"first demo": best_ms(partial(run, [program, "demo"]), 1)}
        ms["warm demo"] = best_ms(partial(run, [program, "demo"]), 2)
        table = next(load_tables(options.data, "classification", ["wdbc"]))
        table.X.assign(y=table.y).to_csv(Path(folder, "small.csv"), index=False)
        run([program, "fit", "small.csv", "-o", "small.json"])
        for name, command in {
            "predict": [program, "predict", "small.json", "small.csv"],
            "--help": [program, "--help"],
            "import sklearn.base": [sys.executable, "-c", "import sklearn.base"],
        }.items():
            ms[name] = best_ms(partial(run, command), 5)
    print(pd.Series(ms).round().to_string(), end="\n\n")


def main() -> None:
    parts = {part.__name__: part for part in (nearest, predict, large, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    for name in options.parts:
        print(name, parts[name].__doc__ or "", sep=": ")
        parts[name](options)


if __name__ == "__main__":
    main()
