"""Smooth activations and thresholds as curves of integers."""

from collections.abc import Callable

import numpy as np

from pellucid.export.integer.reference import ActivationCurve, top
from pellucid.network.layers import Array

_MOST_KNOTS = 256

# Each function, and the span outside which it is level or not defined.
FUNCTIONS: dict[str, tuple[Callable[[Array], Array], float, float]] = {
    "above_zero": (lambda v: np.asarray(v > 0, float), -1, 1),
    "at_least_zero": (lambda v: np.asarray(v >= 0, float), -1, 1),
    "sigmoid": (lambda v: 0.5 + 0.5 * np.tanh(v / 2), -12, 12),
    "tanh": (np.tanh, -6, 6),
    "gaussian": (lambda s: np.exp(-s / 2), -40, 40),
    "thin_plate": (lambda s: s / 2 * np.log(s.clip(1e-30)), 0, np.inf),
    "multiquadric": (lambda s: np.sqrt(s + 1), -0.99, np.inf),
    "inverse_multiquadric": (lambda s: 1 / np.sqrt(s + 1), -0.99, np.inf),
}


class Sampled:
    """A function on whole multiples of `step`, from low to high."""

    def __init__(self, kind: str, low: float, high: float) -> None:
        self.function, first, last = FUNCTIONS[kind]
        low, high = np.clip([low, high], first, last)
        reach = max(-low, high, 1e-9)
        self.bits = 16 if reach <= 40 else 24
        self.step = float(2 ** np.ceil(np.log2(reach / (top(self.bits) - 1))))
        start, stop = np.floor(low / self.step), np.floor(high / self.step) + 1
        near = np.geomspace(1, top(self.bits), 2000)
        places = np.concatenate([np.linspace(start, stop, 2000), -near, [0], near])
        self.places = np.unique(np.rint(places).clip(start, stop))
        self.heights = self.function(self.places * self.step)

    def lookup(
        self, origin: float, step: float, tolerance: float, span: tuple[int, int]
    ) -> ActivationCurve:
        """Add a knot where the curve is furthest off, until it is within `tolerance` steps."""
        heights = (self.heights - origin) / step
        kept = [0, len(heights) - 1]
        while len(kept) < _MOST_KNOTS:
            errors = np.abs(np.interp(self.places, self.places[kept], heights[kept]) - heights)
            if errors.max() <= tolerance:
                break
            kept = sorted([*kept, int(errors.argmax())])
        knots, values = np.rint([self.places[kept], heights[kept]]).astype(int).tolist()
        return ActivationCurve(tuple(knots), tuple(values), self.bits, span)
