"""The shape of the loops that float C and integer C share: input coding, and a layer's links."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pellucid.export.c.tables import CTable, c_tables
from pellucid.network.coding import Curve, Input
from pellucid.network.packed import Tables

_LONG_CURVE = 7  # knots, from which it pays to try the middle one first
_MOST_UNROLLED = 8  # links in one turn of a loop; more would save almost nothing
_BETWEEN_CHECKS = 2  # links that a unit adds before it asks again whether it has lost
_BEFORE_LOSING = 5  # links that such a unit usually adds in all
_CROWDED = 0.45  # the share of set bits from which testing each beats looking for the next


class Coding(NamedTuple):
    symbol: str
    tables: dict[str, CTable]
    n_inputs: int
    kinds: set[str]  # the names of the inputs' classes
    long_curves: bool
    markers: dict[tuple[str, ...], list[int]]  # literals, and the columns in which they are gaps


def coding(
    prefix: str, inputs: Sequence[Input], tables: Tables, markers: dict[int, tuple[str, ...]]
) -> Coding:
    counts = [len(coded.knots) for coded in inputs if isinstance(coded, Curve)]
    marked: dict[tuple[str, ...], list[int]] = {}
    for column in sorted({coded.column for coded in inputs}):
        marked.setdefault(markers.get(column, ()), []).append(column)
    return Coding(
        f"{prefix}_inputs",
        c_tables(f"{prefix}_input", tables),
        len(inputs),
        {type(coded).__name__ for coded in inputs},
        sum(counts) >= _LONG_CURVE * len(counts),
        marked if any(marked) else {},
    )


class LinkLoop(NamedTuple):
    """How a unit goes through its links, as `network.packed.pack_links` laid them out.

    In a whole row, the first `head` links are written out, and a loop takes `unrolled` at a turn.
    In masks, `unrolled` bits are tested at a turn or, if it is 1, each turn finds the next set bit
    on a chip with an instruction for that.
    """

    tables: dict[str, CTable]  # each with a cursor of its own name
    n_in: int
    head: int
    unrolled: int

    @property
    def each(self) -> list[CTable]:
        """The tables that have an entry for each link."""
        keys = ("sources", "weights", "centres", "relevances", "shared")
        return [self.tables[key] for key in keys if key in self.tables and self.tables[key].varies]


class LayerShape(NamedTuple):
    tables: dict[str, CTable]
    n_in: int
    n_units: int
    pruned: bool  # whether a unit gives up once it cannot be the least

    @property
    def work(self) -> int:
        """Roughly, in the time of a weighted link."""
        if "centres" not in self.tables:
            return self.n_units * self.n_in if "weights" in self.tables else 0
        return 2 * self.n_units * (min(self.n_in, _BEFORE_LOSING) if self.pruned else self.n_in)


def unroll(layouts: Sequence[LayerShape], allowance: float) -> list[LinkLoop]:
    """Write out about `allowance` weighted links in all, most of them in the busiest layers.

    A link that is written out saves a loop's instructions and costs flash; a distance's, twice.
    """
    found, work = {}, sum(layout.work**0.5 for layout in layouts)
    for i in sorted(range(len(layouts)), key=lambda i: layouts[i].work):
        layout = layouts[i]
        price = 2 if "centres" in layout.tables else 1
        share = allowance * layout.work**0.5 / work if layout.work else 0
        head, unrolled = _shape(layout, max(1, round(share / price)))
        walked = {key: table.walked(key) for key, table in layout.tables.items()}
        found[i] = LinkLoop(walked, layout.n_in, head, unrolled)
        allowance -= price * (head + unrolled * (head < layout.n_in)) if layout.work else 0
        work -= layout.work**0.5
    return [found[i] for i in range(len(layouts))]


def _shape(layout: LayerShape, most: int) -> tuple[int, int]:
    """The head and the turn that write out about `most` links."""
    n_in, masks = layout.n_in, layout.tables.get("masks")
    if masks and layout.pruned:
        return 0, 2 * _BETWEEN_CHECKS
    if masks:
        crowded = np.unpackbits(masks.table.stored).sum() >= _CROWDED * layout.n_units * n_in
        return 0, 8 if crowded and most >= 5 else 1
    if "sources" in layout.tables:
        return 0, 1
    if layout.pruned:
        head = max(0, most - _BETWEEN_CHECKS)
        head = (
            n_in
            if n_in <= max(most, _BETWEEN_CHECKS)
            else abs(head - (n_in - head) % _BETWEEN_CHECKS)
        )
        return head, _BETWEEN_CHECKS
    if n_in <= most + 1:
        return n_in, 1
    turns = range(1, min(most, _MOST_UNROLLED) + 2)
    unrolled = max(turn for turn in turns if turn + n_in % turn <= most + 1)
    return n_in % unrolled, unrolled
