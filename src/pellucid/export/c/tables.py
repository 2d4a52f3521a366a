"""Packed tables as C arrays, and the expressions that read them."""

import textwrap
from dataclasses import dataclass

from pellucid.export.render import c_float
from pellucid.network.packed import Table, Tables


@dataclass(frozen=True)
class CTable:
    """A table whose entries are all equal has no array: it reads as a literal."""

    symbol: str
    table: Table

    @property
    def varies(self) -> bool:
        return bool(self.table.stored.size)

    @property
    def step(self) -> float:
        return self.table.step

    @property
    def definition(self) -> str:
        stored = self.table.stored
        real = stored.dtype.kind == "f"
        cells = ", ".join(map(c_float if real else str, stored.tolist()))
        body = textwrap.fill(cells, 96, initial_indent="    ", subsequent_indent="    ")
        kind = "float" if real else f"{stored.dtype.name}_t"
        return f"static const {kind} {self.symbol}[{stored.size}] IN_FLASH = {{\n{body}\n}};"

    def stored(self, index: str) -> str:
        """An entry as it is stored: before `step`, and in its own type."""
        dtype = self.table.stored.dtype
        return f"{dtype.kind.upper()}{8 * dtype.itemsize}({self.symbol}[{index}])"

    def index(self, index: str) -> str:
        return self.stored(index) if self.varies else f"{int(self.step)}u"

    def real(self, index: str, stepped: bool = True) -> str:
        """An entry as a float. Unless `stepped`, the caller must multiply by `step`."""
        if not self.varies:
            return c_float(self.step if stepped else 1)
        cast = "" if self.table.stored.dtype.kind == "f" else "(float)"
        factor = f"{c_float(self.step)} * " if stepped and self.step != 1 else ""
        return factor + cast + self.stored(index)

    def whole(self, index: str, kind: str = "int32_t", stepped: bool = True) -> str:
        """An entry as an integer of type `kind`."""
        if not self.varies:
            return f"({kind}){int(self.step) if stepped else 1}"
        factor = f" * {int(self.step)}" if stepped and self.step != 1 else ""
        return f"({kind}){self.stored(index)}{factor}"


def c_tables(prefix: str, tables: Tables) -> dict[str, CTable]:
    return {key: CTable(f"{prefix}_{key}", table) for key, table in tables.items()}
