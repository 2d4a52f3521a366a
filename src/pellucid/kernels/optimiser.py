"""The update rule, on one flat array that holds every parameter of a network."""

from pellucid.kernels.jit import inline
from pellucid.kernels.vector import TILE, Floats, clip, fma, load_at, splat, sqrt, store_at, where

# The rows of a state array. Each has one entry a parameter, padded to a multiple of TILE.
VALUE, GRADIENT, VELOCITY, ENERGY, RATE, LOWER, UPPER, ANCHOR, RIDGE, LASSO = range(10)
ROWS = 10

_KNEE = 0.1  # the lasso's push halves here, so it zeroes small values and spares large ones


@inline
def adam(state: Floats, step: int, rate: float, scale: float) -> None:
    """Step number `step` (from 1) of Adam (Kingma and Ba, 2015), then clear the gradient.

    It lowers scale · loss + ½ ridge (value − anchor)² + lasso · knee · ln(1 + |value| / knee).
    """
    size = state.shape[1]
    pace = rate * (1.0 - 0.99 ** float(step)) ** 0.5 / (1.0 - 0.9 ** float(step))
    for i in range(0, size, TILE):
        value = load_at(state, i, TILE)
        pull = load_at(state, RIDGE * size + i, TILE) * (
            value - load_at(state, ANCHOR * size + i, TILE)
        )
        push = load_at(state, LASSO * size + i, TILE) / fma(abs(value), 1 / _KNEE, 1.0)
        gradient = fma(load_at(state, GRADIENT * size + i, TILE), scale, pull)
        gradient += where(value < 0.0, -push, push)
        velocity = fma(load_at(state, VELOCITY * size + i, TILE), 0.9, 0.1 * gradient)
        velocity = where(abs(velocity) < 1e-16, 0.0, velocity)  # denormal numbers are very slow
        gradient = where(abs(gradient) < 1e-16, 0.0, gradient)
        energy = fma(
            load_at(state, ENERGY * size + i, TILE), 0.99, fma(0.01 * gradient, gradient, 1e-18)
        )
        value -= pace * load_at(state, RATE * size + i, TILE) * velocity / sqrt(energy)
        lower, upper = (
            load_at(state, LOWER * size + i, TILE),
            load_at(state, UPPER * size + i, TILE),
        )
        store_at(state, i, clip(where(abs(value) < 1e-16, 0.0, value), lower, upper))
        store_at(state, GRADIENT * size + i, splat(0.0, TILE))
        store_at(state, VELOCITY * size + i, velocity)
        store_at(state, ENERGY * size + i, energy)


@inline
def classic(state: Floats, rate: float, momentum: float, scale: float) -> None:
    """Δ = momentum · Δ − rate · scale · gradient, then clear the gradient. It has no penalties."""
    size = state.shape[1]
    for i in range(0, size, TILE):
        kept = momentum * load_at(state, VELOCITY * size + i, TILE)
        change = fma(load_at(state, GRADIENT * size + i, TILE), -rate * scale, kept)
        store_at(state, i, load_at(state, i, TILE) + change)
        store_at(state, GRADIENT * size + i, splat(0.0, TILE))
        store_at(state, VELOCITY * size + i, where(abs(change) < 1e-16, 0.0, change))
