"""Which rows give the reported score."""

from typing import NamedTuple

import numpy as np

from pellucid.errors import setting
from pellucid.evaluate.examples import Examples, numbered
from pellucid.learn.data import Split
from pellucid.learn.search.series import is_series, target_persists
from pellucid.learn.search.splits import (
    FOLDS,
    class_by_class,
    deal,
    folds_of,
    last_rows,
    strata_of,
    stretches,
)
from pellucid.learn.signals.splits import LATER_STRETCH, recording_splits
from pellucid.network.layers import Array
from pellucid.network.signals.windows import Windows
from pellucid.tables.patterns import row_keys
from pellucid.tables.table import notice

_FEWEST_ROWS = 10  # distinct ones; a smaller table has none to spare
_ENOUGH_RANDOM = 2000  # held-out rows; folds are scored until they have as many
_ENOUGH_GROUPED = 10_000  # more, since groups and stretches differ more than rows do
_ENOUGH_OF_A_CLASS = 30
_LATE_STRETCHES = 3
_LONE = (
    "A class has only one recording, so the score comes from a later stretch of it. That shows "
    "little about another day, mounting or machine: record each class again."
)
_ONE_STRETCH = (
    "The classes come one after another. If each is a single recording, the score shows little "
    "about another day, mounting or machine: record each class again, and pass "
    f"{setting('groups')}."
)


class Plan(NamedTuple):
    splits: list[Split]  # the rows that train and the rows that score; maybe none
    name: str
    groups: Array | None = None  # rows that validate together when the size is chosen
    units: Array | None = None  # rows that err together, and count as one in an interval
    ordered: bool = False  # the last rows validate
    notes: tuple[str, ...] = ()

    @property
    def random(self) -> bool:
        return self.units is None


def plan_holdout(
    examples: Examples, ordered: bool | None, seed: int, every_fold: bool = False
) -> Plan:
    """Unless `ordered` says, the rows decide. A large table needs only some of the folds."""
    strata, rng = strata_of(examples.truth), np.random.default_rng(seed)
    if examples.groups is not None:
        return _plan_groups(examples.groups, strata, bool(ordered), rng)
    if isinstance(examples.X, Windows) and not ordered:
        splits, name = recording_splits(examples.X, examples.truth, rng)
        if splits:
            return _plan_recordings(splits, name, examples.X, strata)
    if ordered:
        return _plan_last_rows(strata, examples.values)
    values, twin = examples.values, np.arange(len(examples))
    if values is not None:
        twin = numbered(row_keys(values))
    if twin.max() + 1 < _FEWEST_ROWS:
        return Plan([], "")
    duplicates = twin.max() + 1 < len(twin)
    together = ", duplicates kept together" if duplicates else ""
    if ordered is None and _in_series(examples):
        notice(
            "Neighbouring rows are so alike that a random split would flatter the score, so whole "
            f"stretches are held out. {setting('groups')}, {setting('ordered', True)} or "
            f"{setting('ordered', False)} overrides that."
        )
        fold = stretches(strata, values)[np.unique(twin, return_index=True)[1]][twin]
        by_class = class_by_class(strata)
        splits, count = _folds(fold, strata, len(twin) if by_class else _ENOUGH_GROUPED)
        name = f"{count} blocks of consecutive rows{together}"
        if by_class:
            return Plan(splits, name, fold, FOLDS * strata + fold, notes=(_ONE_STRETCH,))
        return Plan(splits, name, fold, fold)
    fold = deal(strata, rng, twin)
    splits, count = _folds(fold, strata, _ENOUGH_GROUPED if every_fold else _ENOUGH_RANDOM)
    return Plan(splits, f"{count} random folds{together}")


def _in_series(examples: Examples) -> bool:
    truth = examples.truth
    if examples.values is None or not (examples.head.task == "novelty" or target_persists(truth)):
        return False
    quantities = truth if truth.ndim == 2 else None
    return is_series(examples.values, strata_of(truth), examples.names, quantities)


def _plan_groups(groups: Array, strata: Array, ordered: bool, rng: np.random.Generator) -> Plan:
    if not groups.any():
        raise ValueError(
            f"{setting('groups')} needs at least two groups, but all rows are in the same one."
        )
    if not ordered:
        splits, count = _folds(deal(strata, rng, groups), strata, _ENOUGH_GROUPED)
        return Plan(splits, f"{count} folds of whole groups", groups, groups)
    classes = strata[np.unique(groups, return_index=True)[1]]
    pure = bool((classes[groups] == strata).all())
    by_class = pure and class_by_class(classes) and np.bincount(classes).max() > 1
    late = last_rows(classes if by_class else np.zeros_like(classes))[groups]
    whose = "each class's" if by_class else "the"
    return Plan(_one_split(late), f"the last fifth of {whose} groups", groups, groups)


def _plan_recordings(splits: list[Split], name: str, windows: Windows, strata: Array) -> Plan:
    """The estimator finds the recordings for itself, so it needs no groups."""
    if name == LATER_STRETCH:
        return Plan(splits, name, units=_late_units(strata, splits[0][1]), notes=(_LONE,))
    return Plan(splits, f"{len(splits)} {name}", units=numbered(windows.recordings))


def _plan_last_rows(strata: Array, values: Array | None) -> Plan:
    late, by_class = last_rows(strata, values), class_by_class(strata)
    name = "the last part of each class" if by_class else "the last fifth of the file"
    return Plan(_one_split(late), name, units=_late_units(strata, late), ordered=True)


def _late_units(strata: Array, late: Array) -> Array:
    """A few stretches of the late rows; of each class's, if they come class by class."""
    units, own = np.zeros(len(strata), np.intp), strata[late]
    if class_by_class(strata):
        units[late] = _LATE_STRETCHES * own + stretches(own, count=_LATE_STRETCHES)
    else:
        units[late] = stretches(np.zeros_like(own))
    return units


def _one_split(held: Array) -> list[Split]:
    return [(np.flatnonzero(~held), np.flatnonzero(held))] if 0 < held.sum() < len(held) else []


def _folds(fold: Array, strata: Array, enough: int) -> tuple[list[Split], str]:
    """Splits from the last fold back, until they hold out enough rows; and how many, in words."""
    every = [split for split in folds_of(fold) if len(split[0])][::-1]
    splits, scored = [], np.zeros(len(fold), bool)
    for split in every:
        splits.append(split)
        scored[split[1]] = True
        rare = np.bincount(strata, scored).min() < _ENOUGH_OF_A_CLASS
        if scored.sum() >= (max(enough, _ENOUGH_GROUPED) if rare else enough):
            break
    return splits, f"{len(splits)} of {len(every)}" if len(splits) < len(every) else str(len(every))
