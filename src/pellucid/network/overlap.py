"""Whether a whole table overlaps the training rows, from a sketch that says nothing of one row.

Each distinct row adds 1 or −1 to one counter (a count sketch; Charikar, Chen and Farach-Colton,
2002), and each counter gets noise five times that large. So a guess at one row learns next to
nothing, while a few hundred training rows together stand out. A hash of the whole set of rows
recognises the training table itself, however small it is. No label enters either.
"""

import hashlib
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pellucid.network.heads import Quantities
from pellucid.network.layers import Array

if TYPE_CHECKING:
    from pellucid.network.model import Model

_NOISE = 5.0  # its standard deviation, in rows
_ROWS_A_COUNTER = 4
_FEWEST_COUNTERS, _MOST_COUNTERS = 64, 2**14
_HASH_BYTES = 8
_FEWEST_ROWS = 30  # about fewer, the counters are not asked
_SURE = 3.3  # standard errors, which new rows pass once in 2,000 tables
_BLOCK_CELLS = 2**18


class Overlap(NamedTuple):
    """`share` of the rows were trained on, or 0 if none were found. It could be up to `at_most`."""

    share: float
    at_most: float


def sketch(values: Array) -> bytes:
    """The hash of these rows of column values as a set, and then the counters."""
    keys = _keys(values)
    size = min(_MOST_COUNTERS, max(_FEWEST_COUNTERS, len(keys) // _ROWS_A_COUNTER))
    places, signs = _places(keys, size)
    secret = int.from_bytes(_hash(keys, b"noise"))  # unknown without all the rows, yet repeatable
    counters = np.bincount(places, signs, size) + np.random.default_rng(secret).normal(
        0, _NOISE, size
    )
    stored = counters.round().clip(-127, 127).astype(np.int8)
    return _hash(keys, b"table")[:_HASH_BYTES] + stored.tobytes()


def training_overlap(model: Model, values: Array, truth: Array | None = None) -> Overlap:
    """How many of the rows (`model.values(X)`) the model was trained on.

    A model with no sketch recognises only its whole training table, in order, and needs the `truth`
    for that: class indices (n,) or quantities (n, targets).
    """
    if model.record.seen:
        return _estimate(model.record.seen, values)
    if truth is None or len(values) != model.record.rows:
        return Overlap(0.0, 1.0)
    head = model.head
    if isinstance(head, Quantities):
        scales = np.where(head.scales, head.scales, 1)
        truth = ((truth.reshape(len(truth), -1) - head.offsets) / scales).astype(np.float32)
    found = fingerprint(values, truth, np.ones(len(values), np.float32))
    return Overlap(float(found == model.record.fingerprint), 1.0)


def fingerprint(*arrays: Array) -> str:
    """Of a table's column values, targets and weights."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def _estimate(seen: bytes, values: Array) -> Overlap:
    keys, counters = _keys(values), np.frombuffer(seen[_HASH_BYTES:], np.int8).astype(float)
    if seen.startswith(_hash(keys, b"table")[:_HASH_BYTES]):
        return Overlap(1.0, 1.0)
    if len(keys) < _FEWEST_ROWS or not len(counters):
        return Overlap(0.0, 1.0)
    places, signs = _places(keys, len(counters))
    share = float(np.mean(signs * counters[places]))
    margin = _SURE * float(np.sqrt(np.mean(counters**2) / len(keys)))
    return Overlap(min(share, 1.0) if share > margin else 0.0, min(max(share, 0.0) + margin, 1.0))


def _hash(keys: Array, purpose: bytes) -> bytes:
    return hashlib.sha256(purpose + keys.tobytes()).digest()


def _keys(values: Array) -> Array:
    """The sorted 64-bit hashes of the distinct rows. All zeros are alike, and so are all gaps."""
    factors = _mixed(np.arange(1, values.shape[1] + 1, dtype=np.uint64)) | 1
    keys, step = np.empty(len(values), np.uint64), max(1, _BLOCK_CELLS // values.shape[1])
    for start in range(0, len(values), step):
        block = np.fmin(values[start : start + step] + 0, np.inf, dtype=np.float32)
        keys[start : start + step] = np.einsum("ij,j->i", block.view(np.uint32), factors)
    keys.sort()
    return np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])


def _places(keys: Array, size: int) -> tuple[Array, Array]:
    """Each key's counter, and what it adds to it."""
    mixed = _mixed(keys)
    return ((mixed >> 1) % size).astype(np.intp), 2.0 * (mixed & 1) - 1


def _mixed(x: Array) -> Array:
    """The finaliser of SplitMix64."""
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> 31))
