"""One pass over a training table, which gives each column its role, its type and its spellings."""

import re
from collections import Counter, defaultdict
from functools import partial
from itertools import islice
from typing import Any

import polars as pl

from pellucid.errors import setting
from pellucid.limits import MAX_CATEGORIES, MAX_CLASSES
from pellucid.tables.categories import behave_differently, gaps_among, usual_spellings
from pellucid.tables.kinds import Guess, guess_input, holds_numbers, is_quantity
from pellucid.tables.notation import BOOLEANS, FEW_TEXTS, FEWEST_NAMED, GAPS
from pellucid.tables.numbers import Numbers, is_number, marker_values
from pellucid.tables.options import Reading, Roles
from pellucid.tables.schema import GROUP as GROUP
from pellucid.tables.schema import Schema as Schema
from pellucid.tables.schema import labelled
from pellucid.tables.spool import Spool
from pellucid.tables.subjects import may_name_subjects, subject_columns
from pellucid.tables.table import ROW, Table, counted, listed, notice, short

_DTYPES: dict[str, Any] = {"number": pl.Float64, "boolean": pl.Boolean, "category": pl.String}
_NAMELESS = re.compile(r"column_\d+")
_STRAY = 0.1  # a nameless column with values in fewer rows than this is no part of the table
_COMPARED_BATCHES, _COMPARED_COLUMNS = 8, 50  # that show whether spellings behave differently


def survey(table: Table, reading: Reading, roles: Roles, has_target: bool) -> tuple[Schema, Spool]:
    surveyor = _Surveyor(table, reading, roles, has_target)
    for file in table.files:
        with file.naming_the_file():
            surveyor.read(file)
    if not surveyor.spool.parts:
        raise ValueError("The table is empty: it has a header, but no rows.")
    if not any(surveyor.spool.sizes):
        targets = listed(surveyor.targets)
        raise ValueError(
            f"No row has a value for the target {targets}; name another with `target`."
        )
    return surveyor.schema(), surveyor.spool


class _Surveyor:
    """A column gets its type from the first batch in which it has a value."""

    def __init__(self, table: Table, reading: Reading, roles: Roles, has_target: bool) -> None:
        self.table, self.roles, self.spool, self.has_target = table, roles, Spool(), has_target
        self.numbers = Numbers(table.separator, reading.decimal, reading.missing or ())
        self.targets = list(dict.fromkeys(self._found(roles.target, "`target`")))
        self.group = table.find(roles.group, "`group`") if roles.group else None
        self.ignored = {*self._found(roles.ignore, "`ignore`"), *filter(None, [self.group])}
        self.given = dict.fromkeys(self._found(roles.numeric, "`numeric`"), Guess("number"))
        for name in self._found(roles.categorical, "`categorical`"):
            self.given[name] = Guess("category")
        if clash := self.ignored.intersection(self.targets):
            raise ValueError(f"{clash.pop()!r} is the target, so it cannot be ignored or a group.")
        if len(self.targets) > 1 and roles.task == "classification":
            raise ValueError("Classification takes one `target`; several are for regression.")
        self.guesses: dict[str, Guess] = {}
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.gaps: set[str] = set()  # among text
        self.last_labels: list[str] = []  # of each batch
        self.rows = 0

    def _found(self, given: list[str] | None, option: str) -> list[str]:
        """A value that names no column may be a list, such as a,b."""
        whole = [[x] if x in self.table.names else x.split(",") for x in given or ()]
        return [self.table.find(name, option) for names in whole for name in names]

    def read(self, file: Table) -> None:
        """The model remembers the marks of the first file, and each other shows its own."""
        numbers = self.numbers
        if self.spool.parts:
            numbers = Numbers(file.separator, numbers.decimal, numbers.missing, units=numbers.units)
        for k, frame in enumerate(file.batches(numbers.plain)):
            if not k and numbers is not self.numbers:
                known = [name for name, guess in self.guesses.items() if guess.kind == "number"]
                numbers.learn(frame, known)
                frame = numbers.parse_plain(frame, known)
            self._add(frame, numbers)
        self.numbers.gaps |= numbers.gaps
        self.numbers.assumed |= numbers.assumed

    def _add(self, frame: pl.DataFrame, numbers: Numbers) -> None:
        """Numbers become floats, and all else text. Rows with a blank target go."""
        nulls = frame.null_count().row(0, named=True)
        filled = [x for x in self.table.names if nulls[x] < len(frame) and x not in self.ignored]
        if not self.spool.parts:
            self._assign_roles(frame, filled)
        self.rows += len(frame)
        if any(nulls[name] for name in self.targets):
            self.rows -= frame.select(pl.all_horizontal(pl.exclude(ROW).is_null()).sum()).item()
            frame = labelled(frame, self.targets)
        if len(frame) and (new := [name for name in filled if name not in self.guesses]):
            numbers.learn(frame, new)
            free = [x for x in new if x not in self.targets and x not in self.given]
            frame = numbers.parse_plain(frame, free)
            guesses = {name: self._guess(frame[name], numbers) for name in new}
            parsed = [x.values for x in guesses.values() if x.values is not None]
            frame = frame.with_columns(x for x in parsed if x.name not in numbers.plain)
            self.guesses |= {name: x._replace(values=None) for name, x in guesses.items()}
        used = [x for x in self.table.names if x not in self.ignored and self._kind(x) != "unused"]
        columns = [self._column(frame, name, numbers) for name in used]
        if self.group:
            spelt = frame[self.group].cast(pl.String)
            spelt = spelt if self.roles.match_case else spelt.str.to_lowercase()
            columns += [frame[self.group].cast(pl.String), spelt.hash().alias(GROUP)]
        if self.targets:
            self.last_labels += frame[self.targets[0]].tail(1).to_list()
        self.spool.add(pl.DataFrame(columns))

    def _assign_roles(self, frame: pl.DataFrame, filled: list[str]) -> None:
        """Set aside what is no input, and choose the target and the group if the user did not."""
        free = [name for name in filled if name not in self.given and name not in self.targets]
        for name in free:
            if name in self.table.index:
                self.guesses[name] = Guess("unused", "the file's labels for its rows")
            elif self.table.named and _NAMELESS.fullmatch(name) and _is_stray(frame[name]):
                self.guesses[name] = Guess("unused", "no name, and next to no values")
        if self.has_target and not self.targets:
            self.targets = [name for name in filled if name not in self.guesses][-1:]
            if not self.targets:
                raise ValueError("No column is left to be the target; name one with `target`.")
        subjects = subject_columns(
            frame[x] for x in free if may_name_subjects(x) and x not in self.targets
        )
        self.guesses |= dict.fromkeys(subjects, Guess("unused", "ids of subjects"))
        if subjects and not self.group:
            self.group = subjects[0]
            self.ignored.add(self.group)
            notice(
                f"{self.group!r} names a subject over several rows, so it is the group, and no "
                f"input. {setting('categorical', self.group)} makes it one."
            )

    def _kind(self, name: str) -> str:
        return self.guesses[name].kind if name in self.guesses else "number"

    def _guess(self, cells: pl.Series, numbers: Numbers) -> Guess:
        name, given = cells.name, self.given.get(cells.name)
        if name in self.targets:
            if cells.dtype.is_nested():
                raise ValueError(f"The target {name!r} holds lists or records, not single values.")
            if self.roles.task or len(self.targets) > 1:
                given = Guess("category" if self.roles.task == "classification" else "number")
            given = given or Guess("number" if is_quantity(cells, numbers) else "category")
        if given == Guess("number") and cells.dtype == pl.String:
            holds_numbers(cells, numbers)  # which finds any unit
        return given or guess_input(cells, numbers, first=name == self.table.names[0])

    def _column(self, frame: pl.DataFrame, name: str, numbers: Numbers) -> pl.Series:
        if name not in self.guesses:
            return pl.Series(name).extend_constant(None, len(frame))
        if self._kind(name) == "number":
            other = ("task", "classification") if name in self.targets else ("categorical", name)
            return numbers.read(frame, name, setting(*other))
        cells, counts = frame[name].cast(pl.String), self.counts[name]
        counts.update(dict(cells.drop_nulls().alias("").value_counts().iter_rows()))
        if len(counts) > MAX_CATEGORIES:
            raise ValueError(
                f"Column {name!r} has more distinct values than the limit of {MAX_CATEGORIES:,}. "
                f"Pass {setting('ignore', name)} if it is an id, or {setting('numeric', name)} if "
                "it is a number."
            )
        return cells

    def schema(self) -> Schema:
        features, numbers, table = self._features(), self.numbers, self.table
        dtypes = {name: _DTYPES[self._kind(name)] for name in (*features, *self.targets)}
        meanings: dict[str, dict[str, Any]] = {}
        rare: list[str] = []
        for name in self.counts:
            meanings[name] = spellings = self._spellings(name, features)
            if name in self.targets:
                meanings[name], dtypes[name] = self._labels(name, spellings)
            elif dtypes[name] == pl.Boolean and all(x.lower() in BOOLEANS for x in spellings):
                meanings[name] = {x: BOOLEANS[x.lower()] for x in spellings}
            else:
                rows = Counter[str]()
                for cell, category in spellings.items():
                    rows[category] += self.counts[name][cell]
                dtypes[name] = _text_type(sorted(rows))
                rare += [name] if min(rows.values(), default=FEWEST_NAMED) < FEWEST_NAMED else []
        if rare:
            notice(
                f"In {listed(rare)}, categories of fewer than {FEWEST_NAMED} rows count as gaps."
            )
        numeric = [name for name, dtype in dtypes.items() if dtype == pl.Float64]
        numbers.say_assumed(numeric)
        return Schema(
            names=table.names,
            features=features,
            targets=self.targets,
            task="regression" if set(self.targets) <= set(numeric) else "classification",
            rows=self.rows,
            dtypes=dtypes,
            meanings={name: found or {"": None} for name, found in meanings.items()},
            group=self.group,
            declared=frozenset(self.given),
            notations={name: numbers.notation(name) for name in numeric},
            missing=tuple(sorted({*numbers.missing, *self.gaps.difference(GAPS)})),
            markers=tuple(sorted(set(marker_values(numbers.missing, numbers.decimal)))),
            separator=table.separator,
            encoding=table.encoding,
            sheet=table.sheet,
        )

    def _features(self) -> list[str]:
        inputs = [n for n in self.table.names if n not in self.ignored and n not in self.targets]
        unused: defaultdict[str, list[str]] = defaultdict(list)
        for name in inputs:
            if name not in self.guesses and name not in self.given:
                unused["no values"].append(name)
            elif self._kind(name) == "unused":
                unused[self.guesses[name].reason].append(name)
        for reason, names in unused.items():
            notice(
                f"Left out {listed(names)}: {reason}. `numeric` or `categorical` keeps a column."
            )
        gone = {name for names in unused.values() for name in names}
        if len(gone) == len(inputs):
            remedy = "`numeric` or `categorical` keeps one that was left out."
            beside = f", beside the target {self.targets[0]!r}" if self.targets else ""
            raise ValueError(
                f"The table has no column to learn from{beside}. "
                + (remedy if gone else "`separator` cuts the cells differently.")
            )
        return [name for name in inputs if name not in gone]

    def _spellings(self, name: str, features: list[str]) -> dict[str, str]:
        """Each cell's usual spelling. Gaps have none."""
        counts = self.counts[name]
        among_numbers = {word for other, word in self.numbers.gaps if self._kind(other) == "number"}
        gaps = gaps_among(name, counts, self.numbers.missing, among_numbers)
        self.gaps |= gaps
        others = features[:_COMPARED_COLUMNS] if name in self.targets else self.targets
        kept = {cell: count for cell, count in counts.items() if cell not in gaps}
        spellings = usual_spellings(kept, partial(self._case_matters, name, others))
        first: dict[str, str] = {}
        merged = [(x, first[y]) for x, y in spellings.items() if first.setdefault(y, x) != x]
        if merged and self._kind(name) != "boolean":
            rare, usual = map(short, merged[0])
            more = f", and so for {counted(len(merged) - 1, 'more spelling')}" if merged[1:] else ""
            notice(f"In {name!r}, read {rare!r} as {usual!r}{more}. `match_case` keeps case apart.")
        return spellings

    def _case_matters(self, name: str, others: list[str], texts: list[str]) -> bool:
        if self.roles.match_case is not None or self._kind(name) == "boolean" or not others:
            return bool(self.roles.match_case)
        parts = (x[[name, *others]] for x in islice(self.spool, _COMPARED_BATCHES))
        rows = pl.concat(parts, how="vertical_relaxed").filter(pl.col(name).is_in(texts))
        if not behave_differently(rows[name], rows[others]):
            return False
        if name in self.targets:
            raise ValueError(
                f"The labels {listed(texts)} are spelt much alike, yet their rows differ. Pass "
                "`match_case=True` if they are separate classes, or `match_case=False` if not."
            )
        notice(f"In {name!r}, kept {listed(texts)} apart, since they behave differently.")
        return True

    def _labels(self, name: str, spellings: dict[str, str]) -> tuple[dict[str, Any], Any]:
        """What the target's cells stand for, now that all of them are known, and its type."""
        counts, last = self.counts[name], str(self.last_labels[-1]) if self.last_labels else ""
        longer = [label for label in spellings if label.startswith(last) and counts[label] > 2]
        if counts[last] == 1 and last in spellings and longer and not is_number(last):
            notice(
                f"Left out the last row, since its {last!r} seems to be {longer[0]!r} cut short."
            )
            self.rows -= 1
            del spellings[last]
        labels = set(spellings.values())
        if not self.roles.task and name not in self.given and all(map(is_number, labels)):
            # A file sorted by its target shows only a few values in its first rows.
            cells = pl.DataFrame({name: [*spellings] * 2}, {name: pl.String}).with_row_index(ROW)
            if len(labels) > 20 and is_quantity(cells[name], self.numbers):
                values = self.numbers.read(cells, name)
                return dict(zip(cells[name], values, strict=True)), pl.Float64
        own = len(labels) > 20 and len(labels) > 0.9 * counts.total() and not self.roles.task
        if len(labels) > MAX_CLASSES or own:
            limit = "nearly one a row" if own else f"the limit is {MAX_CLASSES:,}"
            raise ValueError(
                f"The target {name!r} has {len(labels):,} classes; {limit}. Name another column "
                "with `target`, or pass `task='regression'` if it is a quantity."
            )
        if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in labels):
            return {cell: int(label) for cell, label in spellings.items()}, pl.Int64
        if labels <= BOOLEANS.keys():
            return {cell: BOOLEANS[label] for cell, label in spellings.items()}, pl.Boolean
        return spellings, pl.String


def _is_stray(cells: pl.Series) -> bool:
    values = cells.str.contains(r"\w").sum() if cells.dtype == pl.String else cells.count()
    return values < _STRAY * len(cells)


def _text_type(categories: list[str]) -> Any:
    """An estimator takes many distinct texts for numbers if they look so, but never an Enum."""
    numeric = len(categories) > FEW_TEXTS and any(re.match(r"\W*\d", text) for text in categories)
    return pl.Enum(categories) if numeric else pl.String
