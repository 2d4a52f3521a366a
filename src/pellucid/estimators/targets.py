"""Reading `y`, and what the user says that mistakes cost."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pellucid.errors import setting
from pellucid.estimators.arguments import check_number, column_of
from pellucid.learn.finish.decision import Decision
from pellucid.network.heads import Classes, Head
from pellucid.network.layers import Array
from pellucid.network.schema.infer import read_classes, read_quantities

_LIGHTEST = 1e-9  # class, beside the heaviest


class Target(NamedTuple):
    """The head, with the targets and weights of the rows that have any weight."""

    head: Head
    values: Array
    weights: Array
    totals: Array | None = None  # each class's weight, before class weights


def class_target(y: Any, weights: Array, class_weight: Any, known: Classes | None) -> Target:
    """The classes are those of `y`, with any that are `known` already."""
    labels, kept = column_of(y, len(weights), "y"), np.flatnonzero(weights)
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("Input y contains infinity, which cannot be a class.")
    if known:
        earlier = known.array
        if (labels.dtype.kind in "biuf") != (earlier.dtype.kind in "biuf"):
            earlier = earlier.astype(object)  # or NumPy would turn the numbers into text
        head, target = read_classes(known.name, np.concatenate([earlier, labels[kept]]))
        target = target[len(earlier) :]
    elif _is_continuous(labels):
        raise ValueError("Unknown label type: continuous. Use a regressor for a quantity.")
    else:
        head, target = read_classes(target_names(y, 1)[0], labels[kept])
    totals = np.bincount(target, weights[kept], head.width)
    by_class = _class_weights(class_weight, head, totals)
    return Target(head, target, weights[kept] * by_class[target], totals)


def _is_continuous(labels: Array) -> bool:
    fractional = labels.dtype.kind == "f" and (labels % 1 > 0).any()
    return bool(fractional and len(np.unique(labels)) > max(2, len(labels) // 4))


def quantity_target(y: Any, weights: Array) -> Target:
    values, kept = np.asarray(y), np.flatnonzero(weights)
    if values.ndim not in (1, 2) or len(values) != len(weights) or not values.size:
        raise ValueError(f"y has shape {values.shape}, but the table has {len(weights)} rows.")
    return Target(*read_quantities(target_names(y, values[0:1].size), values[kept]), weights[kept])


def target_names(y: Any, count: int) -> list[str]:
    given: list[Any] = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)]
    if len(given) == count and all(isinstance(name, str) and name for name in given):
        return given
    return ["target"] if count == 1 else [f"target{k}" for k in range(count)]


def _class_weights(given: Any, head: Classes, totals: Array) -> Array:
    if given == "balanced":
        return np.asarray(1 / np.where(totals > 0, totals, 1))
    given = given or {}
    if not isinstance(given, dict):
        raise ValueError(f"class_weight must be 'balanced' or a dict, not {given!r}.")
    for label, weight in given.items():
        check_number(f"class_weight[{label!r}]", weight, 0, 1e30)
    unknown = [label for label in given if label not in head.labels]
    if unknown and not all(label in given for label in head.labels):
        raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {head.labels}.")
    factors = np.array([given.get(label, 1.0) for label in head.labels], float)
    return factors.clip(_LIGHTEST * (factors.max() or 1))


def read_decision(given: Mapping[str, Any], head: Head, totals: Array | None = None) -> Decision:
    """From an estimator's arguments. `totals` are the classes' rows, or their sums of weights."""
    if not isinstance(head, Classes):
        return Decision()
    min_recall, threshold = (
        _by_class(name, given.get(name), head, example)
        for name, example in (("min_recall", 0.95), ("threshold", 0.2))
    )
    if not all(0 < cutoff < 1 for cutoff in threshold.values()):
        raise ValueError(f"A {setting('threshold')} must lie between 0 and 1, and be neither.")
    if len(threshold) == head.width:
        raise ValueError(f"{setting('threshold')} names every class; leave the usual one out.")
    if both := sorted(threshold.keys() & min_recall.keys()):
        raise ValueError(
            f"{setting('threshold')} and {setting('min_recall')} both set the cut-off of "
            f"{head.labels[both[0]]!r}; give only one."
        )
    totals = np.ones(head.width) if totals is None else totals
    factors = _class_weights(given.get("class_weight"), head, totals)
    return Decision(min_recall, threshold, factors if np.ptp(factors) else None)


def _by_class(name: str, given: Any, head: Classes, example: float) -> dict[int, float]:
    """Shares by class index."""
    if given is None:
        return {}
    if not isinstance(given, dict):
        raise ValueError(f"{name} must be a dict such as {{'failure': {example}}}, not {given!r}.")
    for label, share in given.items():
        if label not in head.labels:
            raise ValueError(f"{setting(name)} names {label!r}, but the classes are {head.labels}.")
        check_number(f"{name}[{label!r}]", share, 0, 1)
    return {head.labels.index(label): float(share) for label, share in given.items()}
