"""Forecast the chaotic Mackey-Glass series 85 steps ahead, and plot the result.

Run `python examples/mackey_glass.py [PICTURE]`. The picture defaults to mackey_glass.png.
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from pellucid import RBFRegressor

LAGS = (18, 12, 6, 0)
HORIZON = 85
TRAIN, TEST = np.arange(1000, 1500), np.arange(1500, 2000)


def mackey_glass(length: int) -> np.ndarray:
    """dx/dt = 0.2 x(t−17) / (1 + x(t−17)¹⁰) − 0.1 x(t) from x(0) = 1.2, at whole times."""
    step, delay = 0.1, 170
    x = [0.0] * delay + [1.2]

    def slope(now: float, then: float) -> float:
        return 0.2 * then / (1 + then**10) - 0.1 * now

    for _ in range(10 * (length - 1)):  # Runge-Kutta, with the delayed value interpolated
        now, then, later = x[-1], x[-1 - delay], x[-delay]
        a = slope(now, then)
        b = slope(now + step / 2 * a, (then + later) / 2)
        c = slope(now + step / 2 * b, (then + later) / 2)
        d = slope(now + step * c, later)
        x.append(now + step / 6 * (a + 2 * b + 2 * c + d))
    return np.array(x[delay::10])


def table(series: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At each time, four recent values and the value to forecast."""
    return series[times[:, None] - LAGS], series[times + HORIZON]


def main(picture: str = "mackey_glass.png") -> None:
    series = mackey_glass(TEST[-1] + HORIZON + 1)
    network = RBFRegressor(n_units=50).fit(*table(series, TRAIN))
    X, truth = table(series, TEST)
    forecast = network.predict(X)
    error = np.sqrt(np.mean((forecast - truth) ** 2)) / truth.std()
    summary = (
        f"{network.n_units} units in {network.model_.size_bytes:,} bytes: "
        f"the RMS error is {error:.1%} of the series' standard deviation"
    )

    figure = Figure(figsize=(10, 5), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    above.plot(TEST + HORIZON, truth, color="0.75", linewidth=4, label="series")
    above.plot(TEST + HORIZON, forecast, linewidth=1, label=f"forecast, {HORIZON} steps ahead")
    above.set(title=summary, ylabel="x(t)")
    below.plot(TEST + HORIZON, forecast - truth, linewidth=1)
    below.set(xlabel="t", ylabel="error")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(picture, dpi=120)
    print(f"{summary}. Wrote {picture}.")


if __name__ == "__main__":
    main(*sys.argv[1:2])
