"""Numbers and read-only tables, as Verilog writes them and as block RAM holds them."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pellucid.network.layers import Array

_BLOCK_SHAPES = ((256, 16), (512, 8), (1024, 4), (2048, 2))  # of an iCE40's RAM: words, bits
_MOST_WORDS_IN_LOGIC = 64
_MOST_SEARCHED_IN_LOGIC = 16  # a search's address comes late in its cycle


def index_bits(count: int) -> int:
    return max(1, (count - 1).bit_length())


def block_rams(words: int, bits: int) -> int:
    """A table that is deeper than a block is cut into pages, which lie side by side."""
    return min(math.ceil(math.ceil(words / deep) * bits / wide) for deep, wide in _BLOCK_SHAPES)


def literal(number: int, bits: int) -> str:
    return f"-{bits}'d{-number}" if number < 0 else f"{bits}'d{number}"


class Wire(NamedTuple):
    """A Verilog expression. If it is signed, `sign` is the expression for its highest bit."""

    text: str
    bits: int
    sign: str = ""

    @classmethod
    def signed(cls, name: str, bits: int, dropped: int = 0) -> Wire:
        """A signal's first `bits` bits, shifted down by `dropped`."""
        return cls(f"{name}[{bits - 1}:{dropped}]", bits - dropped, f"{name}[{bits - 1}]")

    def widened(self, bits: int) -> str:
        spare = bits - self.bits
        if not spare:
            return self.text
        return (
            f"{{{{{spare}{{{self.sign}}}}}, {self.text}}}"
            if self.sign
            else f"{{{spare}'d0, {self.text}}}"
        )


class RomField(NamedTuple):
    """A part of each word in a table."""

    values: Array
    bits: int
    signed: bool

    @classmethod
    def of(cls, values: Array | Sequence[int], bits: int = 1, signed: bool = False) -> RomField:
        """As wide as the values need, and no narrower than `bits`."""
        array = np.array(values, np.int64)
        return cls(array, max(bits, int(np.abs(array).max()).bit_length() + signed), signed)

    @property
    def varying_bits(self) -> int:
        """Synthesis stores no others."""
        changes = int(np.bitwise_or.reduce(self.values ^ self.values[0]))
        return (changes % (1 << self.bits)).bit_count()


class Rom(NamedTuple):
    """A read-only memory. `step` is the Verilog condition on which it moves to its next word."""

    name: str
    fields: Mapping[str, RomField]
    step: str = ""

    @property
    def words(self) -> int:
        return len(next(iter(self.fields.values())).values)

    @property
    def block_rams(self) -> int:
        """0 for a short table, which is made of logic."""
        bits = sum(field.varying_bits for field in self.fields.values())
        most = _MOST_WORDS_IN_LOGIC if self.step else _MOST_SEARCHED_IN_LOGIC
        return block_rams(self.words, bits) if self.words > most else 0

    def lines(self) -> list[str]:
        """Each word's fields, as literals."""
        columns = [[literal(n, f.bits) for n in f.values.tolist()] for f in self.fields.values()]
        return [", ".join(word) for word in zip(*columns, strict=True)]

    def wire(self, key: str) -> Wire:
        field, name = self.fields[key], f"{self.name}_{key}"
        return Wire(name, field.bits, f"{name}[{field.bits - 1}]" if field.signed else "")
