"""What the training kernels share: the gradient of softmax with cross-entropy, and input noise."""

from pellucid.kernels.jit import inline
from pellucid.kernels.units import exponentiate
from pellucid.kernels.vector import TILE, Floats, Vector, load, load_at, store, where


@inline
def softmax(scores: Floats, count: int) -> None:
    """Replace a tile's `count` scores by probabilities."""
    share = 1.0 / exponentiate(scores, count)
    for k in range(count):
        store(scores, k, load(scores, k) * share)


@inline
def class_error(probability: Vector, unit: Vector, label: Vector) -> Vector:
    """An output less its target of 0 or 1. After softmax, that is cross-entropy's gradient."""
    return probability - where(label == unit, 1.0, 0.0)


@inline
def next_noise(pool: Floats, seed: int) -> tuple[Vector, int]:
    """A vector from a pool that is a power of two and a TILE long, and the next seed."""
    seed = seed * 6364136223846793005 + 1442695040888963407
    return load_at(pool, (seed >> 33) & (len(pool) - TILE - 1), TILE), seed
