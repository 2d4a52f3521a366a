"""What a network's outputs mean. A head decodes them, and says how wrong they are."""

import math
from functools import cached_property
from itertools import pairwise, starmap
from operator import lt
from typing import Any, ClassVar, Literal

import numpy as np

from pellucid.network.graph import Network
from pellucid.network.layers import Array, Part, require
from pellucid.network.scoring import ClassScorer, NoveltyScorer, Predictions, QuantityScorer

type Task = Literal["classification", "regression", "novelty"]

UNKNOWN, UNLABELLED = -1, -2  # as class indices: a label that the model lacks, and a gap


def softmax(scores: Array) -> Array:
    shares = np.exp(scores - scores.max(1, keepdims=True))
    return np.asarray(shares / shares.sum(1, keepdims=True))


class Classes(Part, frozen=True, dict=True, tag="classes"):
    """The highest score wins. Probabilities are softmax(sharpness · score + correction).

    `correction` is empty unless class weights or a cut-off moved the decision. It undoes that move,
    so that the probabilities stay true.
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
    def of(cls, name: str, labels: Array) -> Classes:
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

    @property
    def lean(self) -> Array:
        """What the decision adds to each class's log probability."""
        return -np.array(self.correction) if self.correction else np.zeros(self.width)

    def decode(self, scores: Array) -> Array:
        return np.asarray(self.array[scores.argmax(1)])

    def probabilities(self, scores: Array) -> Array:
        """(n, classes), from the network's scores."""
        logits = np.multiply(scores.T, self.sharpness, order="C")  # so that classes reduce fast
        if self.correction:
            logits += np.array(self.correction)[:, None]
        shares = np.exp(np.maximum(logits - logits.max(0), -60))
        return np.asarray(shares / shares.sum(0)).T

    def losses(self, scores: Array, target: Array, sharpness: float = 1.0) -> Array:
        """Each row's Brier score, for class indices and scores that are yet to be calibrated."""
        errors = softmax(sharpness * scores)
        errors[np.arange(len(target)), target] -= 1
        return np.asarray(np.einsum("nk,nk->n", errors, errors))

    def guessing_loss(self, target: Array, weights: Array) -> float:
        """The mean loss of a network that ignores its inputs."""
        return float(1 - ((np.bincount(target, weights) / weights.sum()) ** 2).sum())

    def plain_score(self, scores: Array, target: Array, weights: Array) -> float:
        """Weighted accuracy."""
        return float(np.average(scores.argmax(1) == target, weights=weights))

    def predictions(self, scores: Array, truth: Array) -> Predictions:
        """What a network with these outputs says of rows whose class indices are `truth`."""
        return Predictions(truth, scores.argmax(1), self.probabilities(scores))

    def scorer(self) -> ClassScorer:
        return (NoveltyScorer if self.task == "novelty" else ClassScorer)(self.width)


class Intervals(Part, frozen=True):
    """Target k's interval at levels[i] is its answer ± multiples[k, i] · a row's spread.

    The spread is output k of the network `spread`, or `least` if that is more. That network's
    columns are the row's values and then the main network's outputs. Between two levels the
    multiple follows a straight line.
    """

    spread: Network
    least: float
    levels: tuple[float, ...]
    multiples: tuple[tuple[float, ...], ...]  # in the targets' own units

    def __post_init__(self) -> None:
        require(self.spread.widths[-1] == len(self.multiples), "need one spread a target")
        require(all(len(x) == len(self.levels) for x in self.multiples), "need a multiple a level")
        require(self.levels and all(starmap(lt, pairwise(self.levels))), "levels must rise")

    def multiples_at(self, level: float) -> Array:
        """Each target's multiple."""
        low, high = self.levels[0], self.levels[-1]
        if not low <= level <= high:
            raise ValueError(
                f"This model's validation rows support intervals at levels from {low:g} to "
                f"{high:g}, not {level!r}."
            )
        return np.array([np.interp(level, self.levels, own) for own in self.multiples])

    def spreads(self, values: Array, scores: Array) -> Array:
        """(n, targets), from the rows' values and the main network's outputs."""
        columns = np.hstack([values, scores], dtype=np.float32)
        return self.spread.outputs(columns).clip(self.least)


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
        return self._finished(scores * self.scales + self.offsets)

    def interval(self, values: Array, scores: Array, level: float) -> Array:
        """The lower and upper ends, (n, 2) if `flat` and otherwise (n, targets, 2).

        `values` are the rows as the network reads them, and `scores` its outputs.
        """
        if self.intervals is None:
            raise ValueError(
                "This model has no prediction intervals, since no rows validated it. Fit it again "
                "on more rows, and let it choose its own size."
            )
        answers = self.decode(scores).reshape(scores.shape)
        half = self.intervals.multiples_at(level) * self.intervals.spreads(values, scores)
        return np.stack([self._finished(answers - half), self._finished(answers + half)], -1)

    def _finished(self, answers: Array) -> Array:
        for k in self.never_negative:
            answers[:, k] = answers[:, k].clip(0)
        return answers[:, 0] if self.flat else answers

    def losses(self, scores: Array, target: Array, sharpness: float = 1.0) -> Array:
        """Each row's mean squared error, for standardised targets. Sharpness plays no part."""
        errors = (scores - target) / np.sqrt(scores.shape[1])
        return np.asarray(np.einsum("nk,nk->n", errors, errors))

    def guessing_loss(self, target: Array, weights: Array) -> float:
        """The mean loss of a network that ignores its inputs."""
        return float(target.var(0).mean())

    def plain_score(self, scores: Array, target: Array, weights: Array) -> float:
        """R², from the weighted errors."""
        loss = np.average(self.losses(scores, target), weights=weights)
        return float(1 - loss / (self.guessing_loss(target, weights) or 1))

    def predictions(self, scores: Array, truth: Array) -> Predictions:
        """What a network with these outputs says of rows whose quantities are `truth`."""
        return Predictions(truth.reshape(scores.shape), self.decode(scores).reshape(scores.shape))

    def scorer(self) -> QuantityScorer:
        return QuantityScorer(self.width)


type Head = Classes | Quantities
