"""Drawing rows for a batch: shuffling them, and turning them between rows and tiles."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pellucid.kernels.jit import inline
from pellucid.kernels.vector import TILE, Floats, Indices, load_at

SIDE = 8  # of the squares that are transposed in registers

# Three rounds of pairwise shuffles, each of which is one instruction on common processors.
_ROUNDS = (
    (1, (0, 8, 1, 9, 4, 12, 5, 13), 2),
    (2, (0, 1, 8, 9, 4, 5, 12, 13), 2),
    (4, (0, 1, 2, 3, 8, 9, 10, 11), 4),
)


@intrinsic  # type: ignore[untyped-decorator]
def _store_transposed(typing: Any, array: Any, offset: Any, vectors: Any) -> Any:
    """Write SIDE vectors as the columns of a square that starts at a flat offset in a 2-D array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out = context.make_array(array)(context, builder, values[0])
        rows = cgutils.unpack_tuple(builder, values[2])
        picks = ir.VectorType(ir.IntType(32), SIDE)
        for gap, low, shift in _ROUNDS:
            for i in (i for i in range(SIDE) if not i & gap):
                pair = rows[i], rows[i + gap]
                rows[i] = builder.shuffle_vector(*pair, picks(list(low)))
                rows[i + gap] = builder.shuffle_vector(*pair, picks([p + shift for p in low]))
        at = values[1]
        for i in (0, 2, 1, 3, 4, 6, 5, 7):
            address = builder.bitcast(builder.gep(out.data, [at]), rows[i].type.as_pointer())
            builder.store(rows[i], address, align=4)
            at = builder.add(at, builder.extract_value(out.shape, 1))

    return types.void(array, types.intp, vectors), lower


@intrinsic  # type: ignore[untyped-decorator]
def totals(typing: Any, vectors: Any) -> Any:
    """Add up each of SIDE vectors. Lane i of the result is the total of vector i."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, values[0])
        picks = ir.VectorType(ir.IntType(32), SIDE)
        for _, low, shift in _ROUNDS:
            halves = picks(list(low)), picks([p + shift for p in low])
            rows = [
                builder.fadd(*(builder.shuffle_vector(a, b, half) for half in halves))
                for a, b in zip(rows[::2], rows[1::2], strict=True)
            ]
        return rows[0]

    return vectors[0](vectors), lower


@inline
def transpose(source: Floats, chosen: Indices, width: int, out: Floats) -> None:
    """out[j, i] = source[chosen[i], j] for j below `width`, in whole squares of SIDE."""
    stride, last = source.shape[1], len(chosen) - 1
    for i in range(0, len(chosen), SIDE):
        a0, a1 = chosen[i] * stride, chosen[min(i + 1, last)] * stride
        a2, a3 = chosen[min(i + 2, last)] * stride, chosen[min(i + 3, last)] * stride
        a4, a5 = chosen[min(i + 4, last)] * stride, chosen[min(i + 5, last)] * stride
        a6, a7 = chosen[min(i + 6, last)] * stride, chosen[min(i + 7, last)] * stride
        for j in range(0, width, SIDE):
            square = (
                load_at(source, a0 + j, SIDE),
                load_at(source, a1 + j, SIDE),
                load_at(source, a2 + j, SIDE),
                load_at(source, a3 + j, SIDE),
                load_at(source, a4 + j, SIDE),
                load_at(source, a5 + j, SIDE),
                load_at(source, a6 + j, SIDE),
                load_at(source, a7 + j, SIDE),
            )
            _store_transposed(out, j * out.shape[1] + i, square)


@inline
def draw(key: int, count: int) -> int:
    """A whole number below `count` that depends only on `key`, and looks random (SplitMix64)."""
    x = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.intp((x >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))  # type: ignore[return-value]


@inline
def arrange(order: Indices, shuffled: int, key: int) -> None:
    """Number the rows, the first `shuffled` of them in an order that depends only on `key`."""
    for i in range(len(order)):
        j = np.uintp(draw((key << 32) + i, i + 1) if i < shuffled else i)
        order[i] = order[j]
        order[j] = i


@inline
def noise_at(pool: Floats, key: int) -> Any:
    """A vector from a pool of random numbers."""
    return load_at(pool, draw(key, len(pool) - TILE), TILE)
