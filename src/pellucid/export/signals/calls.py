"""Each feature as one C expression, and the loops that those expressions call."""

from typing import NamedTuple

import numpy as np

from pellucid.export.c.tables import CTable
from pellucid.export.render import c_float
from pellucid.export.signals import reference
from pellucid.kernels.signals import CROSSING_LEVEL, VARIANCE_FLOOR
from pellucid.network.packed import Table
from pellucid.network.signals.feature import CHANGE, CURVATURE, RAW, Feature
from pellucid.network.signals.stage import Signals

# The loops that a loop calls on the same series. A loop comes after them in the source.
_NEEDS = {"variance": ("mean",), "shape": ("mean", "variance")}
_INTEGER_NEEDS = {"shape": ("mean", "variance")}


class Loop(NamedTuple):
    """A C function of one kind, for one series. Its source is in `loops.c.j2`."""

    kind: str
    series: str  # in the function's name
    value: str  # of the series, at the pointer `p`, with `d` from one tap to the next
    filtered: bool


class Calls:
    """`expressions` has one for each feature, in terms of `window` and, for episodes, `n`."""

    def __init__(self, signals: Signals, name: str, whole_numbers: bool) -> None:
        self.signals, self.name, self.whole_numbers = signals, name, whole_numbers
        self.loops: dict[Loop, None] = {}
        self.tables: list[CTable] = []
        self.measures = {feature.measure for feature in signals.features}
        self._patterns: dict[tuple[int, ...], str] = {RAW: "raw", CHANGE: "change"}
        self._patterns[CURVATURE] = "curvature"
        self.expressions = [self._expression(feature) for feature in signals.features]

    def _expression(self, f: Feature) -> str:
        name, count = self.name, self.signals.channels[f.channel].count
        match f.measure:
            case "mean" | "minimum" | "maximum":
                return self._call(f.measure, f)
            case "fraction_above":
                whole = reference.whole_limit(self.signals, f)
                return self._call("above", f, self._number(f.limit, whole))
            case "crossings":
                level = self._number(CROSSING_LEVEL * count, round(256 * CROSSING_LEVEL))
                return self._call("crossings", f, f"{self._call('mean', f)} + {level}")
            case "deviation":
                return f"{name}_deviation({self._call('variance', f)})"
            case "skewness" | "kurtosis":
                return self._call("shape", f, str(int(f.measure == "kurtosis")))
            case "correlation":
                self._call("variance", f)
                return self._call("correlation", f, self._start(f, f.other))
            case "ratio":
                other = Feature("mean", f.other, part=f.part, parts=f.parts)
                return f"{self._level(f)} - {self._level(other)}"
            case "length":
                n = "n" if self.signals.whole else self.signals.window
                return f"(int32_t){n} * 256" if self.whole_numbers else f"(float){n}"
            case "relative_power":
                return f"{self._band(f)} - {self._level(f)}"
            case _:
                return self._band(f)

    def _number(self, real: float, whole: int) -> str:
        return str(whole) if self.whole_numbers else c_float(real)

    def _level(self, f: Feature) -> str:
        floor = c_float(VARIANCE_FLOOR * self.signals.channels[f.channel].count ** 2)
        variance = self._call("variance", f)
        return f"{self.name}_level({variance}{'' if self.whole_numbers else f' + {floor}'})"

    def _band(self, f: Feature) -> str:
        floor = self.signals.channels[f.channel].count ** 2 / f.frame
        stored = reference.coefficients(f).astype(np.float32)
        if self.whole_numbers:
            stored = reference.whole_coefficients(f).astype(np.int32)
        table = CTable(f"{self.name}_band_{f.frame}_{f.low}_{f.high}", Table(stored, 1))
        if table.symbol not in [x.symbol for x in self.tables]:
            self.tables.append(table)
        what = {"peak_frequency": "PEAK", "centroid": "CENTROID"}.get(f.measure, "POWER")
        last = self._number(floor, reference.headroom(f))
        arguments = (f.frame, f.low, f.high, f"ROM({table.symbol})", last, f"BAND_{what}")
        call = self._call("band", f, *map(str, arguments))
        hertz = c_float((self.signals.rate or 1) / f.frame)
        return call if self.whole_numbers or what == "POWER" else f"{call} * {hertz}"

    def _call(self, kind: str, f: Feature, *more: str) -> str:
        series = self._patterns.setdefault(f.taps, f"pattern{len(self._patterns) - 2}")
        series, value = f"absolute_{series}" if f.rectified else series, self._value(f)
        for own in (*(_INTEGER_NEEDS if self.whole_numbers else _NEEDS).get(kind, ()), kind):
            self.loops[Loop(own, series, value, f.taps != RAW)] = None
        spacing = [] if f.taps == RAW else [str(f.spacing * len(self.signals.channels))]
        arguments = [self._start(f, f.channel), self._length(f), *spacing, *more]
        return f"{self.name}_{kind}_{series}({', '.join(arguments)})"

    def _value(self, f: Feature) -> str:
        """The terms are added in order, as Python adds them, so that floats round alike."""
        terms = []
        for j, tap in enumerate(f.taps):
            place = {0: "0", 1: "d"}.get(j, f"{j} * d")
            factor = "" if abs(tap) == 1 else f"{self._number(abs(tap), abs(tap))} * "
            terms.append(f"{'-' if tap < 0 else '+'} {factor}AT({place})")
        total = " ".join(terms).removeprefix("+ ").replace("- ", "-", f.taps[0] < 0)
        magnitude = f"{self.name}_magnitude" if self.whole_numbers else "fabsf"
        return f"{magnitude}({total})" if f.rectified else total

    def _edge(self, f: Feature, part: int) -> str:
        left = f"n - {f.span}" if f.span else "n"
        return "0" if not part else left if part == f.parts else f"PART({left}, {part}, {f.parts})"

    def _start(self, f: Feature, channel: int) -> str:
        width = len(self.signals.channels)
        if self.signals.whole and f.part:
            return f"window + {width} * {self._edge(f, f.part)} + {channel}"
        return f"window + {width * f.stretch(self.signals.window).start + channel}"

    def _length(self, f: Feature) -> str:
        if self.signals.whole:
            return f"{self._edge(f, f.part + 1)} - {self._edge(f, f.part)}".removesuffix(" - 0")
        stretch = f.stretch(self.signals.window)
        return str(stretch.stop - stretch.start)
