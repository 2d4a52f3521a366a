"""One pass over a training table, which gives each column its role, its type and its spellings."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import polars as pl

from pellucid.limits import MAX_CATEGORIES, MAX_CLASSES
from pellucid.tables.kinds import BOOLEANS, Guess, guess_input, is_quantity
from pellucid.tables.numbers import GAPS, NUMBER_GAPS, Numbers, is_number
from pellucid.tables.options import Reading, Roles, Task
from pellucid.tables.spelling import unify
from pellucid.tables.spool import Spool
from pellucid.tables.table import ROW, Table, counted, listed, notice, short

GROUP = " group"  # a column with a hash of each row's group

_DTYPES: dict[str, Any] = {"number": pl.Float64, "boolean": pl.Boolean, "category": pl.String}


@dataclass(frozen=True)
class Schema:
    """How to finish a spooled batch. `meanings` maps the cells of each text column to values."""

    names: list[str]  # all of the file's
    features: list[str]
    targets: list[str]
    task: Task
    rows: int  # with a label or without
    dtypes: dict[str, Any]
    meanings: dict[str, dict[str, Any]]

    def finish(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The labelled rows, with the features, the targets and perhaps GROUP."""
        stored = frame.schema
        changes = [
            pl.lit(self._value(frame[name]))
            for name, dtype in self.dtypes.items()
            if name in self.meanings or stored[name] != dtype
        ]
        kept = [*self.dtypes, *{GROUP}.intersection(stored)]
        frame = frame.with_columns(changes)[kept]
        return _labelled(frame, self.targets)

    def _value(self, cells: pl.Series) -> pl.Series:
        dtype = self.dtypes[cells.name]
        if not (meanings := self.meanings.get(cells.name)):
            return cells.cast(dtype)
        return cells.cast(pl.String).replace_strict(meanings, default=None, return_dtype=dtype)


def _labelled(frame: pl.DataFrame, targets: list[str]) -> pl.DataFrame:
    return frame.filter(*(frame[name].is_not_null() for name in targets))


def survey(table: Table, reading: Reading, roles: Roles) -> tuple[Schema, Spool]:
    spool, surveyor = Spool(), _Surveyor(table, reading, roles)
    for frame in table.batches(surveyor.numbers.plain):
        spool.add(surveyor.typed(frame))
    if not spool.parts:
        raise ValueError("The table is empty: it has a header, but no rows.")
    return surveyor.schema(), spool


class _Surveyor:
    """A column gets its type from the first batch in which it has a value."""

    def __init__(self, table: Table, reading: Reading, roles: Roles) -> None:
        self.table, self.reading, self.roles = table, reading, roles
        self.numbers = Numbers(table, reading)
        self.targets = list(dict.fromkeys(self._found(roles.target, "--target")))
        self.group = table.find(roles.group, "--group") if roles.group else None
        self.ignored = {*self._found(roles.ignore, "--ignore"), *filter(None, [self.group])}
        self.given = dict.fromkeys(self._found(roles.numeric, "--numeric"), Guess("number"))
        for name in self._found(roles.categorical, "--categorical"):
            self.given[name] = Guess("category")
        if clash := self.ignored.intersection(self.targets):
            raise ValueError(f"{clash.pop()!r} is the target, so it cannot be ignored or a group.")
        if len(self.targets) > 1 and roles.task == "classification":
            raise ValueError("Classification takes one --target; several are for regression.")
        self.guesses: dict[str, Guess] = {}
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.rows = 0

    def _found(self, given: list[str] | None, option: str) -> list[str]:
        """A value that names no column may be a list, such as a,b."""
        whole = [[x] if x in self.table.names else x.split(",") for x in given or ()]
        return [self.table.find(name, option) for names in whole for name in names]

    def typed(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Numbers become floats, and all else text. Rows with a blank target go."""
        nulls = frame.null_count().row(0, named=True)
        filled = [name for name in self.table.names if nulls[name] < len(frame)]
        names = [name for name in self.table.names if name not in self.ignored]
        self.targets = self.targets or [name for name in filled if name not in self.ignored][-1:]
        if not self.targets:
            raise ValueError("No column is left to be the target; name one with --target.")
        self.rows += len(frame)
        if any(nulls[name] for name in self.targets):
            self.rows -= frame.select(pl.all_horizontal(pl.exclude(ROW).is_null()).sum()).item()
            frame = _labelled(frame, self.targets)
        if new := [
            name for name in filled if name not in self.guesses and name not in self.ignored
        ]:
            self.numbers.learn(frame, new)
            free = [x for x in new if x not in self.targets and x not in self.given]
            frame = self.numbers.parse_plain(frame, free)
            self.guesses |= {name: self._guess(frame, name) for name in new if len(frame)}
        columns = [self._column(frame, name) for name in names if self._kind(name) != "unused"]
        if self.group:
            spelt = frame[self.group].cast(pl.String)
            spelt = spelt if self.roles.match_case else spelt.str.to_lowercase()
            columns.append(spelt.hash().alias(GROUP))
        return pl.DataFrame(columns)

    def _kind(self, name: str) -> str:
        return self.guesses[name].kind if name in self.guesses else "number"

    def _guess(self, frame: pl.DataFrame, name: str) -> Guess:
        if name not in self.targets:
            return self.given.get(name) or guess_input(frame, name, self.numbers)
        if frame[name].dtype.is_nested():
            raise ValueError(f"The target {name!r} holds lists or records, not single values.")
        if self.roles.task or len(self.targets) > 1:
            return Guess("category" if self.roles.task == "classification" else "number")
        if name in self.given:
            return self.given[name]
        return Guess("number" if is_quantity(frame, name, self.numbers) else "category")

    def _column(self, frame: pl.DataFrame, name: str) -> pl.Series:
        if name not in self.guesses:
            return pl.Series(name).extend_constant(None, len(frame))
        if self._kind(name) == "number":
            other = "--task classification" if name in self.targets else f"--categorical {name!r}"
            return self.numbers.read(frame, name, f", or {other}")
        cells, counts = frame[name].cast(pl.String), self.counts[name]
        counts.update(dict(cells.drop_nulls().alias("").value_counts().iter_rows()))
        if len(counts) > MAX_CATEGORIES:
            raise ValueError(
                f"Column {name!r} has more distinct values than the limit of {MAX_CATEGORIES:,}. "
                f"Pass --ignore {name!r} if it is an id, or --numeric {name!r} if it is a number."
            )
        return cells

    def schema(self) -> Schema:
        inputs = [n for n in self.table.names if n not in self.ignored and n not in self.targets]
        features = self._features(inputs)
        dtypes = {name: _DTYPES[self._kind(name)] for name in (*features, *self.targets)}
        meanings: dict[str, dict[str, Any]] = {}
        for name in self.counts:
            meanings[name] = self._spellings(name)
            if dtypes[name] == pl.Boolean:
                meanings[name] = {x: BOOLEANS.get(x.lower()) for x in meanings[name]}
                if None in meanings[name].values():
                    meanings[name], dtypes[name] = self._spellings(name), pl.String
        if (target := self.targets[0]) in meanings:
            meanings[target], dtypes[target] = self._labels(target, meanings[target])
        meanings = {name: found or {"": None} for name, found in meanings.items()}
        task: Task = "regression" if dtypes[target] == pl.Float64 else "classification"
        self.numbers.say_assumed()
        return Schema(self.table.names, features, self.targets, task, self.rows, dtypes, meanings)

    def _features(self, inputs: list[str]) -> list[str]:
        unused: defaultdict[str, list[str]] = defaultdict(list)
        for name in inputs:
            if name not in self.guesses and re.fullmatch(r"column_\d+", name):
                unused["neither name nor values"].append(name)
            elif self._kind(name) == "unused":
                unused[self.guesses[name].reason].append(name)
        for reason, names in unused.items():
            notice(
                f"Left out {listed(names)}: {reason}. --numeric or --categorical keeps a column."
            )
        gone = {name for names in unused.values() for name in names}
        if len(gone) == len(inputs):
            raise ValueError(
                f"The table has no column to learn from, beside the target {self.targets[0]!r}. "
                "--numeric or --categorical keeps one that was left out, and --separator cuts the "
                "cells differently."
            )
        return [name for name in inputs if name not in gone]

    def _spellings(self, name: str) -> dict[str, str]:
        """Each cell's usual spelling. Gaps have none."""
        counts = self.counts[name]
        gaps = set(self.reading.missing or GAPS)
        rest = [x for x in counts if x.lower() not in NUMBER_GAPS]
        if not self.reading.missing and rest:
            if all(is_number(x) or x.lower() in BOOLEANS for x in rest) and len(rest) > 1:
                gaps |= counts.keys() - rest
            elif not all(len(x) == 2 and x.isupper() for x in rest):  # as in EU, AS and NA
                shared = counts.keys() & self.numbers.gaps & {"NA", "N/A", "NaN", "nan", "NULL"}
                for gap in sorted(shared):
                    notice(
                        f"Read {gap!r} in {name!r} as a gap, as it is among the numbers. "
                        "--missing '?' keeps it."
                    )
                gaps |= shared
        spellings = unify({x: n for x, n in counts.items() if x not in gaps}, self.roles.match_case)
        first: dict[str, str] = {}
        merged = [(x, first[y]) for x, y in spellings.items() if first.setdefault(y, x) != x]
        if merged and self._kind(name) != "boolean":
            rare, usual = map(short, merged[0])
            more = f", and so for {counted(len(merged) - 1, 'more spelling')}" * (len(merged) > 1)
            notice(f"In {name!r}, read {rare!r} as {usual!r}{more}. --match-case keeps case apart.")
        return spellings

    def _labels(self, name: str, spellings: dict[str, str]) -> tuple[dict[str, Any], Any]:
        """What the target's cells stand for, now that all of them are known, and its type."""
        labels, counts = set(spellings.values()), self.counts[name]
        if not self.roles.task and name not in self.given and all(map(is_number, labels)):
            # A file sorted by its target shows only a few values in its first rows.
            cells = pl.DataFrame({name: [*spellings] * 2}, {name: pl.String}).with_row_index(ROW)
            if len(labels) > 20 and is_quantity(cells, name, self.numbers):
                values = self.numbers.read(cells, name)
                return dict(zip(cells[name], values, strict=True)), pl.Float64
        own = len(labels) > 20 and len(labels) > 0.9 * counts.total() and not self.roles.task
        if len(labels) > MAX_CLASSES or own:
            limit = "nearly one a row" if own else f"the limit is {MAX_CLASSES:,}"
            raise ValueError(
                f"The target {name!r} has {len(labels):,} classes; {limit}. Name another column "
                "with --target, or pass --task regression if it is a quantity."
            )
        if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in labels):
            return {cell: int(label) for cell, label in spellings.items()}, pl.Int64
        if labels <= BOOLEANS.keys():
            return {cell: BOOLEANS[label] for cell, label in spellings.items()}, pl.Boolean
        return spellings, pl.String
