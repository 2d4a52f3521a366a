"""Write made-up accelerometer logs of a fan to `fan/`, and a later one to `later.csv`."""

from pathlib import Path

import numpy as np
import polars as pl

RATE, SECONDS, RECORDINGS = 1000, 4, 8
COUNTS_A_G = 4096
rng = np.random.default_rng(0)


def vibration(state: str) -> np.ndarray:
    """(samples, 3) counts. Each recording has its own speed, mounting and depth of fault."""
    t = np.arange(RATE * SECONDS) / RATE
    turns, depth = rng.uniform(23, 26) * t + rng.random(), rng.uniform(0.6, 1.4)
    wobble = rng.uniform(0.02, 0.04) + (0.06 * depth if state == "unbalanced" else 0)
    blades = rng.uniform(0.03, 0.08) * np.sin(2 * np.pi * 7 * turns)
    axes = np.column_stack(
        [
            wobble * np.sin(2 * np.pi * turns) + 0.5 * blades,
            wobble * np.cos(2 * np.pi * turns) + 0.5 * blades,
            blades,
        ]
    )
    if state == "bearing":  # a ball strikes a pit 3.6 times a turn, and the housing rings
        since = 3.6 * turns % 1 / (3.6 * 24.5)
        axes += np.outer(depth * np.exp(-700 * since) * np.cos(2400 * since), [0.1, 0.1, 0.25])
    axes += rng.normal(0, rng.uniform(0.015, 0.03), axes.shape)
    gravity = rng.normal([0, 0, 1], 0.02)
    return np.rint(COUNTS_A_G * (rng.uniform(0.8, 1.2) * axes + gravity)).astype(int)


def write(counts: np.ndarray, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    log = pl.from_numpy(counts, ["acc_x", "acc_y", "acc_z"], orient="row")
    log.with_row_index("time_ms").write_csv(path)


STATES = ("healthy", "unbalanced", "bearing")
for state in STATES:
    for number in range(1, RECORDINGS + 1):
        write(vibration(state), Path("fan", state, f"run_{number}.csv"))
write(np.vstack([vibration(state)[:1024] for state in STATES]), Path("later.csv"))
