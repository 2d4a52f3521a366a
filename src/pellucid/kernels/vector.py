"""A vector of float32 lanes for Numba, which LLVM maps onto the host's registers.

A *tile* is a C-ordered float32 array of shape (units, TILE). Lanes run across rows of the table, so
one vector holds one unit's value for 64 rows: four AVX-512 registers, eight AVX2 or sixteen NEON.
A lone row, of shape (units,), is a tile of one lane, so code that asks `lane_count` serves both.
Vectors take `+ - * /` and `<  <=  >  >=  ==  !=`, with scalars broadcast. A comparison gives a mask
for `where`. Loads and stores are not bounds-checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from pellucid.kernels.jit import inline

TILE = 64

type Floats = NDArray[np.float32]
type Doubles = NDArray[np.float64]
type Ints = NDArray[np.int32]
type Indices = NDArray[np.uint32]  # unsigned, so that Numba adds no test for wrapping round
type Vector = Any


def aligned(*shape: int) -> Floats:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


def to_tiles(rows: NDArray[Any]) -> Floats:
    """Turn (n, width) into (⌈n / TILE⌉, width, TILE), padded with zeros."""
    whole, rest = divmod(len(rows), TILE)
    width = rows.shape[1]
    tiles = aligned(whole + bool(rest), width, TILE)
    tiles[:whole] = rows[: whole * TILE].reshape(whole, TILE, width).transpose(0, 2, 1)
    tiles[whole:, :, :rest] = rows[whole * TILE :].T
    return tiles


def from_tiles(tiles: Floats, n_rows: int) -> Floats:
    """Undo `to_tiles`."""
    return tiles.transpose(0, 2, 1).reshape(len(tiles) * TILE, tiles.shape[1])[:n_rows]


class _Lanes(types.Type):
    def __init__(self, count: int, mask: bool = False) -> None:
        self.count, self.mask = count, mask
        super().__init__(f"{'mask' if mask else 'vector'}{count}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = ir.IntType(1) if lanes.mask else ir.FloatType()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(picks))(picks))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, count: int) -> Any:
    if isinstance(kind, _Lanes):
        return value
    blank = ir.VectorType(ir.FloatType(), count)(ir.Undefined)
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, blank, [0] * count)


def _lanewise(function: Any, arity: int, emit: Callable[..., Any], mask: bool = False) -> Any:
    """Teach Numba `function` on any mix of vectors and scalars."""

    def result(*kinds: Any) -> _Lanes | None:
        counts = [kind.count for kind in kinds if isinstance(kind, _Lanes)]
        return _Lanes(counts[0], mask) if counts else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count = signature.return_type.count
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair, count) for pair in pairs))

    typers = [lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c)]
    type_callable(function)(lambda context: typers[arity - 1])
    for first in range(arity):
        kinds = [types.Number] * first + [_Lanes] + [types.Any] * (arity - first - 1)
        lower_builtin(function, *kinds)(lower)
    return function


def _operation(arity: int, emit: Callable[..., Any]) -> Callable[..., Vector]:
    def operation(*operands: Vector) -> Vector:
        raise TypeError("Vector operations exist only inside kernels.")

    _lanewise(operation, arity, emit)
    return operation


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = values[0].type
        signature = ir.FunctionType(kind, [kind] * len(values))
        symbol = f"llvm.{name}.v{kind.count}f32"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, symbol), values
        )

    return emit


def _compare(sign: str) -> Callable[..., Any]:
    test = ir.IRBuilder.fcmp_unordered if sign == "!=" else ir.IRBuilder.fcmp_ordered
    return lambda builder, a, b: test(builder, sign, a, b)


def _pick(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _whole(value: Any) -> Any:
    return ir.VectorType(ir.IntType(32), value.type.count)


for _name, _emit in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _lanewise(getattr(operator, _name), 2, getattr(ir.IRBuilder, _emit))
    _lanewise(getattr(operator, f"i{_name}"), 2, getattr(ir.IRBuilder, _emit))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _lanewise(getattr(operator, _name), 2, _compare(_sign), mask=True)
_lanewise(operator.neg, 1, ir.IRBuilder.fneg)
_lanewise(abs, 1, _llvm("fabs"))

fma = _operation(3, _llvm("fmuladd"))  # a * b + c
sqrt = _operation(1, _llvm("sqrt"))
floor = _operation(1, _llvm("floor"))
where = _operation(3, ir.IRBuilder.select)
minimum = _operation(2, _pick("<"))  # these two give the second operand if either is NaN
maximum = _operation(2, _pick(">"))
_from_bits = _operation(1, lambda b, x: b.bitcast(b.fptosi(x, _whole(x)), x.type))
_to_bits = _operation(1, lambda b, x: b.sitofp(b.bitcast(x, _whole(x)), x.type))


def _address(context: Any, builder: Any, kind: Any, values: Any, lanes: Any) -> Any:
    array, offset = values[:2]
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(lanes).as_pointer())


def _is_floats(kind: Any) -> bool:
    return bool(kind.dtype == types.float32 and kind.layout == "C")


@intrinsic(prefer_literal=True)
def load_at(typing: Any, array: Any, offset: Any, count: Any) -> Any:
    """Read `count` lanes (a constant) from a flat offset into a C-ordered float32 array."""
    if not (_is_floats(array) and isinstance(count, types.IntegerLiteral)):
        return None
    lanes = _Lanes(count.literal_value)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, lanes), align=4)

    return lanes(array, types.intp, count), lower


@intrinsic
def store_at(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector at a flat offset into a C-ordered float32 array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, vector), align=4)

    return (types.void(array, types.intp, vector), lower) if _is_floats(array) else None


@intrinsic(prefer_literal=True)
def splat(typing: Any, value: Any, count: Any) -> Any:
    """Repeat a scalar in `count` lanes (a constant)."""
    if not isinstance(count, types.IntegerLiteral):
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(context, builder, values[0], types.float32, count.literal_value)

    return _Lanes(count.literal_value)(types.float32, count), lower


def _halved(builder: Any, value: Any, count: int) -> Any:
    while (half := value.type.count // 2) >= count:
        low = _shuffle(builder, value, value, list(range(half)))
        high = _shuffle(builder, value, value, list(range(half, 2 * half)))
        value = builder.fadd(low, high)
    return value


@intrinsic(prefer_literal=True)
def folded(typing: Any, vector: Any, count: Any) -> Any:
    """Add a vector's halves together until `count` lanes (a constant) are left."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    lanes = _Lanes(count.literal_value)
    return lanes(vector, count), lambda _, builder, __, x: _halved(builder, x[0], lanes.count)


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """Add up the lanes, in the same order on every processor."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(_halved(builder, values[0], 1), ir.IntType(32)(0))

    return types.float32(vector), lower


@intrinsic
def lanes_of(typing: Any, mask: Any) -> Any:
    """A tile's mask as the bits of an int64, to walk with `first_lane` and `bits &= bits - 1`."""
    return types.int64(mask), lambda _, builder, __, x: builder.bitcast(x[0], ir.IntType(TILE))


@intrinsic
def first_lane(typing: Any, bits: Any) -> Any:
    return types.int64(bits), lambda _, builder, __, x: builder.cttz(x[0], ir.IntType(1)(1))


@intrinsic
def lane_count(typing: Any, tile: Any) -> Any:
    """The rows that a tile holds, as a constant."""
    count = 1 if tile.ndim == 1 else TILE
    return types.literal(count)(tile), lambda context, *_: context.get_constant(types.intp, count)


@inline
def load(tile: Floats, unit: int) -> Vector:
    return load_at(tile, unit * lane_count(tile), lane_count(tile))


@inline
def store(tile: Floats, unit: int, vector: Vector) -> None:
    store_at(tile, unit * lane_count(tile), vector)


@inline
def clip(x: Vector, low: Vector, high: Vector) -> Vector:
    return minimum(maximum(x, low), high)


@inline
def exp(x: Vector) -> Vector:
    """eˣ to float32 precision. It stops at e^±60, well short of slow denormal numbers."""
    x = clip(x, -60.0, 60.0)
    twos = floor(fma(x, 1.4426950408889634, 0.5))
    r = fma(twos, 2.12194440e-4, fma(twos, -0.693359375, x))  # x − twos · ln 2, in two exact parts
    series = fma(fma(fma(r, 1 / 720, 1 / 120), r, 1 / 24), r, 1 / 6)
    series = fma(fma(fma(series, r, 0.5), r, 1.0), r, 1.0)
    return series * _from_bits((twos + 127.0) * 2.0**23)


@inline
def log(x: Vector) -> Vector:
    """ln x to float32 precision, for x from 1e-30 up."""
    x = maximum(x, 1e-30)
    twos = floor(fma(_to_bits(x), 2.0**-23, -126.5))
    near_one = x * _from_bits((127.0 - twos) * 2.0**23)
    t = (near_one - 1.0) / (near_one + 1.0)
    s = t * t
    series = fma(fma(fma(fma(s, 2 / 9, 2 / 7), s, 2 / 5), s, 2 / 3), s, 2.0)
    return fma(twos, 0.6931471805599453, t * series)
