"""The estimators' arguments as options."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pellucid.cli.options import panel


@panel("Budgets")
@dataclass(frozen=True)
class Budgets:
    max_bytes: int | None = None
    """The most bytes of constants that the network may need."""
    max_features: int | None = None
    """The most columns that the network may read."""
    max_seconds: float | None = None
    """Stop training after this long, scoring included."""


@panel("What mistakes cost")
@dataclass(frozen=True)
class Costs:
    class_weight: list[str] | None = None
    """CLASS=WEIGHT, or balanced. May be repeated."""
    min_recall: list[str] | None = None
    """CLASS=0.95: find at least this share of a class. May be repeated."""
    false_alarm_rate: float | None = None
    """The share of ordinary rows to flag as unfamiliar; 0.01 by default."""

    def arguments(self, classes: Collection[Any]) -> dict[str, Any]:
        weights = self.class_weight
        return {
            "class_weight": "balanced"
            if weights == ["balanced"]
            else _by_class("--class-weight", weights, classes),
            "min_recall": _by_class("--min-recall", self.min_recall, classes),
            "false_alarm_rate": self.false_alarm_rate,
        }


@panel("Prototype and RBF networks")
@dataclass(frozen=True)
class Units:
    algorithm: str | None = None
    """Prototype: refined or classic. RBF: evolution (classes), genetic (quantities), kmeans or
    interpolation."""
    max_error: float | None = None
    """The training error that stops classic growth."""
    n_units: int | None = None
    """How many RBF units; by default, validation decides."""
    basis: str | None = None
    """RBF: gaussian, thin_plate, multiquadric or inverse_multiquadric."""
    refine: bool | None = None
    """Whether gradient descent tunes the RBF units."""


def _by_class(option: str, pairs: list[str] | None, classes: Collection[Any]) -> Any:
    from pellucid.tables.spelling import finder
    from pellucid.tables.table import hint

    if not pairs:
        return None
    if not classes:
        raise ValueError(f"{option} is for classes, but the target is a quantity.")
    labels, found = sorted(classes), {}
    find = finder(names := list(map(str, labels)))
    for pair in pairs:
        name, equals, figure = pair.rpartition("=")
        try:
            value = float(figure.removesuffix("%")) / (100 if figure.endswith("%") else 1)
        except ValueError:
            equals = ""
        if not equals:
            raise ValueError(f"{option} takes CLASS=NUMBER, as in {names[0]}=0.9, not {pair!r}.")
        if (k := find(name)) is None:
            raise ValueError(f"{option}: the target has no class {name!r}{hint(name, names)}")
        found[labels[k]] = value
    return found
