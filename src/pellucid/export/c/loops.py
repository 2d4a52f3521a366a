"""The shape of the loops that float C and integer C share: input coding, and a layer's links."""

from collections.abc import Sequence
from typing import NamedTuple

from pellucid.export.c.tables import CTable, c_tables
from pellucid.network.coding import Curve, Input
from pellucid.network.packed import Tables

# Links written out in a loop's body. More saves instructions, and takes about 20 bytes a link.
_IN_A_SUM, _IN_A_DISTANCE, _BETWEEN_CHECKS, _IN_A_QUIET_LAYER = 8, 4, 2, 2
_BUSY_LAYERS = 2  # only the largest few are worth the flash
_LONG_CURVE = 7  # knots, from which it pays to try the middle one first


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


class Links(NamedTuple):
    """How a unit finds its links, as `network.packed.pack_links` laid them out."""

    tables: dict[str, CTable]  # each with a cursor of its own name
    n_in: int
    unrolled: int

    @property
    def each(self) -> list[CTable]:
        """The tables that have an entry for each link."""
        keys = ("sources", "weights", "centres", "relevances", "shared")
        return [self.tables[key] for key in keys if key in self.tables and self.tables[key].varies]


def links(tables: dict[str, CTable], n_in: int, busy: bool, pruned: bool) -> Links:
    """A `pruned` unit checks after each turn of its loop whether it has lost."""
    if "masks" in tables:
        unrolled = 2 * _BETWEEN_CHECKS if pruned else 8 if busy else _IN_A_QUIET_LAYER
    elif pruned:
        unrolled = min(n_in, _BETWEEN_CHECKS)
    else:
        most = _IN_A_SUM if "weights" in tables else _IN_A_DISTANCE
        unrolled = _unrolled(n_in, most if busy else _IN_A_QUIET_LAYER)
    return Links({key: table.walked(key) for key, table in tables.items()}, n_in, unrolled)


def _unrolled(n_in: int, most: int) -> int:
    """The links that are left over are written out too, so a count that leaves few is better."""
    if n_in <= most + 1:
        return n_in
    counts = range(most // 2, most + 2)
    return max((n for n in counts if n + n_in % n <= most + 1), default=most)


def busy_layers(cells: Sequence[int]) -> list[bool]:
    """From each layer's units times its inputs."""
    largest = sorted(range(len(cells)), key=lambda i: -cells[i])[:_BUSY_LAYERS]
    return [i in largest for i in range(len(cells))]
