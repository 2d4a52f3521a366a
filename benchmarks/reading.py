"""Reading alone: CPU seconds for a table to train on and for one to predict, beside Polars.

With --against, another checkout's `src` folder reads the same files in the same run.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

MEASURE = """
import json, logging, sys, time
from pathlib import Path
import polars as pl
import pellucid
from pellucid.tables.options import Reading, Roles
from pellucid.tables.training import read_training
from pellucid.network.schema.batches import batches
logging.disable()

def seconds(work):
    times = []
    for _ in range(3):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)

for path in map(Path, sys.argv[1:]):
    table = read_training(path, Reading(), Roles())
    quick = pellucid.PrototypeClassifier(algorithm="classic", false_alarm_rate=None)
    model = quick.fit(table.X[:60], table.y[:60]).model_
    train = seconds(lambda: read_training(path, Reading(), Roles()))
    predict = seconds(lambda: sum(len(x.X) for x in batches(model, path, Reading())))
    print(json.dumps([train, predict]))
"""
PEERS = {
    ".csv": pl.read_csv,
    ".txt": lambda path: pl.read_csv(path, separator=";", decimal_comma=True),
    ".parquet": pl.read_parquet,
    ".jsonl": pl.read_ndjson,
    ".xlsx": pl.read_excel,
}


def table(rows: int, numbers: int, texts: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(50, 20, (rows, numbers)).round(3)).select(
        pl.all().name.prefix("in_")
    )
    words = {f"text_{j}": rng.choice(list("abcdefgh"), rows) for j in range(texts)}
    return frame.with_columns(**words, label=rng.choice(["ok", "worn"], rows))


def write_files(folder: Path, rows: int) -> list[Path]:
    tall = table(rows, 16, 4)
    tall.write_csv(folder / "tall.csv")
    tall.with_columns(pl.when(pl.col(pl.Float64) > 20).then(pl.col(pl.Float64))).write_csv(
        folder / "gaps.csv", null_value="NA"
    )
    tall.write_csv(folder / "commas.txt", separator=";", decimal_comma=True)
    tall.write_parquet(folder / "tall.parquet")
    tall[: rows // 4].write_ndjson(folder / "tall.jsonl")
    tall[: rows // 40].write_excel(folder / "tall.xlsx")
    tall[:500].write_csv(folder / "small.csv")
    table(200, rows // 100, 0).write_csv(folder / "wide.csv")
    return sorted(folder.iterdir())


def measure(paths: list[Path], source: Path | None) -> list[list[float]]:
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    command = [sys.executable, "-c", MEASURE, *paths]
    lines = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    return list(map(json.loads, lines.splitlines()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="the `src` folder of another checkout")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = write_files(Path(folder), 100_000 if options.quick else 400_000)
        runs = [measure(paths, source) for source in [None, *filter(None, [options.against])]]
        titles = ["train", "predict", "other train", "other predict"][: 2 * len(runs)]
        print(f"{'':14}" + "".join(f"{title:>14}" for title in [*titles, "Polars"]))
        for path, *figures in zip(paths, *runs, strict=True):
            started = time.process_time()
            PEERS[path.suffix](path)
            row = [*np.ravel(figures), time.process_time() - started]
            print(f"{path.name:14}" + "".join(f"{x:14.3f}" for x in row))


if __name__ == "__main__":
    main()
