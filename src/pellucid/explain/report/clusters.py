"""What sets each cluster's rows apart, and a map of rows and clusters.

A profile gives ranges of a few columns over several rows. No centre is shown, since a centre may
be a single row.
"""

from typing import NamedTuple

import numpy as np

from pellucid.explain.report.evidence import Rows
from pellucid.explain.report.neighbours import lay_out
from pellucid.explain.report.privacy import has_distinct
from pellucid.explain.report.words import cell, short_labels
from pellucid.network.clusters import cluster_classes
from pellucid.network.heads import Classes
from pellucid.network.layers import Array, Dense, Distance
from pellucid.network.model import Model
from pellucid.text import percent

_MOST_PROFILES = 500
_MOST_PINS, _MOST_IN_LEGEND = 40, 10
_PIN_WIDTH = 18  # characters
_TRAITS = 4
_MAP_ROWS = 500, 780  # with few classes, and with many


class Trait(NamedTuple):
    column: str
    text: str
    span: tuple[float, float] | None  # of the middle half, as ranks among all rows


class ClusterProfile(NamedTuple):
    cluster: int
    rows: int
    answer: float | None  # the class's index, or the median of the first target
    right: int | None = None
    traits: tuple[Trait, ...] | None = None  # None if the rows are too few to describe


class Pin(NamedTuple):
    text: str
    x: float
    y: float


class Map(NamedTuple):
    rows: Rows
    places: Array
    pins: list[Pin]
    marks_classes: bool = False  # instead of clusters, where colours cannot tell them apart


def cluster_count(model: Model) -> int:
    return next((len(x.centres) for x in model.network.layers if isinstance(x, Distance)), 0)


def _standard_inputs(model: Model, values: Array) -> tuple[Array, Array]:
    """The coded inputs, scaled so that each column has unit variance, and each input's column."""
    coded = model.network.upto(0).outputs(values)
    owners = np.array([x.column for x in model.network.inputs])
    spreads = np.sqrt(np.bincount(owners, coded.var(0)))[owners]
    return (coded - coded.mean(0)) / np.where(spreads > 1e-9, spreads, 1), owners


def profiles(
    model: Model, rows: Rows, won: Array, shares: Array, fewest: int
) -> list[ClusterProfile]:
    """Each class's largest cluster comes first, then each one's second largest, and so on."""
    inputs, owners = _standard_inputs(model, rows.values)
    first, classes = model.network.layers[0], cluster_classes(model.network)
    links = first.strengths > 0 if isinstance(first, Distance) else None
    ordered = np.sort(rows.values.T, axis=1)

    def profile(k: int) -> ClusterProfile:
        own = np.flatnonzero(won == k)
        answer = None if classes is None else int(classes[k])
        if not has_distinct(rows.values[own], fewest):
            return ClusterProfile(k, len(own), answer)
        linked = 1 if links is None else links[k]
        apart = np.bincount(owners, linked * inputs[own].mean(0) ** 2, len(shares))
        telling = np.sqrt(apart) * (np.sqrt(shares) + 0.02)
        best = [j for j in np.argsort(-telling)[:_TRAITS] if telling[j] > 0.1 * telling.max()]
        traits = tuple(_trait(model, j, rows.values[own, j], ordered[j]) for j in best)
        if not isinstance(model.head, Classes):
            return ClusterProfile(k, len(own), float(np.median(rows.truth[own, 0])), None, traits)
        answer = int(np.bincount(rows.answers[own]).argmax()) if answer is None else answer
        return ClusterProfile(k, len(own), answer, int((rows.truth[own] == answer).sum()), traits)

    sizes = np.bincount(won, minlength=cluster_count(model))
    found = list(map(profile, np.argsort(-sizes, kind="stable")[:_MOST_PROFILES].tolist()))
    turns = [sum(p.answer == q.answer for q in found[:i]) for i, p in enumerate(found)]
    return [found[i] for i in np.lexsort((turns, [p.traits is None for p in found]))]


def _trait(model: Model, j: int, own: Array, ordered: Array) -> Trait:
    """`ordered` is column j of all rows, sorted, so that its gaps are last."""
    column, present = model.columns[j], np.sort(own[own == own])
    ordered = ordered[: ordered.searchsorted(np.float32("nan"))]
    two_valued = np.count_nonzero(ordered[1:] > ordered[:-1]) < 2
    if column.kind != "number" or two_valued or 2 * len(present) <= len(own):
        found, times = np.unique(own, return_counts=True)
        usual = cell(column, found[times.argmax()])
        return Trait(column.name, f"{usual} ({percent(times.max() / len(own), 0)} of rows)", None)
    low, high = _ends(present, 0.25)
    ranks = (
        ordered.searchsorted(low) / len(ordered),
        ordered.searchsorted(high, "right") / len(ordered),
    )
    spread = float(np.ptp(_ends(ordered, 0.05)) or ordered[-1] - ordered[0])
    text = " to ".join(dict.fromkeys(cell(column, x, spread) for x in (low, high)))
    return Trait(column.name, text, ranks)


def _ends(ordered: Array, tail: float) -> Array:
    """The least and the greatest value, once this share is cut from each end."""
    cut = round(tail * (len(ordered) - 1))
    return ordered[[cut, -1 - cut]]


def draw_map(model: Model, rows: Rows, won: Array | None, shares: Array) -> Map:
    """Lay out a sample in which small classes are given as much room as they can fill."""
    order = np.random.default_rng(0).permutation(len(rows))
    classes = rows.truth if isinstance(model.head, Classes) else np.zeros(len(rows), np.intp)
    turns = np.empty(len(rows))
    for k in np.unique(classes):
        own = order[classes[order] == k]
        turns[own] = np.arange(len(own)) / len(own) ** 0.25
    chosen = np.argsort(turns, kind="stable")[: _MAP_ROWS[model.head.width > _MOST_IN_LEGEND]]
    sample, layers = rows.take(chosen), model.network.layers
    if len(layers) > 1 and isinstance(layers[0], Dense) and isinstance(layers[1], Distance):
        points = model.network.upto(1).outputs(sample.values) * np.sqrt(layers[1].strengths.mean(0))
    else:
        inputs, owners = _standard_inputs(model, sample.values)
        points = inputs * np.sqrt(shares[owners])
    places = lay_out(points) * (0.94, 0.9) + (0.03, 0.05)
    if isinstance(model.head, Classes) and model.head.width > _MOST_IN_LEGEND:
        names = short_labels(model.head.labels, _PIN_WIDTH)
        return Map(sample, places, _pins(places, sample.truth, names), marks_classes=True)
    numbers = list(map(str, range(cluster_count(model))))
    return Map(sample, places, [] if won is None else _pins(places, won[chosen], numbers))


def _pins(places: Array, groups: Array, texts: list[str]) -> list[Pin]:
    """A pin where each group is densest, larger groups first, unless it would cover another."""
    pins: list[Pin] = []
    sizes = np.bincount(groups)
    for k in np.argsort(-sizes, kind="stable")[: min((sizes >= 3).sum(), _MOST_PINS)].tolist():
        own = places[groups == k]
        closeness = np.exp(-((own[:, None] - own) ** 2).sum(2) / 0.01)
        weights = closeness[closeness.sum(1).argmax()]
        x, y = (weights @ own / weights.sum()).tolist()
        pin = Pin(texts[k], min(max(x, _reach(texts[k])), 1 - _reach(texts[k])), y)
        if not any(_touch(pin, other) for other in pins):
            pins.append(pin)
    return pins


def _reach(text: str) -> float:
    """Half a pin's width, as a share of the map's."""
    return min(0.075, 0.01 + 0.004 * len(text))


def _touch(a: Pin, b: Pin) -> bool:
    return abs(a.x - b.x) < _reach(a.text) + _reach(b.text) and abs(a.y - b.y) < 0.045
