"""Prediction: each tile of rows is carried through every layer while it is in cache."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from pellucid.kernels.jit import inline, kernel
from pellucid.kernels.program import (
    ACTIVATE,
    CODE,
    COLUMNS,
    CURVE,
    DENSE,
    DISTANCE,
    FLAG,
    GROUP,
    PLAIN_DISTANCE,
    PRODUCT,
    STEP,
    WIDTH,
    Program,
    Words,
    unpacked,
)
from pellucid.kernels.units import (
    activate,
    curve,
    exponentiate,
    plain_distance,
    weighted_distance,
    weighted_sum,
)
from pellucid.kernels.vector import (
    TILE,
    Doubles,
    Floats,
    fma,
    lane_count,
    load,
    load_at,
    maximum,
    splat,
    store,
    store_at,
    total,
    where,
)

SCORES, PROBABILITIES, WINNERS = range(3)
REFUSED = -1


@inline
def _cell(tile: Floats, unit: int, lane: int) -> Any:
    return total(load_at(tile, unit * lane_count(tile) + lane, 1))


@inline
def _set_cell(tile: Floats, unit: int, lane: int, value: float) -> None:
    store_at(tile, unit * lane_count(tile) + lane, splat(value, 1))


@inline
def _gather(block: NDArray[Any], words: Words, tile: Floats) -> bool:
    """Transpose rows into a tile, centred before they narrow. Say whether any may be infinite."""
    (count, n_columns), shifts = block.shape, unpacked(words).shifts
    for j in range(n_columns):
        offset, scale = shifts[2 * j], shifts[2 * j + 1]
        if count < lane_count(tile):
            store(tile, j, splat(0.0, lane_count(tile)))
        if offset == 0.0 and scale == 1.0:
            for i in range(count):
                _set_cell(tile, j, i, block[i, j])
        else:
            for i in range(count):
                _set_cell(tile, j, i, (block[i, j] - offset) * scale)
    largest = splat(0.0, lane_count(tile))
    for j in range(n_columns):
        largest = maximum(abs(load(tile, j)), largest)
    return total(largest * 0.0) != 0.0  # type: ignore[no-any-return]


@inline
def _step(program: Program, step: int, x: Floats, out: Floats) -> None:
    _, steps, links, place, gain, bias = program
    operation, first, end = steps[step], steps[step + 1], steps[step + 2]
    if operation in (DISTANCE, PLAIN_DISTANCE, GROUP):
        for k in range(steps[step + 3]):
            store(out, k, splat(-np.inf, lane_count(x)))
    for u in range(first, end):
        link = links.starts[u]
        if operation == CODE:
            raw, kind = load(x, place[u]), links.source[link]
            if kind == CURVE:
                value = curve(x, place[u], links, u, bias[u])
            elif kind == FLAG:
                value = where(raw == links.term[link], 1.0, 0.0)
            elif kind == STEP:
                value = where(raw > links.term[link], links.factor[link], bias[u])
            else:
                for i in range(lane_count(x)):
                    code = _cell(x, place[u], i)
                    known = 0 <= code < links.starts[u + 1] - link
                    _set_cell(out, u - first, i, links.term[link + int(code)] if known else gain[u])
                value = load(out, u - first)
            store(out, u - first, where(raw != raw, gain[u], value))
        elif operation == DENSE:
            store(out, u - first, weighted_sum(x, links, u, bias[u]))
        elif operation == PRODUCT:
            value = splat(1.0, lane_count(x))
            for e in range(link, links.starts[u + 1]):
                value *= load(x, links.source[e])
            store(out, u - first, value)
        elif operation == ACTIVATE:
            store(out, u - first, activate(place[u], load(x, u - first) * gain[u]))
        else:
            if operation == DISTANCE:
                value = weighted_distance(x, links, u)
            elif operation == PLAIN_DISTANCE:
                value = plain_distance(x, links.term, link, links.starts[u + 1] - link)
            else:
                value = load(x, u - first)
            store(out, place[u], maximum(fma(value, gain[u], bias[u]), load(out, place[u])))


@inline
def _answer(words: Words, x: Floats, spare: Floats, answer: int, out: Doubles) -> None:
    """Carry the rows in `x` through the network, to `out`. WINNERS are left at the start of `x`."""
    program = unpacked(words)
    for step in range(0, len(program.steps), 4):
        _step(program, step, x, spare)
        x, spare = spare, x
    n_out = program.steps[-1]
    if answer == WINNERS:
        best, winner = load(x, 0), splat(0.0, lane_count(x))
        for k in range(1, n_out):
            winner = where(load(x, k) > best, k, winner)
            best = maximum(load(x, k), best)
        store(x, 0, winner)
        store(spare, 0, winner)  # the tiles may have changed places
    if answer == PROBABILITIES:
        exponentiate(x, n_out)
    for i in range(len(out)):
        share = 1.0
        if answer == PROBABILITIES:  # in float64, so that 1 − 1e-12 is not 1
            whole = 0.0
            for k in range(n_out):
                whole += _cell(x, k, i)
            share = 1.0 / whole
        for k in range(n_out):
            out[i, k] = _cell(x, k, i) * share


@kernel
def _run(
    words: Words,
    singles: Floats,
    doubles: Doubles,
    answer: int,
    out: Doubles,
    winners: NDArray[np.intp],
) -> bool:
    """Rows come in `singles` or `doubles`; the other is empty, so one compilation serves both."""
    scratch = np.empty((2, words[WIDTH], TILE), np.float32)
    overflow = False
    for start in range(0, max(len(singles), len(doubles)), TILE):
        if len(singles):
            overflow |= _gather(singles[start : start + TILE], words, scratch[0])
        else:
            overflow |= _gather(doubles[start : start + TILE], words, scratch[0])
        _answer(words, scratch[0], scratch[1], answer, out[start : start + TILE])
        chosen = winners[start : start + TILE]
        for i in range(len(chosen)):
            chosen[i] = np.int32(scratch[0, 0, i])
    return overflow


@kernel
def _run_row(words: Words, row: NDArray[Any], answer: int, out: Doubles) -> int:
    """As `run`, bit for bit, on one row (1, columns). For WINNERS, `out` is NOWHERE.

    Returns the winner; or REFUSED if the row has another width, or may hold an infinity.
    """
    scratch = np.empty((2, words[WIDTH]), np.float32)
    if row.shape != (1, words[COLUMNS]) or _gather(row, words, scratch[0]):
        return REFUSED
    _answer(words, scratch[0], scratch[1], answer, out)
    return int(scratch[0, 0]) if answer == WINNERS else 0


NOWHERE, _NO_SINGLES = np.empty((0, 0)), np.empty((0, 0), np.float32)
_NO_WINNERS = np.empty(0, np.intp)


def _rows_of(dtype: np.dtype[Any]) -> Any:
    return numba.types.Array(numba.from_dtype(dtype), 2, "A", readonly=True)


_WORDS, _OUT = numba.types.Array(numba.uint32, 1, "C", readonly=True), numba.float64[:, ::1]


@cache
def _entry() -> Callable[..., bool]:
    """Compile once for any memory layout, and skip Numba's search for types on every call."""
    rows = _rows_of(_NO_SINGLES.dtype), _rows_of(NOWHERE.dtype)
    signature = (_WORDS, *rows, numba.intp, _OUT, numba.intp[::1])
    return _run.compile(signature)  # type: ignore[attr-defined, no-any-return]


@cache
def row_entry(dtype: np.dtype[Any]) -> Callable[..., int]:
    """The same for `_run_row`, on rows of float32 or float64."""
    signature = (_WORDS, _rows_of(dtype), numba.intp, _OUT)
    return _run_row.compile(signature)  # type: ignore[attr-defined, no-any-return]


def run(words: Words, rows: NDArray[Any], answer: int, out: NDArray[Any]) -> bool:
    """Fill the C-ordered `out`: intp (n,) for WINNERS, else float64 (n, outputs).

    `rows` is float32 or float64, (n, columns). Returns True if a value is infinite as float32.
    """
    if rows.shape[1] != words[COLUMNS]:
        raise ValueError(f"Expected {words[COLUMNS]} columns, got {rows.shape[1]}.")
    singles, doubles = (rows, NOWHERE) if rows.itemsize == 4 else (_NO_SINGLES, rows)
    if answer == WINNERS:
        return _entry()(words, singles, doubles, answer, NOWHERE, out)
    return _entry()(words, singles, doubles, answer, out, _NO_WINNERS)
