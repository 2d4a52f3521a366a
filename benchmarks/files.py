"""The commands on large CSV and Parquet files of 20 columns: time and peak memory.

The peer reads the same file with Polars and fits LightGBM. Each runs in a process of its own.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("pellucid")
PEER = """
import json, sys
import lightgbm, polars as pl
table = (pl.read_csv if sys.argv[1].endswith("csv") else pl.read_parquet)(sys.argv[1])
X, y = table.drop("label").to_numpy(), table["label"].to_numpy()
model = lightgbm.LGBMClassifier(reg_lambda=1, verbose=-1).fit(X[100_000:], y[100_000:])
print(json.dumps({"score": model.score(X[:100_000], y[:100_000])}))
"""


def write_table(rows: int, path: Path) -> None:
    import polars as pl
    from sklearn.datasets import make_classification

    X, y = make_classification(rows, 20, n_informative=10, n_clusters_per_class=4, random_state=0)
    table = pl.DataFrame(X.round(5)).select(pl.all().name.prefix("in_"), label=pl.Series(y))
    table.write_csv(path.with_suffix(".csv"))
    table.write_parquet(path.with_suffix(".parquet"))


def measure(name: str, *command: str | Path) -> None:
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{name} failed")
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    score = f"{json.loads(output)['score']:.2%}" if output else ""
    print(f"{name:32}{wall:8.1f}{cpu:8.1f}{usage.ru_maxrss / 1000:9.0f}{score:>10}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="a folder that keeps the generated tables")
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--formats", nargs="+", default=["csv", "parquet"])
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    print(f"{'':32}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}{'accuracy':>10}")
    with tempfile.TemporaryDirectory() as folder:
        for rows in options.rows:
            stem, model = Path(options.folder or folder, str(rows)), Path(folder, "model.json")
            if not stem.with_suffix(".parquet").exists():
                # Apart, since a child's peak memory starts from its parent's.
                writer = multiprocessing.Process(target=write_table, args=(rows, stem))
                writer.start()
                writer.join()
            for kind in options.formats:
                data, title = stem.with_suffix(f".{kind}"), f"{rows:,} {kind}"
                measure(f"{title} fit", PROGRAM, "fit", data, "-o", model, "--json")
                measure(f"{title} predict", PROGRAM, "predict", model, data, "-o", os.devnull)
                measure(f"{title} evaluate", PROGRAM, "evaluate", model, data, "--json")
                if not options.no_peer:
                    measure(f"{title} LightGBM", sys.executable, "-c", PEER, data)


if __name__ == "__main__":
    main()
