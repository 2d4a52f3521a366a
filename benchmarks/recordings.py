"""The benchmark recordings, cut into windows by their own protocol."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from pellucid import Windows, cut_windows


@dataclass(frozen=True)
class Side:
    X: Windows
    y: np.ndarray
    subjects: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Side:
        return Side(self.X[rows], self.y[rows], self.subjects[rows])


@dataclass(frozen=True)
class Recorded:
    name: str
    task: str
    healthy: list[str]
    train: Side
    test: Side


def load_recordings(data: Path, names: list[str] | None = None) -> Iterator[Recorded]:
    with (data / "signals" / "manifest.csv").open(encoding="utf-8") as manifest:
        entries = [
            entry
            for entry in csv.DictReader(manifest)
            if entry["name"] in (names or entry.values())
        ]
    for entry in entries:
        log = pl.read_parquet(data / "signals" / f"{entry['name']}.parquet")
        sides = [_side(log.filter(split=split), entry) for split in ("train", "test")]
        healthy = entry["healthy"].split("|") if entry["healthy"] else []
        yield Recorded(entry["name"], entry["task"], healthy, *sides)


def _side(log: pl.DataFrame, entry: dict[str, str]) -> Side:
    window = int(entry["window"]) if entry["window"] else "whole"
    hop = window // 2 if entry["name"] == "myo_emg" else int(entry["hop"] or 0) or None
    X, y = cut_windows(
        log,
        window,
        hop,
        target="target",
        recording="recording",
        rate=float(entry["rate_hz"] or 0) or None,
        channels=entry["channels"].split("|"),
    )
    subject_of = dict(log.select(pl.col("recording", "subject").cast(pl.String)).unique().rows())
    return Side(X, y.to_numpy(), np.array([str(subject_of[name]) for name in X.recordings]))
