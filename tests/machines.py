"""A made-up table whose faults follow known rules, and models fitted to it."""

from functools import cache

import numpy as np
import pandas as pd

from pellucid import PrototypeClassifier


def readings(n_rows, seed=0, noise=0.0):
    """Strain if torque > 62; else heat if temperature > 75 on grade L. `hum` plays no part."""
    rng = np.random.default_rng(seed)
    torque = rng.normal(50, 10, n_rows)
    X = pd.DataFrame(
        {
            "torque": torque.round(1),
            "speed": (2500 - 20 * torque + rng.normal(0, 20, n_rows)).round(),
            "temperature": rng.uniform(60, 90, n_rows).round(1),
            "grade": rng.choice(["L", "M", "H"], n_rows),
            "hum": rng.normal(0, 1, n_rows),
        }
    )
    heat = (X.temperature > 75) & (X.grade == "L")
    strain = X.torque + noise * rng.normal(size=n_rows) > 62
    return X, np.select([strain, heat], ["strain", "heat"], "ok")


@cache
def fitted(noise=0.0):
    return PrototypeClassifier(n_jobs=1).fit(*readings(3000, noise=noise)).model_
