"""The `Model`: what every learner makes, and all that prediction, reports and exports read."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import field, structs

from pellucid.kernels import forward
from pellucid.kernels.program import Words
from pellucid.kernels.threads import in_threads
from pellucid.network import file
from pellucid.network.compile import compile_network
from pellucid.network.graph import Network
from pellucid.network.guard import STATUSES, Guard
from pellucid.network.heads import Classes, Quantities, Task
from pellucid.network.layers import Array, Dense, Layer, Part, require
from pellucid.network.literal import expand
from pellucid.network.novelty import Novelty
from pellucid.network.packed import network_bytes
from pellucid.network.partitions import by_partition
from pellucid.network.record import Record
from pellucid.network.schema import cells, match
from pellucid.network.schema.column import Column, ColumnSummary, Dialect
from pellucid.network.signals.stage import Signals
from pellucid.network.signals.windows import is_windows

_FEW_ROWS = 64  # that are answered at once, however wide
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


class EarlierHash(Part, frozen=True):
    """The hash under which a version 1 file was signed. It stands while the digest is `digest`."""

    hash: str
    digest: str


class Model(Part, frozen=True, dict=True):
    """A trained network with its columns and labels. It takes raw values.

    `X` is a NumPy array or a list of rows, read by position, or a data frame, read by column name.
    `n_jobs` is a number of threads; by default, large tables use every core.

    Examples
    --------
    >>> model = pellucid.load("pump.json")  # doctest: +SKIP
    >>> model.predict(X), model.status(X)  # doctest: +SKIP
    """

    columns: tuple[Column, ...]
    head: Classes | Quantities | Novelty
    network: Network
    guard: Guard | None = None
    summaries: tuple[ColumnSummary, ...] = ()  # integer exports choose their scales by these
    dialect: Dialect = Dialect()
    signals: Signals | None = None  # turns windows of samples into the columns
    unexpanded: Network | None = None  # if `expand` made this model, the network that it began with
    earlier_hash: EarlierHash | None = None
    record: Record = field(default_factory=Record)

    def __post_init__(self) -> None:
        require(len(set(self.features)) == len(self.columns), "column names must differ")
        require(self.network.widths[-1] == self.head.width, "need one output a class or target")
        self.network.check_columns(self.columns)
        require(len(self.summaries) in (0, len(self.columns)), "need one summary a column")
        if self.signals:
            require(len(self.signals.features) == len(self.columns), "need one column a feature")
        if self.guard:
            self.guard.familiarity.check_columns(self.columns)
        if self.unexpanded:
            self.unexpanded.check_columns(self.columns)

    def __repr__(self) -> str:
        shape = "-".join(map(str, self.network.widths))
        return f"<Model {self.hash}: {self.task}, {shape}, {self.size_bytes:,} bytes>"

    @property
    def task(self) -> Task:
        return self.head.task

    @property
    def features(self) -> list[str]:
        """The names of the input columns, in training order."""
        return [column.name for column in self.columns]

    @property
    def unused_features(self) -> list[str]:
        """The columns that no answer depends on. The status may still read them."""
        used = set(self.network.used_columns)
        return [name for j, name in enumerate(self.features) if j not in used]

    @property
    def classes(self) -> Classes:
        if not isinstance(self.head, Classes):
            raise ValueError("A regression model has no classes or probabilities; use predict.")
        return self.head

    @property
    def classes_(self) -> Array:
        return self.classes.array.copy()

    @cached_property
    def size_bytes(self) -> int:
        """The constant data that the float C export needs to give an answer."""
        return network_bytes(self.network) + (self.signals.size_bytes if self.signals else 0)

    @cached_property
    def status_bytes(self) -> int:
        """The further constant data that it needs to give a status."""
        return network_bytes(self.guard.familiarity) if self.guard else 0

    @cached_property
    def watch(self) -> Guard:
        """The guard or, for a novelty model, its own network as one."""
        if isinstance(self.head, Novelty):
            return self.head.guard(self.network)
        if self.guard is None:
            raise ValueError("This model has no status thresholds; fit it with a false_alarm_rate.")
        return self.guard

    @cached_property
    def hash(self) -> str:
        """Twelve hex digits that change with anything that affects an answer, status or export."""
        earlier = self.earlier_hash
        return earlier.hash if earlier and earlier.digest == self.digest else self.digest[:12]

    @cached_property
    def digest(self) -> str:
        """The whole SHA-256 of the model's behaviour."""
        return file.digest(self._behaviour())

    def _behaviour(self) -> dict[str, Any]:
        plain = file.canonical(structs.replace(self, earlier_hash=None, record=Record()))
        return {name: part for name, part in plain.items() if name != "record"}

    @by_partition
    def predict(self, X: Any, n_jobs: int | None = None) -> Array:
        """Each row's label, or its target values."""
        head = self.head
        if isinstance(head, Quantities):
            return head.decode(self.scores(X, n_jobs))
        labels = head.array
        if self._is_lone_row(X):
            k = forward.row_entry(X.dtype)(self._program, X, forward.WINNERS, forward.NOWHERE)
            if k != forward.REFUSED:
                return labels[k : k + 1].copy()

        def fill(rows: Array, start: int, out: Array) -> None:
            winners = np.empty(len(rows), np.intp)
            self._run(self._program, rows, start, forward.WINNERS, winners)
            labels.take(winners, None, out, "clip")

        return self._by_blocks(X, (), labels.dtype, fill, n_jobs)

    @by_partition
    def predict_proba(self, X: Any, n_jobs: int | None = None) -> Array:
        """(n, classes), in the order of `classes_`."""
        return self._outputs(self._calibrated_program, forward.PROBABILITIES, X, n_jobs)

    @by_partition
    def decision_function(self, X: Any, n_jobs: int | None = None) -> Array:
        """`scores`; or, with two classes, the second's lead (n,)."""
        scores = self.scores(X, n_jobs)
        return scores[:, 1] - scores[:, 0] if self.classes.width == 2 else scores

    @by_partition
    def scores(self, X: Any, n_jobs: int | None = None) -> Array:
        """The network's own outputs, (n, classes or targets)."""
        return self._outputs(self._program, forward.SCORES, X, n_jobs)

    @by_partition
    def status(self, X: Any, n_jobs: int | None = None) -> Array:
        """Each row's status: "ok", "unsure" (a narrow margin) or "unfamiliar" (unlike training)."""
        guard, names = self.watch, np.array(STATUSES, object)

        def fill(rows: Array, start: int, out: Array) -> None:
            values = self._shift(rows, start)
            out[:] = names[guard.statuses(values, self.network.outputs(values))]

        return self._by_blocks(X, (), names.dtype, fill, n_jobs)

    @by_partition
    def novelty(self, X: Any, n_jobs: int | None = None) -> Array:
        """How unlike the training rows each row is, as a number to trend. Past 1 is unfamiliar."""
        guard = self.watch

        def fill(rows: Array, start: int, out: Array) -> None:
            values = self._shift(rows, start)
            familiarities = guard.familiarities(values, self.network.outputs(values))
            out[:] = familiarities / guard.least_familiarity

        return self._by_blocks(X, (), np.float64, fill, n_jobs)

    @by_partition
    def predict_interval(self, X: Any, level: float = 0.9, n_jobs: int | None = None) -> Array:
        """The lower and upper ends of a range that holds the true quantity with chance `level`.

        The shape is (n, 2), or (n, targets, 2) if `y` had columns.
        """
        head = self.head
        if not isinstance(head, Quantities):
            raise ValueError(f"Only a quantity has an interval, and this is a {self.task} model.")

        def fill(rows: Array, start: int, out: Array) -> None:
            values = self._shift(rows, start)
            out[:] = head.interval(values, self.network.outputs(values), level)

        return self._by_blocks(X, (2,) if head.flat else (head.width, 2), np.float64, fill, n_jobs)

    def values(self, X: Any) -> Array:
        """The table as `network` reads it: float32 (n, columns). See `network.coding`."""

        def fill(rows: Array, start: int, out: Array) -> None:
            out[:] = self._shift(rows, start)

        return self._by_blocks(X, (len(self.columns),), np.float32, fill, None)

    def expand(self) -> Model:
        """The same prototype classifier, built of the paper's two-input neurons."""
        head = structs.replace(self.classes, sharpness=60.0, correction=())  # outputs are 0 or 1
        literal = expand(self.network)
        return structs.replace(
            self, head=head, network=literal, guard=None, unexpanded=self.network
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. A failure leaves any earlier file whole."""
        for label in self.head.labels if isinstance(self.head, Classes) else ():
            if type(label) not in (str, int, float, bool):
                raise ValueError(f"A model file cannot hold the label {label!r}; use text for it.")
        rest = {"earlier_hash": file.canonical(self.earlier_hash), "record": self.record}
        file.write(self._behaviour() | {k: v for k, v in rest.items() if v}, self.hash, path)

    def _compiled(self, *more: Layer) -> Words:
        shifts = np.array([(column.offset, column.scale) for column in self.columns], float)
        return compile_network(shifts, self.network.inputs, (*self.network.layers, *more))

    @cached_property
    def _program(self) -> Words:
        return self._compiled()

    @cached_property
    def _calibrated_program(self) -> Words:
        head = self.classes
        correction = np.array(head.correction or [0.0] * head.width)
        return self._compiled(Dense(head.sharpness * np.eye(head.width), correction))

    def _shift(self, rows: Array, start: int) -> Array:
        match.refuse_infinities(self.columns, rows, start)
        return match.shift(self.columns, rows)

    def _run(self, program: Words, rows: Array, start: int, answer: int, out: Array) -> None:
        if forward.run(program, rows, answer, out):
            match.refuse_infinities(self.columns, rows, start)

    def _outputs(self, program: Words, answer: int, X: Any, n_jobs: int | None) -> Array:
        if self._is_lone_row(X):
            out = np.empty((1, self.head.width))
            if forward.row_entry(X.dtype)(program, X, answer, out) != forward.REFUSED:
                return out

        def fill(rows: Array, start: int, out: Array) -> None:
            self._run(program, rows, start, answer, out)

        return self._by_blocks(X, (self.head.width,), np.float64, fill, n_jobs)

    def _is_lone_row(self, X: Any) -> bool:
        return type(X) is np.ndarray and X.shape == self._row_shape and X.dtype in _FLOATS

    @cached_property
    def _row_shape(self) -> tuple[int, int] | None:
        return (1, len(self.columns)) if self._all_numbers else None

    @cached_property
    def _all_numbers(self) -> bool:
        return all(column.kind != "category" and not column.markers for column in self.columns)

    def _by_blocks(
        self,
        X: Any,
        shape: tuple[int, ...],
        dtype: Any,
        fill: Callable[[Array, int, Array], None],
        n_jobs: int | None,
    ) -> Array:
        """Fill an output a block of rows at a time, so that memory does not grow with the table."""
        if self.signals and is_windows(X):
            X = self.signals.table(X, n_jobs)
        table = X if type(X) is np.ndarray and X.ndim == 2 else cells.as_table(X)
        n_rows = len(table)
        out = np.empty((n_rows, *shape), dtype)
        direct = self._all_numbers and type(table) is np.ndarray and table.dtype in _FLOATS
        if direct:
            match.check_width(table.shape[1], len(self.columns))
            if n_rows <= _FEW_ROWS:
                fill(table, 0, out)
                return out
        else:
            source = cells.Cells(cells.as_table(table) if table is X else table)
            places = match.matched(source, self.columns, self.dialect.named_columns)

        def block(rows: slice) -> None:
            raw = (
                table[rows]
                if direct
                else match.read_rows(self.columns, source, places, rows, self.dialect.missing)
            )
            fill(raw, rows.start, out[rows])

        in_threads(block, match.row_blocks(n_rows, len(self.columns)), n_jobs)
        return out


def as_model(given: Any) -> Model:
    """A `Model` as it is, or that of a fitted estimator."""
    if isinstance(given, Model):
        return given
    if not hasattr(given, "model_"):
        raise TypeError(f"Expected a Model or a fitted Pellucid estimator, not {given!r}.")
    return as_model(given.model_)
