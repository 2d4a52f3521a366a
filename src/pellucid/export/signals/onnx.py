"""The feature stage as ONNX nodes."""

from typing import Any

import numpy as np

from pellucid.export.onnx.nodes import Graph
from pellucid.kernels.signals import CROSSING_LEVEL, VARIANCE_FLOOR
from pellucid.network.signals.feature import Feature
from pellucid.network.signals.program import bin_waves
from pellucid.network.signals.stage import Signals

INPUT = "windows"
_TIME: dict[str, Any] = {"axes": [1]}  # a series is (rows, samples), and a feature (rows, 1)


def window_values(g: Graph, signals: Signals) -> tuple[list[Any], str]:
    """The graph's input (rows, channels, samples), and its features (columns, rows)."""
    shape: list[str | int] = [
        "rows",
        len(signals.channels),
        "samples" if signals.whole else signals.window,
    ]
    length, samples = g("Shape", INPUT, start=2), INPUT
    if signals.whole:  # a short episode is padded, and the features that reach the padding are gaps
        samples = g("Pad", INPUT, np.array([0, 0, 0, 0, 0, signals.window]))
    columns = []
    for f in signals.features:
        n = (
            g("Max", length, np.array([f.shortest]))
            if signals.whole
            else np.array([signals.window])
        )
        column = _Nodes(g, signals, f, samples, n).feature()
        if signals.whole:
            column = g("Where", g("Less", length, np.array([f.shortest])), float("nan"), column)
        columns.append(column)
    return [g.declare(INPUT, np.float32, shape)], g("Transpose", g("Concat", *columns, axis=1))


class _Nodes:
    """Those of one feature, in windows of `length` samples."""

    def __init__(self, g: Graph, signals: Signals, f: Feature, samples: str, length: Any) -> None:
        self.g, self.signals, self.f, self.samples, self.length = g, signals, f, samples, length
        left = g("Sub", length, np.array([f.span]))
        self.edges = [
            g("Div", g("Mul", left, np.array([i])), np.array([f.parts]))
            for i in (f.part, f.part + 1)
        ]
        self.n = g.cast(g("Sub", *reversed(self.edges)), np.float32)

    def feature(self) -> str:
        g, f, y = self.g, self.f, self._series(self.f.channel)
        if f.measure in ("minimum", "maximum"):
            return g("ReduceMin" if f.measure == "minimum" else "ReduceMax", y, **_TIME)
        if f.measure == "fraction_above":
            return self._share(g("Greater", y, float(f.limit)))
        mean, centred = self._centred(y)
        if f.measure == "mean":
            return mean
        if f.measure == "length":
            return g("Add", g("Mul", mean, 0.0), g.cast(self.length, np.float32))
        if f.measure == "crossings":
            above = g("Greater", centred, CROSSING_LEVEL * self.signals.channels[f.channel].count)
            ends = [(0, -1), (1, 2**31)]
            pair = [g("Slice", above, np.array([a]), np.array([b]), np.array([1])) for a, b in ends]
            return self._share(g("Xor", *pair))
        if f.frame:
            return self._band(centred)
        if f.measure == "deviation":
            return g("Sqrt", self._mean_product(centred, centred))
        if f.measure == "ratio":
            other = self._centred(self._series(f.other))[1]
            return g("Sub", self._level(centred, f.channel), self._level(other, f.other))
        z = self._standardised(centred)
        if f.measure == "correlation":
            return self._mean_product(
                z, self._standardised(self._centred(self._series(f.other))[1])
            )
        square = g("Mul", z, z)
        return self._mean_product(square, square if f.measure == "kurtosis" else z)

    def _series(self, channel: int) -> str:
        g, f = self.g, self.f
        x, total = g("Gather", self.samples, np.array(channel), axis=1), ""
        for j, tap in enumerate(f.taps):
            ends = [g("Add", edge, np.array([j * f.spacing])) for edge in self.edges]
            term = g("Slice", x, *ends, np.array([1]))
            term = term if tap == 1 else g("Mul", term, float(tap))
            total = g("Add", total, term) if total else term
        return g("Abs", total) if f.rectified else total

    def _centred(self, y: str) -> tuple[str, str]:
        """The mean, and the series less it. A level series gives exact zeros."""
        g = self.g
        first = g("Gather", y, np.array([0]), axis=1)
        shifted = g("Sub", y, first)
        rest = g("ReduceMean", shifted, **_TIME)
        return g("Add", first, rest), g("Sub", shifted, rest)

    def _mean_product(self, a: str, b: str) -> str:
        return self.g("ReduceMean", self.g("Mul", a, b), **_TIME)

    def _standardised(self, centred: str) -> str:
        g = self.g
        return g("Div", centred, g("Max", g("Sqrt", self._mean_product(centred, centred)), 1e-30))

    def _share(self, marks: str) -> str:
        g = self.g
        return g("Div", g("ReduceSum", g.cast(marks, np.float32), np.array([1])), self.n)

    def _decibels(self, power: str) -> str:
        return self.g("Mul", self.g("Log", power), float(10 / np.log(10)))

    def _level(self, centred: str, channel: int) -> str:
        floor = VARIANCE_FLOOR * self.signals.channels[channel].count ** 2
        return self._decibels(self.g("Add", self._mean_product(centred, centred), floor))

    def _band(self, centred: str) -> str:
        g, f = self.g, self.f
        waves = np.concatenate([bin_waves(f.frame, k) for k in f.bins])[:, None]
        frames = g("Conv", g("Unsqueeze", centred, np.array([1])), waves, strides=[f.frame // 2])
        squares = g("ReduceMean", g("Mul", frames, frames), axes=[2], keepdims=0)
        powers = g("MatMul", squares, np.eye(len(f.bins), dtype=np.float32).repeat(2, 0))
        hertz = (np.array(f.bins) * (self.signals.rate or 1) / f.frame).astype(np.float32)
        if f.measure == "peak_frequency":
            return g("Gather", hertz, g("ArgMax", powers, axis=1))
        powers = g("Add", powers, self.signals.channels[f.channel].count ** 2 / f.frame)
        total = g("ReduceSum", powers, np.array([1]))
        if f.measure == "centroid":
            return g("Div", g("MatMul", powers, hertz[:, None]), total)
        level = self._decibels(total)
        return level if f.measure == "power" else g("Sub", level, self._level(centred, f.channel))
