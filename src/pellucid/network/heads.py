"""What a network's outputs mean. A head decodes them, and says how wrong they are."""

import math
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from pellucid.network.graph import Network
from pellucid.network.layers import Array, Part, require

Task: TypeAlias = Literal["classification", "regression", "novelty"]

UNKNOWN, UNLABELLED = -1, -2  # as class indices: a label that the model lacks, and a gap


class Classes(Part, frozen=True, dict=True, tag="classes"):
    """The highest score wins. Probabilities are softmax(sharpness · score + correction).

    `correction` is empty unless the decision was shifted to meet a recall; it undoes that shift.
    """

    task: ClassVar[Task] = "classification"

    name: str
    labels: tuple[Any, ...]
    dtype: str  # NumPy's name for the labels' type
    sharpness: float = 1.0
    correction: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require(len(set(self.labels)) == len(self.labels) >= 2, "need two or more distinct labels")
        require(self.array.shape == (len(self.labels),), "labels must be single values")
        require(0 < self.sharpness < 1e30, "sharpness must be positive and finite")
        require(len(self.correction) in (0, len(self.labels)), "need one correction a class")
        require(all(abs(x) < 1e30 for x in self.correction), "corrections must be finite")

    @classmethod
    def of(cls, name: str, labels: Array) -> "Classes":
        plain = labels.astype(str) if labels.dtype.kind in "MS" else labels
        values = [x.item() if isinstance(x, np.generic) else x for x in plain.tolist()]
        sized = labels.dtype.kind in "SU"  # the labels themselves give the length
        return cls(name, tuple(values), labels.dtype.kind if sized else labels.dtype.name)

    @cached_property
    def array(self) -> Array:
        require(len(self.dtype) == 1 or self.dtype[1].isalpha(), "unknown type of label")
        return np.array(self.labels, self.dtype)

    @property
    def width(self) -> int:
        return len(self.labels)

    @property
    def names(self) -> tuple[str, ...]:
        """Of the targets."""
        return (self.name,)

    def decode(self, scores: Array) -> Array:
        return np.asarray(self.array[scores.argmax(1)])

    def probabilities(self, scores: Array) -> Array:
        """(n, classes), from the network's scores."""
        logits = np.multiply(scores.T, self.sharpness, order="C")  # so that classes reduce fast
        if self.correction:
            logits += np.array(self.correction)[:, None]
        shares = np.exp(np.maximum(logits - logits.max(0), -60))
        return np.asarray(shares / shares.sum(0)).T


class Intervals(Part, frozen=True):
    """Target k's interval at levels[i] is its answer ± multiples[k, i] · a row's spread.

    The spread is output k of the network `spread`, or `least` if that is more. Between two levels
    the multiple follows a straight line.
    """

    spread: Network
    least: float
    levels: tuple[float, ...]
    multiples: tuple[tuple[float, ...], ...]  # in the targets' own units

    def __post_init__(self) -> None:
        require(self.spread.widths[-1] == len(self.multiples), "need one spread a target")
        require(all(len(x) == len(self.levels) for x in self.multiples), "need a multiple a level")


class Quantities(Part, frozen=True, tag="quantities"):
    """Target k is offsets[k] + scales[k] · output k. A `flat` target is predicted as (n,)."""

    task: ClassVar[Task] = "regression"

    names: tuple[str, ...]
    offsets: tuple[float, ...]
    scales: tuple[float, ...]
    flat: bool = True
    never_negative: tuple[int, ...] = ()  # the targets whose answers and intervals stop at zero
    intervals: Intervals | None = None

    def __post_init__(self) -> None:
        count = len(self.names)
        require(len(self.offsets) == len(self.scales) == count, "need a scale and offset a target")
        require(all(map(math.isfinite, self.offsets + self.scales)), "scales must be finite")
        require(count == 1 or not self.flat, "several targets cannot be flat")
        require(all(0 <= k < count for k in self.never_negative), "no such target")
        if self.intervals:
            require(len(self.intervals.multiples) == count, "need intervals for each target")

    @property
    def width(self) -> int:
        return len(self.names)

    def decode(self, scores: Array) -> Array:
        answers = np.asarray(scores * self.scales + self.offsets)
        for k in self.never_negative:
            answers[:, k] = answers[:, k].clip(0)
        return answers[:, 0] if self.flat else answers


Head: TypeAlias = Classes | Quantities
