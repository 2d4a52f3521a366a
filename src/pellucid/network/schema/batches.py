"""Reading a file for a trained model, with the types and spellings that it was trained on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pellucid.errors import setting
from pellucid.network.heads import UNKNOWN, UNLABELLED, Classes, Head, Quantities
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.schema.column import Column, ColumnSummary, Dialect
from pellucid.network.schema.match import category_codes, notation_of
from pellucid.network.signals.stage import Signals
from pellucid.tables.formats import open_table
from pellucid.tables.kinds import holds_numbers
from pellucid.tables.notation import BOOLEANS, Expected, Notation
from pellucid.tables.numbers import Numbers
from pellucid.tables.options import Reading
from pellucid.tables.spelling import locate
from pellucid.tables.spool import rows_that_fit
from pellucid.tables.table import ROW, Table, counted, listed, notice, short

_MOST_NOTICES = 5


class Description(NamedTuple):
    """The parts of a `Model` that say how a table is read."""

    columns: tuple[Column, ...]
    head: Head
    dialect: Dialect
    summaries: tuple[ColumnSummary, ...] = ()


Trained = Model | Description


class Batch(NamedTuple):
    """Rows of a file. `y` and `truth` are None unless labels were asked for and found."""

    X: pl.DataFrame  # the model's columns: floats, booleans and text
    y: Any  # the model's own labels (n,), or quantities (n, targets); None or NaN if not known
    truth: Array | None  # class indices, UNKNOWN or UNLABELLED; or quantities (n, targets)
    start: int  # how many rows came before
    kept: pl.DataFrame  # the columns in `keep`, as they were written

    @property
    def table(self) -> Any:
        """`X` in the form that a model reads fastest."""
        return self.X if pl.String in self.X.dtypes else self.X.cast(pl.Float64).to_numpy(order="c")


def class_indices(model: Model, answers: Array) -> Array:
    """Each of a model's answers as an index into its classes."""
    labels = model.classes.array
    if labels.dtype != object:
        return np.asarray(np.argsort(labels)[np.searchsorted(np.sort(labels), answers)])
    index = {label: k for k, label in enumerate(model.classes.labels)}
    return np.fromiter(map(index.__getitem__, answers), np.intp, len(answers))


def classify(model: Model, X: Any, jobs: int | None) -> tuple[Array, Array]:
    """Each row's class index and probabilities. A clear favourite needs no second pass."""
    chances = model.predict_proba(X, jobs)
    answers = chances.argmax(1)
    clear = (chances[np.arange(len(answers)), answers] > 0.501) & (not model.classes.correction)
    if len(rest := np.flatnonzero(~clear)):
        answers[rest] = class_indices(model, model.predict(X[rest], jobs))
    return answers, chances


def batches(
    model: Trained,
    path: Path | Sequence[Path],
    reading: Reading,
    labelled: bool | None = False,
    keep: Sequence[str] = (),
) -> Iterator[Batch]:
    """Every row, in order. The target is needed if `labelled`, and read if present if None."""
    if isinstance(model, Model) and model.signals:
        yield from _window_features(model, model.signals, path, reading, labelled, keep)
        return
    targets, expected = list(model.head.names), _expected(model)
    table = open_table(path, reading, expected)
    names = _names(model, targets, table)
    inputs = [table.names[j] for j in locate([column.name for column in model.columns], names)]
    kept = list(dict.fromkeys(replace(table, names=names).find(x, "`keep`") for x in keep))
    kept_as = [table.names[names.index(name)] for name in kept]
    outputs = [] if labelled is False else _targets(targets, names, table, inputs, bool(labelled))
    pairs = list(zip(inputs, model.columns, strict=True))
    numeric = {name: expected.notations[x.name] for name, x in pairs if x.kind == "number"}
    reader, start = _Reader(model, reading, numeric), 0
    for file in table.files:
        numbers = reader.begin(file)
        with file.naming_the_file():
            for k, frame in enumerate(file.batches(numbers.plain)):
                carried = pl.DataFrame(
                    [frame[a].alias(b) for a, b in zip(kept_as, kept, strict=True)]
                )
                if not k:
                    numbers.learn(frame, [*numeric, *outputs])
                    frame = numbers.parse_plain(frame, numeric.keys() - kept_as)
                X = pl.DataFrame([reader.column(frame, a, b).alias(b.name) for a, b in pairs])
                y, truth = reader.target(frame, outputs) if outputs else (None, None)
                yield Batch(X, y, truth, start, carried)
                start += len(frame)
        numbers.say_assumed(numeric)
    if not start:
        raise ValueError("The table is empty: it has a header, but no rows.")
    reader.tell()


def _window_features(
    model: Model,
    signals: Signals,
    path: Path | Sequence[Path],
    reading: Reading,
    labelled: bool | None,
    keep: Sequence[str],
) -> Iterator[Batch]:
    """A row of features for each window. `kept` is its recording, start and end."""
    from pellucid.network.signals.batches import window_batches

    if keep:
        raise ValueError("`keep` is for tables; a window has its recording, start and end.")
    start = 0
    for windows, y, truth, places in window_batches(signals, model.head, path, reading, labelled):
        X = pl.from_numpy(signals.table(windows).astype(float), model.features, orient="row")
        yield Batch(X.fill_nan(None), y, truth, start, places)
        start += len(X)


def _expected(model: Trained) -> Expected:
    columns, dialect = model.columns, model.dialect
    notations = {column.name: notation_of(column) for column in columns if column.kind == "number"}
    for column, summary in zip(columns, model.summaries, strict=False):
        if summary.quantiles and column.name in notations:
            low, high = summary.quantiles[0], summary.quantiles[-1]
            span = max(low, -high, 0), max(high, -low)
            notations[column.name] = notations[column.name]._replace(span=span)
    labels = map(str, model.head.labels) if isinstance(model.head, Classes) else ()
    return Expected(
        names=tuple(column.name for column in columns),
        notations=notations,
        categories=frozenset(chain(labels, *(column.categories for column in columns))),
        encoding=dialect.encoding,
        separator=dialect.separator,
        sheet=dialect.sheet,
    )


def read_rows(
    model: Trained, path: Path | Sequence[Path], reading: Reading, labelled: bool | None = False
) -> Batch:
    """The whole file as one batch or, if that is too large, rows evenly spaced through it."""
    parts: list[Batch] = []
    step, most = 1, rows_that_fit(len(model.columns))
    for batch in batches(model, path, reading, labelled):
        parts.append(_every(step, -batch.start % step, batch))
        if sum(len(part.X) for part in parts) > most:
            parts, step = [_every(2, 0, _joined(parts))], 2 * step
    if step > 1:
        notice(f"The table is large, so one row in {step} was used.")
    return _joined(parts)


def _every(step: int, first: int, batch: Batch) -> Batch:
    rows = np.arange(first, len(batch.X), step)
    y, truth = (None if x is None else x[rows] for x in (batch.y, batch.truth))
    return Batch(batch.X[rows], y, truth, 0, batch.kept)


def _joined(parts: list[Batch]) -> Batch:
    X, y, truth, *_ = zip(*parts, strict=True)
    labels, truths = (None if x[0] is None else np.concatenate(x) for x in (y, truth))
    return Batch(pl.concat(X), labels, truths, 0, pl.DataFrame())


def _names(model: Trained, targets: list[str], table: Table) -> list[str]:
    """The table's names in the model's terms. If either has none, the number of columns decides."""
    features = [column.name for column in model.columns]
    trained = list(model.dialect.file_columns) or [*features, *targets]
    numbered = all(name == f"column_{j}" for j, name in enumerate(trained, 1))
    nameless = numbered or not model.dialect.named_columns
    if table.named and (not nameless or set(features) <= set(table.names)):
        return table.names
    orders = [trained, [name for name in trained if name not in targets], features]
    fitting = [order for order in orders if len(order) == len(table.names)]
    if not fitting:
        cause = "The model's table had" if table.named else "The file has"
        raise ValueError(
            f"{cause} no header, so columns are matched by position. There are "
            f"{len(table.names)}, but the model needs {len(orders[1])}, or {len(trained)} with the "
            f"target. The model reads {listed(features)}."
        )
    return fitting[0]


def _targets(
    targets: list[str], names: list[str], table: Table, inputs: list[str], needed: bool
) -> list[str]:
    spare = [pair for pair in zip(names, table.names, strict=True) if pair[1] not in inputs]
    try:
        return [spare[j][1] for j in locate(targets, [name for name, _ in spare])]
    except ValueError as error:
        if targets == ["target"] and len(spare) == 1 and needed:  # trained on an unnamed array
            notice(f"Took {spare[0][0]!r} as the target.")
            return [spare[0][1]]
        if needed:
            raise ValueError(f"{error} It is the target, which this command needs.") from None
        return []


class _Reader:
    """Reads columns as a model wants them, and counts the values that it has never seen."""

    def __init__(self, model: Trained, reading: Reading, notations: dict[str, Notation]) -> None:
        self.head, self.dialect, self.reading = model.head, model.dialect, reading
        self.notations, self.given = notations, reading.missing or []
        self.missing = [*model.dialect.missing, *self.given]
        self.unseen: Counter[str] = Counter()
        self.example: dict[str, str] = {}
        self.strange: list[str] = []

    def begin(self, file: Table) -> Numbers:
        notations = self.notations
        if file.separator != self.dialect.separator:  # another program wrote it, with its own marks
            notations = {
                name: x._replace(decimal="", thousands="") for name, x in notations.items()
            }
        self.numbers = Numbers(file.separator, self.reading.decimal, self.missing, notations)
        return self.numbers

    def column(self, frame: pl.DataFrame, name: str, column: Column) -> pl.Series:
        spelt = frame[name].dtype in (pl.String, pl.Categorical, pl.Enum)
        if column.kind == "number" or (column.kind == "boolean" and not spelt):
            values = self.numbers.read(frame, name)
            return values if column.kind == "number" else values != 0
        known = column.categories if column.kind == "category" else tuple(BOOLEANS)
        codes = self._codes(frame[name], known)
        if (unseen := codes == UNKNOWN).any():
            row, cell = frame.filter(unseen).select(ROW, name).row(0)
            if column.kind == "boolean":
                raise ValueError(
                    f"Column {name!r} holds true or false, but row {row} has {short(cell)!r}. "
                    f"Pass {setting('missing', short(cell))} if it marks a gap, or correct it."
                )
            self.unseen[name] += int(unseen.sum())
            self.example.setdefault(name, cell)
        codes = codes.set(codes < 0, None)
        if column.kind == "boolean":
            return pl.Series(list(BOOLEANS.values())).gather(codes)
        return pl.Series(known, dtype=pl.String).gather(codes)

    def target(self, frame: pl.DataFrame, names: list[str]) -> tuple[Array, Array]:
        if isinstance(self.head, Quantities):
            for name in names:
                if frame[name].dtype == pl.String:
                    holds_numbers(frame[name], self.numbers)  # which finds any unit
            values = pl.DataFrame([self.numbers.read(frame, name) for name in names]).to_numpy()
            return values[:, 0] if self.head.flat else values, values
        cells = frame[names[0]]
        truth = self._codes(cells, list(map(str, self.head.labels))).to_numpy()
        strange = cells.filter(truth == UNKNOWN).cast(pl.String).unique(maintain_order=True)
        self.strange = list(dict.fromkeys([*self.strange, *strange[:3]]))[:3]
        return np.array([*self.head.labels, None, None], object)[truth], truth

    def _codes(self, cells: pl.Series, known: Sequence[str]) -> pl.Series:
        """Each cell's index in `known`, or UNKNOWN, or UNLABELLED for a gap."""
        if cells.dtype.is_nested():
            raise ValueError(f"Column {cells.name!r} should hold single values, not {cells.dtype}.")
        texts = cells.cast(pl.String).fill_null("")
        found = texts.unique().to_list()
        codes = dict(zip(found, category_codes(known, found, self.missing), strict=True))
        codes |= dict.fromkeys(self.given, UNLABELLED)
        return texts.replace_strict(codes, return_dtype=pl.Int64)

    def tell(self) -> None:
        for name, count in self.unseen.most_common(_MOST_NOTICES):
            notice(
                f"{name!r} has {counted(count, 'value')} of unseen categories, such as "
                f"{short(self.example[name])!r}; each was read as a gap."
            )
        if rest := self.unseen.most_common()[_MOST_NOTICES:]:
            total = counted(sum(count for _, count in rest), "value")
            notice(f"So were {total} in {counted(len(rest), 'other column')}.")
        if self.strange and self.head.task != "novelty":
            notice(f"The model has no class for some labels, such as {listed(self.strange)}.")
