"""Telling new rows from training rows, with a sketch (a Bloom filter) that holds no row.

The sketch matches every training row, and about one other row in 64. It is coarse on purpose: an
exact one would give the training table away to anyone who tried all plausible rows. No label
enters it.
"""

import math
from typing import NamedTuple

import numpy as np

from pellucid.network.layers import Array

_BITS_A_ROW = 8.66
_PROBES = 6
_MOST_BYTES = 2**18
_BLOCK_CELLS = 2**18
_USEFUL = 0.05  # a sketch that matches more rows than this by chance cannot clear a whole table
_SUSPECT = 0.05  # matches whose odds by chance are bounded below this are an overlap


class Overlap(NamedTuple):
    """`new` marks the rows that may count as held-out; up to `doubt` of those may be wrong."""

    new: Array
    doubt: int = 0


def sketch(values: Array) -> bytes:
    """The number of probes, then the filter's bits, for rows of column values."""
    n_bits = 8 * min(_MOST_BYTES, math.ceil(len(values) * _BITS_A_ROW / 8) + 1)
    probes = min(_PROBES, max(1, round(n_bits / len(values) * math.log(2))))
    bits, keys = np.zeros(n_bits, bool), _keys(values)
    for probe in range(probes):
        bits[_places(keys, probe, n_bits)] = True
    return bytes([probes]) + np.packbits(bits).tobytes()


def overlap(seen: bytes, values: Array) -> Overlap:
    """Which rows are new to the model that has this sketch. Without one, no row counts as new.

    Rows that match are set aside, unless they are as few as chance alone would give.
    """
    if len(seen) < 2 or not len(values):
        return Overlap(np.zeros(len(values), bool))
    bits = np.unpackbits(np.frombuffer(seen, np.uint8, offset=1)).view(bool)
    keys, rows = np.unique(_keys(values), return_inverse=True)
    matched = np.ones(len(keys), bool)
    for probe in range(seen[0]):
        matched &= bits[_places(keys, probe, len(bits))]
    chance, count = float(bits.mean()) ** seen[0], int(matched[rows].sum())
    if chance > _USEFUL or matched.all() or _is_surprising(count, len(values), chance):
        return Overlap(~matched[rows])
    expected = len(values) * chance
    return Overlap(
        np.ones(len(values), bool), count - max(0, int(expected - 3 * math.sqrt(expected)))
    )


def _is_surprising(count: int, n_rows: int, chance: float) -> bool:
    """Chernoff's bound on the upper tail of the number of chance matches."""
    expected = max(n_rows * chance, 1e-9)
    exponent = count - expected - count * math.log(max(count, 1) / expected)
    return count > expected and exponent < math.log(_SUSPECT)


def _mixed(x: Array) -> Array:
    """The finaliser of SplitMix64."""
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> 31))


def _keys(values: Array) -> Array:
    """A 64-bit hash of each row, with one spelling for every zero and for every gap."""
    factors = _mixed(np.arange(1, values.shape[1] + 1, dtype=np.uint64)) | 1
    keys, step = np.empty(len(values), np.uint64), max(1, _BLOCK_CELLS // values.shape[1])
    for start in range(0, len(values), step):
        block = np.fmin(values[start : start + step] + 0, np.inf, dtype=np.float32)
        keys[start : start + step] = np.einsum("ij,j->i", block.view(np.uint32), factors)
    return keys


def _places(keys: Array, probe: int, n_bits: int) -> Array:
    salted = keys + np.uint64((probe + 1) * 0x9E3779B97F4A7C15 % 2**64)
    return np.asarray((_mixed(salted) >> 32) * np.uint64(n_bits) >> 32).view(np.int64)
