"""Prediction: one kernel carries each tile of rows through every layer while it is in cache."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from pellucid.kernels.jit import inline, kernel
from pellucid.kernels.units import (
    Links,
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
    Indices,
    fma,
    load,
    maximum,
    splat,
    store,
    total,
    where,
)

CODE, DENSE, DISTANCE, PLAIN_DISTANCE, GROUP, PRODUCT, ACTIVATE = range(7)
CURVE, FLAG, STEP, LOOKUP = range(4)
SCORES, PROBABILITIES, WINNERS = range(3)


class Program(NamedTuple):
    """A network as flat arrays. `network.compile` says what each step keeps in them."""

    steps: Indices  # (steps, 4): the operation, its first unit, its end, and its output's width
    links: Links
    place: Indices  # a unit's column (CODE), activation (ACTIVATE), or the output it competes for
    gain: Floats
    bias: Floats
    shifts: Doubles  # (2, columns): each column's offset and scale
    width: int  # of the widest tile


@inline
def _gather(rows: NDArray[Any], start: int, count: int, shifts: Doubles, tile: Floats) -> bool:
    """Transpose rows into a tile, centred before they narrow. Say whether any may be infinite."""
    block = rows[start : start + count]
    largest = splat(0.0, TILE)
    for j in range(rows.shape[1]):
        offset, scale = shifts[0, j], shifts[1, j]
        if offset == 0.0 and scale == 1.0:
            for i in range(count):
                tile[j, i] = block[i, j]
        else:
            for i in range(count):
                tile[j, i] = (block[i, j] - offset) * scale
        for i in range(count, TILE):
            tile[j, i] = 0.0
    for j in range(rows.shape[1]):
        largest = maximum(abs(load(tile, j)), largest)
    return total(largest * 0.0) != 0.0  # type: ignore[no-any-return]


@inline
def _step(program: Program, step: int, x: Floats, out: Floats) -> None:
    links, place, gain, bias = program.links, program.place, program.gain, program.bias
    operation, first, end = program.steps[step, 0], program.steps[step, 1], program.steps[step, 2]
    if operation in (DISTANCE, PLAIN_DISTANCE, GROUP):
        for k in range(program.steps[step, 3]):
            store(out, k, splat(-np.inf, TILE))
    for u in range(first, end):
        link = links.starts[u]
        if operation == CODE:
            raw, kind = load(x, place[u]), links.source[link]
            if kind == CURVE:
                value = curve(raw, links, u, bias[u])
            elif kind == FLAG:
                value = where(raw == links.term[link], 1.0, 0.0)
            elif kind == STEP:
                value = where(raw > links.term[link], links.factor[link], bias[u])
            else:
                values = links.term[link : links.starts[u + 1]]
                for i in range(TILE):
                    code = x[place[u], i]
                    out[u - first, i] = values[int(code)] if 0 <= code < len(values) else gain[u]
                value = load(out, u - first)
            store(out, u - first, where(raw != raw, gain[u], value))
        elif operation == DENSE:
            store(out, u - first, weighted_sum(x, links, u, bias[u]))
        elif operation == PRODUCT:
            value = splat(1.0, TILE)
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


@kernel
def _run(
    program: Program,
    singles: Floats,
    doubles: Doubles,
    answer: int,
    out: Doubles,
    winners: NDArray[np.intp],
) -> bool:
    """Rows come in `singles` or `doubles`; the other is empty, so one compilation serves both."""
    scratch = np.empty((2, program.width, TILE), np.float32)
    n_rows = max(len(singles), len(doubles))
    n_out = program.steps[-1, 3]
    overflow = False
    for start in range(0, n_rows, TILE):
        count = min(TILE, n_rows - start)
        x, spare = scratch[0], scratch[1]
        if len(singles):
            overflow |= _gather(singles, start, count, program.shifts, x)
        else:
            overflow |= _gather(doubles, start, count, program.shifts, x)
        for step in range(len(program.steps)):
            _step(program, step, x, spare)
            x, spare = spare, x
        if answer == WINNERS:
            best, winner = load(x, 0), splat(0.0, TILE)
            for k in range(1, n_out):
                winner = where(load(x, k) > best, k, winner)
                best = maximum(load(x, k), best)
            store(spare, 0, winner)
            chosen = winners[start:]
            for i in range(count):
                chosen[i] = np.int32(spare[0, i])
            continue
        if answer == PROBABILITIES:
            exponentiate(x, n_out)
        block = out[start:]
        for i in range(count):
            share = 1.0
            if answer == PROBABILITIES:  # in float64, so that 1 − 1e-12 is not 1
                whole = 0.0
                for k in range(n_out):
                    whole += x[k, i]
                share = 1.0 / whole
            for k in range(n_out):
                block[i, k] = x[k, i] * share
    return overflow


_NO_SINGLES, _NO_DOUBLES = np.empty((0, 0), np.float32), np.empty((0, 0))
_NO_WINNERS = np.empty(0, np.intp)


@cache
def _entry() -> Callable[..., bool]:
    """Compile once for any memory layout, and skip Numba's search for types on every call."""
    whole, real = np.empty(0, np.uint32), np.empty(0, np.float32)
    links = Links(whole, whole, real, real)
    program = numba.typeof(Program(whole[None], links, whole, real, real, _NO_DOUBLES, 0))
    rows = [numba.types.Array(t, 2, "A", readonly=True) for t in (numba.float32, numba.float64)]
    signature = (program, *rows, numba.intp, numba.float64[:, ::1], numba.intp[::1])
    return _run.compile(signature)  # type: ignore[attr-defined, no-any-return]


def run(program: Program, rows: NDArray[Any], answer: int, out: NDArray[Any]) -> bool:
    """Fill the C-ordered `out`: intp (n,) for WINNERS, else float64 (n, outputs).

    `rows` is float32 or float64, (n, columns). Returns True if a value is infinite as float32.
    """
    if rows.shape[1] != program.shifts.shape[1]:
        raise ValueError(f"Expected {program.shifts.shape[1]} columns, got {rows.shape[1]}.")
    singles, doubles = (rows, _NO_DOUBLES) if rows.itemsize == 4 else (_NO_SINGLES, rows)
    if answer == WINNERS:
        return _entry()(program, singles, doubles, answer, _NO_DOUBLES, out)
    return _entry()(program, singles, doubles, answer, out, _NO_WINNERS)
