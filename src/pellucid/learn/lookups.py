"""Columns of many categories, read through a few learnt numbers for each category.

A category's number is its rows' mean of some part of the target, shrunk toward zero by empirical
Bayes. A learner sees it as an ordinary column, in which no row's own target has a part, and the
curve that it learns for that column is then folded into the table.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import structs

from pellucid.kernels.moments import group_sums
from pellucid.learn.data import Data, Job, Split, Stream
from pellucid.learn.inputs import plan_inputs
from pellucid.learn.search.sizing import Fit, OverBudgetError, checked
from pellucid.learn.search.splits import folds_of
from pellucid.network.coding import GAP, Curve, Flag, Input, Lookup
from pellucid.network.graph import Network
from pellucid.network.layers import Array
from pellucid.network.packed import network_bytes, snap
from pellucid.network.schema.column import Column

_MOST_FLAGS = 32, 64  # a column with more categories is looked up: in a short table, and a long
_ROWS_A_FLAG = 15
_FOLDS = 10
_MOST_TABLES = 4  # for a column's own effect; one more may hold how it alters others' effects
_MOST_REGRESSORS = 64  # other inputs whose effect is taken off the target first
_MOST_BENT = 12  # of them, whose effect may bend at the hinges
_HINGES = (-1.5, -0.75, 0.0, 0.75, 1.5)  # in standard deviations
_ROWS_EACH = 50  # for each regressor
_RIDGE = 1e-4
_SAMPLE = 20_000  # rows that choose the regressors
_PRODUCT_CELLS = 2**25
_BUDGET_SHARE = 0.85  # of `max_bytes`, at most
_WIRING = 6  # bytes a table, at most


class _Table(NamedTuple):
    column: int
    entries: Array  # a gap's, then each category's

    def read(self, values: Array) -> Array:
        """A category that has come since counts as a gap."""
        codes = _codes(values[:, self.column])
        return np.asarray(self.entries[np.where(codes < len(self.entries), codes, 0)])


@dataclass(frozen=True, eq=False)
class Lookups:
    """Each table makes a column of numbers, placed after the data's own columns."""

    replaced: tuple[int, ...] = ()  # the columns that the learner then does not read
    tables: tuple[_Table, ...] = ()

    def encoded(self, data: Data, numbers: list[Array] | None = None) -> Data:
        """The rows as a learner reads them: with these `numbers`, or else with the tables' own."""
        if not self.replaced:
            return data
        numbers = numbers or [table.read(data.values) for table in self.tables]
        added = [j for j, x in enumerate(self.tables, len(data.columns)) if x.column in data.usable]
        return replace(
            data,
            columns=(*data.columns, *(Column(f"lookup {k}") for k in range(len(numbers)))),
            values=np.column_stack([data.values, *numbers]).astype(np.float32, copy=False),
            usable=(*(j for j in data.usable if j not in self.replaced), *added),
        )

    def folded(self, network: Network, data: Data) -> Network:
        """A network of the `encoded` columns, as one of the data's own."""
        if not self.replaced:
            return network
        inputs: list[Input] = list(network.inputs)
        found: dict[int, _Table] = {}
        for i, coded in enumerate(inputs):
            if coded.column >= len(data.columns):
                column, entries = table = self.tables[coded.column - len(data.columns)]
                inputs[i] = Flag(column, GAP)  # if the table is flat
                if isinstance(coded, Curve):
                    codes = np.arange(-1, len(data.columns[column].categories))
                    numbers = _Table(0, entries).read(codes[:, None])
                    found[i] = table._replace(entries=np.interp(numbers, coded.knots, coded.values))
        rounded = snap(np.concatenate([[], *(table.entries for table in found.values())]), 8)
        for i, (column, entries) in found.items():
            own, rounded = np.split(rounded, [len(entries)])
            inputs[i] = Lookup(column, tuple(own[1:].tolist()), float(own[0]))
        return Network(len(data.columns), tuple(inputs), network.layers)

    def fit(self, learn: Callable[[Data, Job], Fit], rows: Data, data: Data, job: Job) -> Fit:
        """Run a learner on the encoded `rows`, within what the tables leave of the budget."""
        if not self.replaced:
            return learn(rows, job)
        room = job.max_bytes and max(1, job.max_bytes - _table_bytes(self.tables))
        try:
            fit = learn(rows, replace(job, max_bytes=room))
        except OverBudgetError as error:
            raise OverBudgetError(job.max_bytes or 0, self.folded(error.network, data)) from None
        network = self.folded(fit.network, data)
        if job.max_bytes and network_bytes(network) > job.max_bytes:
            raise OverBudgetError(job.max_bytes, network)
        more = network_bytes(network) - network_bytes(fit.network)
        trials = tuple(structs.replace(x, size_bytes=x.size_bytes + more) for x in fit.trials)
        folds = tuple(self.folded(own, data) for own in fit.fold_networks)
        return checked(fit._replace(network=network, trials=trials, fold_networks=folds), data)


def with_lookups(learn: Callable[[Data, Job], Fit], data: Data, job: Job) -> Fit:
    """Run a learner that codes each category as a flag, with lookups where there are many."""
    lookups, rows = plan_lookups(data, job)
    return lookups.fit(learn, rows, data, job)


def plan_lookups(data: Data, job: Job) -> tuple[Lookups, Data]:
    """The tables, and the rows to train on, each of which has its numbers from other rows."""
    most_flags = np.clip(len(data) / _ROWS_A_FLAG, *_MOST_FLAGS)
    wide = tuple(j for j in data.usable if len(data.columns[j].categories) > most_flags)
    if not wide:
        return Lookups(), data
    rng = job.rng(Stream.LOOKUPS)
    parts = _parts_of_the_target(replace(data, usable=Lookups(wide).encoded(data).usable), rng)
    folds = rng.permutation(len(data)) % _FOLDS
    found: list[tuple[float, _Table, Array]] = []
    for j in wide:
        codes, count = _codes(data.values[:, j]), len(data.columns[j].categories) + 1
        for part, most in parts:
            for signal, prior in _signals(part, codes, count, most):
                numbers = _cross_fitted(signal, codes, count, prior, folds, job.splits)
                held = np.concatenate([rows for _, rows in job.splits]) if job.splits else ...
                if (worth := float(numbers[held] @ signal[held])) > 0:
                    table = _Table(j, _shrunk_means(signal, codes, count, prior))
                    found.append((worth, table, numbers))
    found.sort(key=lambda x: -x[0])
    room = _BUDGET_SHARE * (job.max_bytes or math.inf)
    while _table_bytes(tuple(table for _, table, _ in found)) > room:
        found.pop()
    if not found and len(wide) == len(data.usable):  # a network needs an input
        found = [(0.0, _Table(wide[0], np.zeros(1, np.float32)), np.zeros(len(data), np.float32))]
    lookups = Lookups(wide, tuple(table for _, table, _ in found))
    return lookups, lookups.encoded(data, [numbers for *_, numbers in found])


def with_new_categories(network: Network, data: Data) -> Network:
    """The network, whose lookups read any category that has come since as they read a gap."""

    def longer(coded: Lookup) -> Lookup:
        new = len(data.columns[coded.column].categories) - len(coded.values)
        return Lookup(coded.column, coded.values + (coded.fill,) * new, coded.fill)

    inputs = tuple(longer(x) if isinstance(x, Lookup) else x for x in network.inputs)
    return Network(network.n_columns, inputs, network.layers)


def _codes(values: Array) -> Array:
    return np.asarray(np.fmax(values + 1, 0), np.intp)


def _table_bytes(tables: tuple[_Table, ...]) -> int:
    return sum(len(table.entries) + _WIRING for table in tables)


def _parts_of_the_target(data: Data, rng: np.random.Generator) -> list[tuple[Array, int]]:
    """What the usable columns leave unexplained, and its products with their inputs.

    A category's mean of the first is its own effect. Of the second, it is how the category alters
    an input's effect. Each comes with the most tables that it may get.
    """
    errors = data.target
    if data.classifies:
        errors = data.target[:, None] == np.arange(int(data.head.width == 2), data.head.width)
    errors = (errors - np.average(errors, 0, data.weights)).astype(np.float32)
    weights, most = data.weights[:, None], min(errors.shape[1].bit_length(), _MOST_TABLES)
    if not data.usable:
        return [(weights * errors, most)]
    inputs, rows = plan_inputs(data, 7, evenness=0.5), rng.permutation(len(data))[:_SAMPLE]
    x = _standardised(inputs.apply(data.values[rows]))
    order = np.argsort(-((x.T @ (weights * errors)[rows]) ** 2).sum(1), kind="stable")
    coded = inputs.coded()
    chosen = tuple(coded[j] for j in order[: min(_MOST_REGRESSORS, 1 + len(data) // _ROWS_EACH)])
    x = _standardised(Network(inputs.n_columns, chosen, ()).outputs(data.values))
    bent = x[:, : min(_MOST_BENT, len(x) // (_ROWS_EACH * len(_HINGES)))]
    basis = np.hstack([x, *(np.maximum(bent, np.float32(knot)) for knot in _HINGES)])
    basis -= np.average(basis, 0, data.weights)
    gram = basis.T @ (weights * basis) + _RIDGE * len(x) * np.eye(basis.shape[1], dtype=np.float32)
    errors = weights * (errors - basis @ np.linalg.solve(gram, basis.T @ (weights * errors)))
    count = min(_MOST_REGRESSORS, _PRODUCT_CELLS // len(x)) // errors.shape[1]
    products = (errors[:, :, None] * x[:, None, :count]).reshape(len(x), -1)
    return [(errors, most), (products - products.mean(0), 1)]


def _standardised(x: Array) -> Array:
    return np.asarray((x - x.mean(0)) / (x.std(0) + 1e-6), np.float32)


def _signals(part: Array, codes: Array, count: int, most: int) -> Iterator[tuple[Array, float]]:
    """The mixes of a `part` in which categories differ more than chance would have them.

    Each has variance 1, and comes with the rows' worth of its prior, by analysis of variance.
    """
    sizes, n = np.bincount(codes, minlength=count), len(codes)
    groups = np.count_nonzero(sizes)
    variances, axes = np.linalg.eigh((part.T @ part).astype(np.float64) / n)
    real = variances > 1e-5 * variances.max(initial=0)
    if not (1 < groups < n and real.any()):
        return
    whitening = axes[:, real] / np.sqrt(variances[real])
    sums = group_sums(part, codes, count) @ whitening / np.sqrt(sizes.clip(1))[:, None]
    squares, mixes = np.linalg.eigh(sums.T @ sums / (groups - 1))
    # Noise reaches the edge of Marchenko and Pastur's law.
    chance = (1 + (len(squares) / groups) ** 0.5) ** 2 + (2 / groups) ** 0.5
    usual_size = (n - sizes @ sizes / n) / (groups - 1)
    for k in np.flatnonzero(squares > chance)[::-1][:most]:
        within = max((n - squares[k] * (groups - 1)) / (n - groups), 1e-3)
        mix = whitening @ mixes[:, k]
        mix *= np.sign(mix[abs(mix).argmax()])
        yield part @ mix.astype(np.float32), usual_size * within / (squares[k] - within)


def _shrunk_means(signal: Array, codes: Array, count: int, prior: float) -> Array:
    sums, sizes = np.bincount(codes, signal, count), np.bincount(codes, minlength=count)
    return np.asarray(sums / (sizes + prior), np.float32)


def _cross_fitted(
    signal: Array, codes: Array, count: int, prior: float, folds: Array, splits: Sequence[Split]
) -> Array:
    """Each row's number, from the other folds; or from its split's training rows, if it has one."""
    numbers = np.empty(len(codes), np.float32)
    for train, held in chain(folds_of(folds), splits):
        numbers[held] = _shrunk_means(signal[train], codes[train], count, prior)[codes[held]]
    return numbers
