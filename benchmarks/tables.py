"""The benchmark tables, and how they are split."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Table:
    name: str
    task: str
    X: pd.DataFrame
    y: np.ndarray
    published_train_rows: int | None = None

    def folds(self, seed: int = 0) -> list[Split]:
        """The suite's protocol: all five folds up to 3,000 rows, and the first above that."""
        kind = StratifiedKFold if self.task == "classification" else KFold
        folds = list(kind(5, shuffle=True, random_state=seed).split(self.X, self.y))
        return folds if len(self.y) <= 3000 else folds[:1]

    def development_folds(self) -> list[Split]:
        """Other folds, cut from the first fold's training rows. Tune on these, never on `folds`."""
        rows = self.folds()[0][0]
        inner = Table(self.name, self.task, self.X.iloc[rows], self.y[rows]).folds(seed=1)
        return [(rows[train], rows[test]) for train, test in inner]

    def published(self) -> list[Split]:
        return [tuple(np.split(np.arange(len(self.y)), [self.published_train_rows]))]


def load_tables(data: Path, task: str, names: list[str] | None = None) -> Iterator[Table]:
    with (data / "manifest.csv").open(encoding="utf-8") as manifest:
        entries = [entry for entry in csv.DictReader(manifest) if entry["file"].startswith(task)]
    for entry in entries:
        path = data / entry["file"]
        if not names or path.stem in names:
            X = pd.read_parquet(path)
            y = X.pop("target").to_numpy()
            X = X.astype(dict.fromkeys(X.select_dtypes("string"), "str"))  # gaps as NaN
            yield Table(path.stem, task, X, y, int(entry.get("published_train_rows") or 0) or None)
