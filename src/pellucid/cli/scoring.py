"""The options that say what to learn from, which rows give the score, and what mistakes cost."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from pellucid.cli.options import argument, panel

DataFiles = Annotated[
    list[Path], argument("DATA", "A table, several with the same columns, or - for standard input.")
]


@panel("The held-out score")
@dataclass(frozen=True)
class Holdout:
    ordered: Annotated[bool | None, Parameter(negative="--shuffled")] = None
    """Score on the last rows, or on random ones. By default, the rows decide."""
    test: Path | None = None
    """Score on this file instead."""


@panel("What mistakes cost")
@dataclass(frozen=True)
class Costs:
    class_weight: list[str] | None = None
    """CLASS=WEIGHT, or balanced. May be repeated."""
    min_recall: list[str] | None = None
    """CLASS=0.95: find at least this share of a class. May be repeated."""
    threshold: list[str] | None = None
    """CLASS=0.2: answer this class from this probability on. May be repeated."""
    false_alarm_rate: float | None = None
    """The share of ordinary rows to flag as unfamiliar; 0.01 by default."""

    def arguments(self, classes: Collection[Any]) -> dict[str, Any]:
        weights = self.class_weight
        return {
            "class_weight": "balanced"
            if weights == ["balanced"]
            else _by_class("--class-weight", weights, classes),
            "min_recall": _by_class("--min-recall", self.min_recall, classes),
            "threshold": _by_class("--threshold", self.threshold, classes),
            "false_alarm_rate": self.false_alarm_rate,
        }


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
