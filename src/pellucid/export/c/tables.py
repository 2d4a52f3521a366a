"""Packed tables as C arrays, and the expressions that read them. `flash.c.j2` has the macros."""

import textwrap
from dataclasses import dataclass, replace

from pellucid.export.render import c_float, times
from pellucid.network.packed import Table, Tables

_LARGEST_ON_AVR = 32_767  # bytes in an array


@dataclass(frozen=True)
class CTable:
    """A table whose entries are all equal has no array: it reads as a literal.

    An index counts from the array's start or, once `walked`, from a cursor that moves along it.
    """

    symbol: str
    table: Table
    cursor: str = ""

    @property
    def varies(self) -> bool:
        return bool(self.table.stored.size)

    @property
    def step(self) -> float:
        return self.table.step

    @property
    def real_typed(self) -> bool:
        return self.table.stored.dtype.kind == "f"

    @property
    def kind(self) -> str:
        return "float" if self.real_typed else f"{self.table.stored.dtype.name}_t"

    @property
    def definition(self) -> str:
        stored = self.table.stored
        cells = ", ".join(map(c_float if self.real_typed else str, stored.tolist()))
        body = textwrap.fill(cells, 96, initial_indent="    ", subsequent_indent="    ")
        array = f"TABLE({self.kind}, {self.symbol}, {stored.size}) = {{\n{body}\n}};"
        if stored.nbytes <= _LARGEST_ON_AVR:
            return array
        return (
            f'#ifdef __AVR__\n#error "A table takes {stored.nbytes:,} bytes, and an array on AVR '
            f'holds {_LARGEST_ON_AVR:,}. Fit a smaller model."\n#endif\n{array}'
        )

    def walked(self, cursor: str) -> CTable:
        return replace(self, cursor=cursor)

    @property
    def start(self) -> str:
        """The statement that declares the cursor."""
        return f"rom_t {self.cursor} = ROM({self.symbol});" if self.varies else ""

    def skip(self, count: str | int) -> str:
        """The statement that moves the cursor on."""
        size = f" * sizeof({self.kind})" if self.table.stored.itemsize > 1 else ""
        return f"{self.cursor} += {count}{size};" if self.varies else ""

    def stored(self, index: str | int) -> str:
        """An entry as it is stored: before `step`, and in its own type."""
        dtype, place = self.table.stored.dtype, self.cursor or f"ROM({self.symbol})"
        return f"{dtype.kind.upper()}{8 * dtype.itemsize}({place}, {index})"

    def index(self, index: str | int) -> str:
        return self.stored(index) if self.varies else f"{int(self.step)}u"

    def real(self, index: str | int, stepped: bool = True, unit: float = 1) -> str:
        """An entry as a float, in `unit`s. Unless `stepped`, the caller multiplies by `step`."""
        factor = self.step / unit if stepped else 1
        if not self.varies:
            return c_float(factor)
        return times(factor) + ("" if self.real_typed else "(float)") + self.stored(index)

    def whole(self, index: str | int, kind: str = "int32_t", stepped: bool = True) -> str:
        """An entry as an integer of type `kind`."""
        if not self.varies:
            return f"({kind}){int(self.step) if stepped else 1}"
        factor = f" * {int(self.step)}" if stepped and self.step != 1 else ""
        return f"({kind}){self.stored(index)}{factor}"

    def coarse(self, index: str, dropped: int) -> str:
        """An entry >> `dropped`, worked out in 32 bits."""
        step, divisor = int(self.step), 1 << dropped
        if not self.varies:
            return f"({step >> dropped})"
        if step >= divisor:
            return replace(self, table=self.table._replace(step=step // divisor)).whole(index)
        wide = "int64_t" if self.table.stored.dtype == "uint32" else "int32_t"
        shift = min((divisor // step).bit_length() - 1, 32 if wide == "int64_t" else 31)
        return f"(int32_t)({self.whole(index, wide, stepped=False)} >> {shift})"


def c_tables(prefix: str, tables: Tables) -> dict[str, CTable]:
    return {key: CTable(f"{prefix}_{key}", table) for key, table in tables.items()}


def flash_bytes(*groups: dict[str, CTable]) -> int:
    return sum(c.table.stored.nbytes for tables in groups for c in tables.values())
