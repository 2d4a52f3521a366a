"""An account of each row's answer, as plain data and in words."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from pellucid.explain.attribution import Explainer, Reasons
from pellucid.explain.flips import MOST_CHANGES, FlipSearch
from pellucid.explain.outliers import blame_values
from pellucid.explain.scorecard import best_cards, recorded_cards
from pellucid.explain.wording import class_text, healthy_values, number, shown
from pellucid.network.cards import added_points, is_scorecard
from pellucid.network.guard import STATUSES
from pellucid.network.heads import Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.novelty import Novelty
from pellucid.text import aligned, counted, plain

Entry = dict[str, Any]

_CELLS = 2**16  # explained at a time
_FIELDS = ("prediction", "probability", "cluster", "rival", "rival_cluster", "margin", "baseline")
_MOST_BLAMED = 10  # columns, in an entry
_PLACE = ("recording", "start", "end")  # of a window
_METHODS = {
    "exact": "The parts are exact: they split the margin between the two clusters.",
    "DeepLIFT": "The parts are DeepLIFT's; other methods would split the sum differently.",
}


class RowExplainer:
    """Explains a table that comes in parts. `flip` adds a change that gives another answer."""

    def __init__(self, model: Model, target: int | str | None = None, flip: bool = False) -> None:
        self.model = model
        self.search = FlipSearch(model) if flip else None
        self.explainer = Explainer(model, target)
        self.cards = recorded_cards(model) if is_scorecard(model.network) else None

    def chosen(
        self, tables: Iterable[pl.DataFrame], rows: Iterable[int] = ()
    ) -> Iterator[tuple[list[int], pl.DataFrame]]:
        """The wanted rows, or all, a block at a time. They are numbered from 1."""
        wanted, end, step = sorted(set(rows)), 0, max(1, _CELLS // len(self.model.columns))
        for table in tables:
            own = range(end + 1, end + len(table) + 1)
            end += len(table)
            numbers = [n for n in wanted if n in own] if wanted else list(own)
            X = table[[n - own.start for n in numbers]] if wanted and numbers else table
            for start in range(0, len(numbers), step):
                yield numbers[start : start + step], X[start : start + step]
            if wanted and end >= wanted[-1]:
                return
        if wanted:
            raise ValueError(f"There is no row {wanted[-1]:,}: the table has {end:,}.")

    def entries(self, numbers: list[int], X: pl.DataFrame) -> list[Entry]:
        """One dictionary a row, ready for JSON."""
        values, names = self.model.values(X.select(self.model.features)), self.model.features
        found = self.explainer.reasons(values)
        fields: dict[str, list[Any]] = {"row": numbers}
        if self.model.signals:
            fields |= {name: X[name].to_list() for name in _PLACE if name in X.columns}
        for name in _FIELDS:
            if (array := getattr(found, name)) is not None:
                fields[name] = array.tolist()
        parts = (found.contributions + 0.0).tolist()  # adding zero drops the sign of -0.0
        fields["contributions"] = [dict(zip(names, row, strict=True)) for row in parts]
        fields["method"] = [found.method] * len(numbers)
        fields |= self._worked_cards(values, found) | self._statuses(values)
        if self.search:
            fields["counterfactual"] = [_flip_entry(self.search, row) for row in values]
        return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]

    def _worked_cards(self, values: Array, found: Reasons) -> dict[str, list[Any]]:
        """For each row, the card that wins and its rival, each with the lines that applied."""
        if (cards := self.cards) is None:
            return {}
        added = [x.tolist() for x in added_points(self.model, cards.sheet, values)]

        def worked(i: int, k: int) -> Entry:
            card = cards.sheet.cards[k]
            lines = [
                {"column": line.column, "text": readable.text, "points": float(f"{part:.6g}")}
                for line, readable, part in zip(
                    card.lines, cards.cards[k].lines, added[k][i], strict=True
                )
                if part
            ]
            heading = {"card": k + 1, "answer": card.answer, "start": card.points}
            return heading | {
                "lines": lines,
                "total": float(f"{card.points + sum(added[k][i]):.7g}"),
            }

        if found.cluster is not None and found.rival_cluster is not None:
            sides = [found.cluster.tolist(), found.rival_cluster.tolist()]
        else:  # a quantity may also be held at zero by a blank card
            sides = [
                best_cards(self.model, cards.sheet, values)[0][:, self.explainer.target].tolist()
            ]
        return {"cards": [[worked(i, side[i]) for side in sides] for i in range(len(values))]}

    def _statuses(self, values: Array) -> dict[str, list[Any]]:
        model = self.model
        if model.guard is None and not isinstance(model.head, Novelty):
            return {}
        found = blame_values(model, values)
        status = np.array(STATUSES)[model.watch.statuses(values, model.network.outputs(values))]
        every = isinstance(model.head, Novelty)
        blamed = [
            found.most_to_blame(i, _MOST_BLAMED) if every or odd else {}
            for i, odd in enumerate((status == "unfamiliar").tolist())
        ]
        fields = {"novelty": found.novelty.tolist(), "blame": blamed}
        if every:
            return fields
        oddest = [next(iter(columns), None) for columns in blamed]
        return {"status": status.tolist(), "most_unusual": oddest} | fields

    @property
    def legend(self) -> str:
        """How to read the `texts`."""
        head, method = self.model.head, _METHODS[self.explainer.method]
        if isinstance(head, Novelty):
            return (
                "Novelty is the distance from healthy rows, and past 1 is an alarm. Each column is "
                "listed\nwith the most that a change of it alone could cut the novelty."
            )
        if self.cards:
            lines = [f"{self.cards.instructions}\nOnly the lines that applied are listed."]
        elif isinstance(head, Classes):
            lines = [
                "The margin is the answer's lead over its rival. It starts from that of a typical "
                "row, and\neach column's part speaks for the answer (+) or against it (-).",
                method,
            ]
        else:
            lines = ["Each column's part is added to the prediction for a typical row.", method]
        if isinstance(head, Classes) and head.correction:
            lines.append("The decision's cut-off was moved, so an unlikely class may win.")
        return "\n".join(lines)

    def texts(self, numbers: list[int], X: pl.DataFrame, top: int) -> Iterator[str]:
        """A paragraph a row, which lists its `top` columns."""
        cells = X.with_columns(pl.col(pl.String).fill_null("missing or new")).iter_rows(named=True)
        for entry, row in zip(self.entries(numbers, X), cells, strict=True):
            if isinstance(self.model.head, Novelty):
                table = self._blame_lines(entry, row, top)
            else:
                table = _card_lines(entry, row) if self.cards else _part_lines(entry, row, top)
            lines = [*_status_lines(entry, row), *table, *_flip_lines(entry, row)]
            yield "\n  ".join([f"{_title(entry)}: {_answer(entry)}", *lines])

    def _blame_lines(self, entry: Entry, row: Entry, top: int) -> list[str]:
        model, table = self.model, []
        for name, cut in list(entry["blame"].items())[:top]:
            usual = healthy_values(model, model.features.index(name))
            table.append((name, shown(row[name], 4), usual and f"healthy: {usual}", f"{cut:,.2f}"))
        return aligned(table, left=3)


def _flip_entry(search: FlipSearch, row: Array) -> Entry | None:
    if (found := search.flip(row)) is None:
        return None
    changes = {name: {"from": now, "to": new} for name, (now, new) in found.changes.items()}
    return {"prediction": found.prediction, "changes": changes}


def _class(label: Any, cluster: int | None = None) -> str:
    return plain(class_text(label)) + ("" if cluster is None else f" (cluster {cluster})")


def _title(entry: Entry) -> str:
    if "recording" not in entry:
        return f"Row {entry['row']:,}"
    return plain("Window {row:,} ({recording}, {start} to {end})".format_map(entry))


def _answer(entry: Entry) -> str:
    if "rival" not in entry:
        return shown(entry["cards"][0]["total"] if "cards" in entry else entry["prediction"], 6)
    if "probability" not in entry:
        return f"{entry['prediction']}, novelty {entry['novelty']:,.2f}"
    chance = "over 99.9%" if entry["probability"] > 0.999 else f"{entry['probability']:.1%}"
    named = "rival_cluster" in entry and "cards" not in entry  # an RBF unit has no one class
    own = _class(entry["prediction"], entry["cluster"] if named else None)
    rival = _class(entry["rival"], entry["rival_cluster"] if named else None)
    return f"{own}, probability {chance}, ahead of {rival}"


def _status_lines(entry: Entry, row: Entry) -> list[str]:
    if entry.get("status") == "unsure":
        return ["Unsure: the margin is narrow."]
    if (odd := entry.get("most_unusual")) is None:
        return []
    where = f"{plain(odd)} ({shown(row[odd])})"
    return [f"Unfamiliar: unlike the training rows, most of all in {where}."]


def _part_lines(entry: Entry, row: Entry, top: int) -> list[str]:
    parts = sorted(entry["contributions"].items(), key=lambda part: -abs(part[1]))
    places = max(0, 3 - int(f"{parts[0][1]:e}".partition("e")[2]))  # four digits of the largest
    parts = [part for part in parts if round(part[1], places)]
    lines = [("a typical row", "", entry["baseline"])]
    lines += [(name, shown(row[name]), part) for name, part in parts[:top]]
    if rest := parts[top:]:
        lines.append((counted(len(rest), "other column"), "", sum(part for _, part in rest)))
    lines.append(("margin" if "rival" in entry else "prediction", "", entry["margin"]))
    return aligned([(a, b, f"{c:+z,.{places}f}") for a, b, c in lines], left=2)


def _card_lines(entry: Entry, row: Entry) -> list[str]:
    table: list[Sequence[str]] = []
    for card in entry["cards"]:
        title = class_text(card["answer"]) if "rival" in entry else card["answer"]
        table.append((f"Card {card['card']}: {title}", "start at", number(card["start"], 15)))
        for line in card["lines"]:
            points = ("+" if line["points"] > 0 else "") + number(line["points"], 6)
            table.append((f"  {line['text']}", shown(row[line["column"]]), points))
        if card["lines"]:
            table.append(("  total", "", number(card["total"], 6)))
    return aligned(table, left=2)


def _flip_lines(entry: Entry, row: Entry) -> list[str]:
    if "counterfactual" not in entry:
        return []
    if (other := entry["counterfactual"]) is None:
        return [f"Found no change of up to {MOST_CHANGES} columns that gives another answer."]
    changes = " and ".join(
        f"{plain(name)} were {shown(change['to'], 15)} (now {shown(row[name])})"
        for name, change in other["changes"].items()
    )
    return [f"It would be {_class(other['prediction'])} if {changes}."]
