"""Scorecards: networks short enough to sign, where the printed page is the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from pellucid.errors import setting
from pellucid.estimators.arguments import check_number
from pellucid.estimators.base import Classifier, Estimator, Regressor
from pellucid.estimators.targets import Target
from pellucid.learn.data import Data, Job
from pellucid.learn.fitting import Trained
from pellucid.learn.scorecard.fit import fit_scorecard, usual_cap
from pellucid.learn.search.sizing import Fit
from pellucid.limits import MAX_SCORECARD_OUTPUTS
from pellucid.network.heads import Head, Quantities
from pellucid.network.layers import Array

_MOST_LINES = 1000


@dataclass(kw_only=True, repr=False, eq=False)
class _Scorecard(Estimator):
    method = "scorecard"

    max_lines: int | str = "auto"
    monotonic_cst: Mapping[str | int, int] | Sequence[int] | None = None

    def _check_arguments(self) -> None:
        super()._check_arguments()
        if self.max_lines != "auto":
            name = f"{setting('max_lines')}, unless it is 'auto',"
            check_number(name, self.max_lines, 1, _MOST_LINES, whole=True)

        given = self.monotonic_cst
        for direction in given.values() if isinstance(given, Mapping) else ():
            _check_direction(direction)

    def _keep(self, trained: Trained) -> Self:
        """The record names each column that has a direction, however it was given."""
        model, data = trained.model, trained.data
        if directions := _read_directions(self.monotonic_cst, data):
            named = {data.columns[j].name: sign for j, sign in directions.items()}
            settings = model.record.settings | {"monotonic_cst": named}
            model = replace(model, record=replace(model.record, settings=settings))
        return super()._keep(trained._replace(model=model))

    def _learn(self, data: Data, job: Job) -> Fit:
        fewest = self.max_lines == "auto"
        most = usual_cap(data) if fewest else int(self.max_lines)
        least = data.head.width - data.classifies
        answers = f"{data.head.width:,} {'classes' if data.classifies else 'targets'}"
        if data.head.width > MAX_SCORECARD_OUTPUTS:
            raise ValueError(
                f"{answers} are too many for a scorecard, whose limit is {MAX_SCORECARD_OUTPUTS}. "
                "Use another method."
            )
        if most < least:
            raise ValueError(
                f"{setting('max_lines', most)} is too few for {answers}; allow at least {least}."
            )
        directions = _read_directions(self.monotonic_cst, data)
        return fit_scorecard(data, job, most, directions, fewest=fewest)


def _check_direction(given: Any) -> None:
    if given not in (-1, 0, 1):
        raise ValueError(f"A direction must be 1 (rising), -1 (falling) or 0, not {given!r}.")


def _read_directions(given: Any, data: Data) -> dict[int, int]:
    """Each known direction, 1 or -1, by the column's place."""
    if given is None:
        return {}
    names = [column.name for column in data.columns]
    if not isinstance(given, Mapping):
        if np.shape(given) != (len(names),):
            raise ValueError(
                "monotonic_cst must be a dict such as {'age': 1}, or hold one of -1, 0 and 1 for "
                f"each of the {len(names)} columns, not {given!r}."
            )
        given = dict(enumerate(given))
    directions = {}
    for key, direction in given.items():
        if key not in names and key not in range(len(names)):
            shown = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
            raise ValueError(f"A direction is given for {key!r}, but the columns are {shown}.")
        j = names.index(key) if key in names else int(key)
        _check_direction(direction)
        if direction and data.columns[j].kind == "category":
            raise ValueError(
                f"{names[j]!r} is a category, so it has no order to rise or fall along. "
                "Give it no direction, or write it as numbers."
            )
        if direction:
            directions[j] = int(direction)
    if directions and data.classifies and data.head.width > 2:
        raise ValueError(
            "A rising or falling column needs two classes or a quantity, "
            f"but the target has {data.head.width} classes."
        )
    return directions


@dataclass(kw_only=True, repr=False, eq=False)
class ScorecardClassifier(_Scorecard, Classifier):
    """A few cards of whole points, which can be worked out by hand. The highest total wins.

    Parameters
    ----------
    max_lines : "auto" or int
        The most lines on all the cards together. "auto" keeps the fewest that validation cannot
        tell from the best.
    monotonic_cst : dict or array-like, optional
        Known directions, for two classes: by column name or place, or one for each column. With 1,
        the probability of the second class, `classes_[1]`, never falls as that column rises. With
        -1 it never rises.

    The arguments that all estimators share are in docs/api.md. The fitted `Model` is `model_`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = ScorecardClassifier(max_lines=8, monotonic_cst={"worst area": -1}).fit(X, y)
    >>> model.score(X, y) > 0.95
    True
    """


@dataclass(kw_only=True, repr=False, eq=False)
class ScorecardRegressor(_Scorecard, Regressor):
    """A few cards of points in the target's own units. The highest total is the answer.

    Parameters
    ----------
    max_lines : "auto" or int
        As in `ScorecardClassifier`.
    monotonic_cst : dict or array-like, optional
        With 1, no answer falls as that column rises. With -1 none rises.

    The arguments that all estimators share are in docs/api.md. The fitted `Model` is `model_`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> ScorecardRegressor(monotonic_cst={"bmi": 1}).fit(X, y).score(X, y) > 0.4
    True
    """

    def _target(self, y: Any, weights: Array, known: Head | None) -> Target:
        """Standardise by powers of two, so that whole points add up to whole answers exactly."""
        target = super()._target(y, weights, known)
        head = target.head
        assert isinstance(head, Quantities)
        scales = np.ldexp(0.5, np.frexp(head.scales)[1])
        offsets = np.where(head.scales, np.rint(head.offsets / scales) * scales, head.offsets)
        values = (target.values * head.scales + (head.offsets - offsets)) / scales
        head = replace(head, offsets=tuple(offsets.tolist()), scales=tuple(scales.tolist()))
        return target._replace(head=head, values=values.astype(np.float32))
