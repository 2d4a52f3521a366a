"""Write pump.csv, the made-up table that the docs use: a pump fails under overload or when hot."""

from pathlib import Path

import numpy as np
import polars as pl

rng, n = np.random.default_rng(0), 600
torque = rng.normal(42, 11, n).clip(8)
speed = rng.normal(1500, 140, n) - 6 * (torque - 42)
temperature = rng.normal(62, 7, n)
grade = rng.choice(["L", "M", "H"], n, p=[0.5, 0.3, 0.2])

limit = np.select([grade == "L", grade == "M"], [54, 58], 62)
overloaded = torque + rng.normal(0, 1.5, n) > limit
overheated = (temperature + rng.normal(0, 1, n) > 68) & (speed < 1480)
pl.DataFrame(
    {
        "torque": torque.round(1),
        "speed": speed.round().astype(int),
        "temperature": temperature.round(1),
        "grade": grade,
        "state": np.where(overloaded | overheated, "failure", "ok"),
    }
).write_csv(Path(__file__).with_name("pump.csv"))
